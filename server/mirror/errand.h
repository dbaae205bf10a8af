#pragma once

#include "server/mirror/job_versions.h"
#include "server/mirror/relay.h"
#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

namespace mm {

// Gets one client a file that is not simply a fresh hit for everyone.
class Errand {
 public:
  // What all errands work with.
  struct Context {
    const Settings& settings;
    const Secrets& secrets;
    const Uplink& uplink;
    Stock& stock;
    Shelf& shelf;
    Fills& fills;
    Workers& disk;
    JobVersions& job_versions;
  };

  Errand(const Context& context, Visit& visit, const Target& target)
      : context_(context), visit_(visit), target_(target) {}

  Task<Result<void>> run();

 private:
  // How far a step has got. An error ends the errand too.
  enum class Step : std::uint8_t { answered, look_again, needs_credentials };

  [[nodiscard]] Duration ttl() const;
  [[nodiscard]] bool could_use_credentials(const Order& order) const;
  [[nodiscard]] bool needs_own_answer(const Order& order) const;
  [[nodiscard]] bool is_for_strangers(const Stock::Holding& held) const;
  [[nodiscard]] bool is_held_for_job(const Stock::Holding& held) const;
  [[nodiscard]] Relaying relaying(const Order& order) const;

  [[nodiscard]] std::optional<Sha256> promised_to_job(const Stock::Holding& held) const;
  Task<Result<bool>> give_version(const Stock::Holding& held, const Sha256& sha256);
  void note_for_job();
  [[nodiscard]] MissAction action_for(const Stock::Holding& held, Freshness freshness) const;
  [[nodiscard]] Outcome outcome_for(const Stock::Holding& held, Freshness freshness) const;

  Task<Freshness> freshness_of(const Stock::Holding& held);
  Task<Result<Stock::Holding>> look_up(bool is_first);
  Task<Result<Step>> advance(const Stock::Holding& held, bool insist);
  Task<Result<Step>> ask_upstream(const Target& wanted, const Stock::Holding& held, MissAction action, bool insist);
  Task<Result<Step>> give(const Stock::Holding& held, Outcome outcome);
  Task<Result<Step>> restore(const Stock::Holding& held);
  Task<Result<Step>> revalidate(Fill& fill, const Stock::Holding& stale);
  Task<Result<Step>> follow(Fill& fill);
  Task<Result<Step>> follow_late(Fill& fill, bool insist);
  Task<Result<bool>> read(Draft& draft, const Order& order);
  Task<Result<Step>> relay(const Order& order);
  Task<Result<Step>> recover(const Order& order, const Error& error);

  const Context& context_;
  const Settings& settings_ = context_.settings;
  Stock& stock_ = context_.stock;
  Visit& visit_;
  const Target& target_;

  Headers credentials_;           // Those that are in use,
  std::vector<Headers> untried_;  // and those that could be.
  // Set once upstream has been asked, so that what is stored then counts as fresh.
  std::optional<Outcome> confirmed_as_;
  std::optional<Sha256> stale_hash_;  // What was stored before that.
  bool trusts_bucket_ = true;
};

}  // namespace mm
