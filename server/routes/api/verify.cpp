// Hashing every stored file, and fetching the damaged ones again.

#include "server/routes/api/fleet.h"
#include "server/store/attention.h"
#include "server/store/scrub.h"

namespace mm::api {
namespace {

using blob_rows::Holder;
using Treatment = BlobScrub::Treatment;

// Short enough that neither a lookup nor a shutdown waits long for a worker.
constexpr std::uint64_t step = 32 * mib;

struct Finding {
  Sha256 sha256;
  Damage damage = Damage::none;
  std::set<std::string> urls;
  std::string_view outcome = "found";
  std::string detail;

  [[nodiscard]] bool is_settled() const { return outcome == "repaired" || outcome == "dropped"; }
};

struct Report {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
  std::vector<Finding> findings;
};

Result<std::vector<Holder>> holders_of(Store& store, const Sha256& sha256) {
  return store.catalog().read(blob_rows::holders, sha256);
}

// Without a repair, the file is set aside only when it is next opened, but it needs a person now.
Result<void> raise_concerns(Store& store, const Finding& finding) {
  const std::string detail = "the stored file " + finding.sha256.hex() + " has failed its check";
  return store.catalog().write(Durability::relaxed, [&](Database& database) {
    for (const std::string& url : finding.urls)
      attention::follow(database, {wall_time(), EventKind::damaged, url, detail});
  });
}

Task<Result<void>> inspect(const Services& services, const Sha256& sha256, Treatment treatment,
                           Report& report) {
  Result<BlobScrub> blob_scrub =
      co_await services.disk.run(&BlobScrub::begin, services.store, sha256);
  if (!blob_scrub) co_return blob_scrub.error();
  for (bool has_more = true; has_more;) {
    has_more = co_await services.disk.run(&BlobScrub::advance, *blob_scrub, step);
  }
  const Result<Damage> damage =
      co_await services.disk.run(&BlobScrub::conclude, *blob_scrub, treatment);
  if (!damage) co_return damage.error();
  ++report.files;
  report.bytes += blob_scrub->bytes_read();
  if (*damage == Damage::none) co_return Result<void>();

  const auto holders = co_await services.disk.run(holders_of, services.store, sha256);
  if (!holders) co_return holders.error();
  Finding& finding = report.findings.emplace_back(Finding{sha256, *damage});
  for (const Holder& holder : *holders) finding.urls.insert(holder.key);
  if (treatment == Treatment::distrust)
    co_await services.disk.run(raise_concerns, services.store, finding);
  co_return Result<void>();
}

// A key with a redacted secret leads back to its URL only through a mapping.
std::optional<Url> url_of(const std::string& key, const EffectiveMap& map, const Secrets& secrets) {
  if (!has_secret_query(key)) {
    const Result<Url> url = Url::parse(key);
    return url ? std::optional(*url) : std::nullopt;
  }
  for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
    for (const auto& [url, mapping] : table->items()) {
      if (secrets.redact(url) == key) return mapping->url;
    }
  }
  return std::nullopt;
}

Task<Result<void>> fetch_again(const Services& services, const Holder& holder) {
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const std::optional<Url> url = url_of(holder.key, *map, services.secrets);
  if (!url || holder.auth_scope != "") {
    co_return Error{Errc::forbidden, "fetching it takes a client's credentials",
                    "have that client ask for it"};
  }
  const Mode mode{services.settings.strict, services.settings.offline};
  const Routing routing = route(*map, mode, EntryPoint::mirror_url, true, *url);
  const bool lacks_mapping = routing.mapping == nullptr && services.store.must_keep(holder);
  if (routing.disposition != Routing::Disposition::mirror || lacks_mapping) {
    co_return Error{Errc::not_mapped, "the map in force does not say where to fetch it",
                    "give the server's own --map"};
  }
  const Target target = target_of(*url, routing, services.secrets);
  const Result<Entry> stored = co_await services.mirror.cache().ensure(target);
  if (!stored) co_return stored.error();
  co_return Result<void>();
}

// A cache entry that could not be fetched again is simply a miss from now on.
Result<std::string_view> settle(Store& store, const Sha256& sha256) {
  const Result<std::optional<Blob>> blob = store.blobs().open(sha256);
  if (!blob) return blob.error();
  if (*blob) return "repaired";
  const Result<std::vector<Holder>> holders = holders_of(store, sha256);
  if (!holders) return holders.error();
  std::string_view outcome = "dropped";
  for (const Holder& holder : *holders) {
    if (!holder.auth_scope) continue;
    if (store.must_keep(holder)) {
      outcome = "lost";
    } else {
      MM_TRY(store.revoke({holder.key, *holder.auth_scope}));
    }
  }
  return outcome;
}

Task<Result<void>> repair(const Services& services, Finding& finding) {
  const auto holders = co_await services.disk.run(holders_of, services.store, finding.sha256);
  if (!holders) co_return holders.error();
  for (const Holder& holder : *holders) {
    if (!holder.auth_scope) continue;
    const Result<void> fetched = co_await fetch_again(services, holder);
    if (!fetched) finding.detail = fetched.error().message();
  }
  const auto outcome = co_await services.disk.run(settle, services.store, finding.sha256);
  if (!outcome) co_return outcome.error();
  finding.outcome = *outcome;
  if (finding.outcome == "repaired") finding.detail.clear();
  co_return Result<void>();
}

Response response_for(const Report& report) {
  Json items = Json::array();
  for (const Finding& finding : report.findings) {
    items.push_back({{"sha256", finding.sha256.hex()},
                     {"damage", name_of(finding.damage)},
                     {"urls", finding.urls},
                     {"outcome", finding.outcome},
                     {"detail", finding.detail}});
  }
  return json_response({{"files", report.files},
                        {"bytes", report.bytes},
                        {"sound", std::ranges::all_of(report.findings, &Finding::is_settled)},
                        {"items", std::move(items)}});
}

Task<Result<Response>> verify(const Call& call) {
  const Services& services = call.services;
  const Result<bool> repairs = call.flag("repair");
  if (!repairs) co_return repairs.error();
  const Treatment treatment = *repairs ? Treatment::quarantine : Treatment::distrust;

  Report report;
  const std::vector<std::string> prefixes = blob_prefixes();
  for (const std::string& prefix : prefixes) {
    const auto files = co_await services.disk.run(files_to_scrub, services.store, prefix);
    if (!files) co_return files.error();
    for (const Sha256& sha256 : *files) {
      const Result<void> inspected = co_await inspect(services, sha256, treatment, report);
      if (!inspected) co_return inspected.error();
    }
  }
  for (Finding& finding : report.findings) {
    if (!*repairs) break;
    const Result<void> repaired = co_await repair(services, finding);
    if (!repaired) co_return repaired.error();
  }
  co_return response_for(report);
}

}  // namespace

Routes verify_routes() {
  return {{"POST", "/verify", verify}, {"POST", "/verify/bucket", audit_bucket}};
}

}  // namespace mm::api
