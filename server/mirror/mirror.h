#pragma once

#include "server/mirror/errand.h"
#include "server/mirror/stock.h"
#include "server/mirror/visit.h"

namespace mm {

// Serves files from the store, and fills it with what is missing. An error is for the caller to
// report, unless the response has begun.
class Mirror {
 public:
  Mirror(const Settings& settings, const Secrets& secrets, Store& store, Shelf& shelf,
         const LiveMap& map, Workers& disk, const Uplink& uplink, Fills& fills, Backing* backing)
      : settings_(settings),
        secrets_(secrets),
        store_(store),
        disk_(disk),

        fills_(fills),
        shelf_(shelf),
        stock_(settings, secrets, store, map, disk, shelf, fills, backing),
        job_versions_(settings.role),
        context_{settings, secrets, uplink, stock_, shelf, fills, disk, job_versions_} {}

  Task<Result<void>> serve(Visit& visit, const Target& target);

  // False unless these bytes are stored for everyone.
  Task<Result<bool>> serve_public_blob(Visit& visit, const Sha256& sha256);
  // The URL under which upstream has let this client have these bytes.
  struct Grant {
    Url url;
    std::string audience;
  };
  Task<std::optional<Grant>> grant_of(const Visit& visit, const Sha256& sha256);

  [[nodiscard]] Shelf& shelf() { return shelf_; }
  [[nodiscard]] Stock& stock() { return stock_; }

 private:
  [[nodiscard]] bool is_plain_hit(const Visit& visit, const Target& target, const Ready& ready,
                                  Time now) const;
  Task<std::vector<Delivery>> history_of(const std::string& key);

  const Settings& settings_;
  const Secrets& secrets_;
  Store& store_;
  Workers& disk_;

  Fills& fills_;
  Shelf& shelf_;
  Stock stock_;
  JobVersions job_versions_;
  const Errand::Context context_;
};

}  // namespace mm
