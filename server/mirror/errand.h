#pragma once

#include "server/mirror/relay.h"
#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

namespace mm {

// Gets one client a file that is not simply a fresh hit for everyone.
class Errand {
 public:
  Errand(const Settings& settings, const Secrets& secrets, const Uplink& uplink, Stock& stock,
         Shelf& shelf, Fills& fills, Visit& visit, const Target& target)
      : settings_(settings),
        secrets_(secrets),
        uplink_(uplink),
        stock_(stock),
        shelf_(shelf),
        fills_(fills),
        visit_(visit),
        target_(target) {}

  Task<Result<void>> run();

 private:
  // How far a step has got. An error ends the errand too.
  enum class Step : std::uint8_t { answered, look_again, needs_credentials };

  [[nodiscard]] Duration ttl() const;
  [[nodiscard]] bool could_use_credentials(const Order& order) const;
  Task<Result<Stock::Holding>> look_up(bool is_first);
  Task<Result<Step>> advance(const Stock::Holding& held, bool insist);
  Task<Result<Step>> give(const Stock::Holding& held, Outcome outcome);
  Task<Result<Step>> restore(const Stock::Holding& held);
  Task<Result<Step>> revalidate(Fill& fill, const Stock::Holding& stale);
  Task<Result<Step>> follow(Fill& fill);
  Task<Result<Step>> follow_late(Fill& fill, bool insist);
  Task<Result<bool>> read(Draft& draft, const Order& order);
  Task<Result<void>> take_over(const Draft& draft, const Order& original);
  Task<Result<void>> relay(const Order& order, std::optional<HeadStart> head_start);
  Task<Result<Step>> recover(const Order& order, const Error& error);

  const Settings& settings_;
  const Secrets& secrets_;
  const Uplink& uplink_;
  Stock& stock_;
  Shelf& shelf_;
  Fills& fills_;
  Visit& visit_;
  const Target& target_;

  Headers credentials_;           // Those that are in use,
  std::vector<Headers> untried_;  // and those that could be.
  // Set once upstream has been asked, so that what is stored then counts as fresh.
  std::optional<Outcome> confirmed_as_;
  bool trusts_bucket_ = true;
};

}  // namespace mm
