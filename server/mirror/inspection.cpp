#include "server/mirror/inspection.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "server/formats/inspect.h"
#include "server/formats/names.h"
#include "server/mirror/live_map.h"
#include "server/mirror/shelf.h"
#include "server/store/sets.h"

namespace mm {
namespace {

// Companions that upstream confirmed this recently were fetched by the same job.
constexpr Duration one_download = 1min;

using Files = std::map<std::string, formats::SharedSource>;  // By key.

std::string key_beside(const Url& url, std::string_view name) {
  const Result<Url> beside = formats::url_beside(url, name);
  return beside ? beside->str() : "";
}

Files open_all(Store& store, const std::vector<Version>& set) {
  Files files;
  for (const Version& version : set) {
    const Result<std::optional<Blob>> blob = store.blobs().open(version.sha256);
    if (!blob || !*blob) continue;
    const Result<formats::SharedSource> source = formats::source_of((*blob)->file, version.size);
    if (source) files[version.key] = *source;
  }
  return files;
}

// Only pairs with `key` in them are looked at, unless it is empty.
std::optional<Mismatch> mismatch_among(const Files& files, const std::string& key) {
  for (const auto& [own_key, file] : files) {
    const Url url = Url::parse(own_key).value();
    const auto open = [&](const std::string& name) {
      const auto found = files.find(key_beside(url, name));
      const bool counts =
          found != files.end() && (key.empty() || key == own_key || key == found->first);
      return counts ? Result<formats::SharedSource>(found->second)
                    : Error{Errc::not_found, "it is not stored"};
    };
    const Result<formats::Report> report =
        formats::inspect(*file, formats::file_name_of(url), open);
    if (const formats::Problem* problem = report ? report->mismatch() : nullptr) {
      return Mismatch{own_key, fmt::format("{} and {} do not belong together: {}", own_key,
                                           key_beside(url, problem->companion), problem->text)};
    }
  }
  return std::nullopt;
}

// A file that arrives alone may be newer than the companions that are stored.
void check_against_companions(Workshop& workshop, const std::string& key,
                              const formats::SharedSource& file) {
  Catalog& catalog = workshop.store.catalog();
  const Result<std::vector<Entry>> members = catalog.read(sets::members, key);
  if (!members) return;
  std::vector<Version> others;
  std::vector<std::string> keys;
  bool are_old = false;
  for (const Entry& member : *members) {
    if (member.version.key == key) continue;
    others.push_back(member.version);
    keys.push_back(member.version.key);
    are_old = are_old || member.checked_at + one_download < wall_time();
  }
  if (others.empty()) return;

  // Shards name each other but hold nothing to compare, and there may be hundreds.
  constexpr std::size_t largest_compared = 16;
  Files files = others.size() < largest_compared ? open_all(workshop.store, others) : Files();
  files[key] = file;
  const std::optional<Mismatch> mismatch = mismatch_among(files, key);
  if (mismatch) report(workshop.store, *mismatch);
  if (!mismatch && !are_old) return;
  std::ignore = catalog.write(Durability::relaxed, sets::expire, keys);
  for (const std::string& other : keys) workshop.shelf.forget(other);
}

void note_companions(Store& store, const Url& url, const formats::Report& report) {
  std::vector<std::string> keys;
  for (const formats::Companion& companion : report.companions) {
    if (std::string key = key_beside(url, companion.name); !key.empty())
      keys.push_back(std::move(key));
  }
  // Without the record they are revalidated one by one, like any other files.
  if (report.complete || !keys.empty())
    std::ignore = store.catalog().write(Durability::relaxed, sets::record, url.str(), keys);
}

}  // namespace

Result<void> admit(Workshop& workshop, const Order& order, const File& file, std::uint64_t size,
                   const Description& about) {
  const std::shared_ptr<const MapInForce> map = workshop.map.current();
  const Rule* rule = map->file->rule_for(order.url);
  if ((rule != nullptr && !rule->validates) || about.headers.has("Content-Encoding")) return {};
  const Result<formats::SharedSource> source = formats::source_of(file, size);
  if (!source) return source.error();

  const std::string name = formats::file_name_of(order.url);
  const bool may_refuse = !order.sha256 && formats::name_claims_format(name);
  const Result<Url> key = Url::parse(order.entry.key);
  const bool may_be_in_set = key && order.visibility == Visibility::everyone;
  if (may_refuse || (may_be_in_set && formats::may_belong_to_set(name))) {
    const Result<formats::Report> report = formats::inspect(**source, name);
    if (!report) return report.error();
    if (const formats::Problem* problem = may_refuse ? report->refusal() : nullptr) {
      return Error{Errc::wrong_bytes, fmt::format("{} sent a broken {} file: {}", about.source,
                                                  report->format, problem->text)};
    }
    if (may_be_in_set) note_companions(workshop.store, *key, *report);
  }
  if (may_be_in_set && !order.is_backstage)
    check_against_companions(workshop, order.entry.key, *source);
  return {};
}

Error with_ways_round(Error refusal, const Sha256& sha256) {
  refusal.remedy = fmt::format(
      R"(repair it there; to serve it anyway, pin {} or give its rule "validate": false)",
      sha256.hex());
  return refusal;
}

std::optional<Mismatch> find_mismatch(Store& store, const std::vector<Version>& set) {
  return mismatch_among(open_all(store, set), "");
}

void report(Store& store, const Mismatch& mismatch) {
  spdlog::warn("{}", without_controls(mismatch.detail));
  std::ignore = store.note_event("mismatch", mismatch.key, mismatch.detail);
}

}  // namespace mm
