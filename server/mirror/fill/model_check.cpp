#include "server/mirror/fill/model_check.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "server/formats/inspect.h"
#include "server/formats/names.h"
#include "server/mirror/cache/memory_cache.h"
#include "server/mirror/fill/format_check.h"
#include "server/protocols/adapters.h"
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

void open_into(Files& files, Store& store, const std::string& key, const Sha256& sha256) {
  const Result<std::optional<Blob>> blob = store.blobs().open(sha256);
  if (!blob || !*blob) return;
  const Result<formats::SharedSource> source =
      formats::source_of((*blob)->file, (*blob)->status.size);
  if (source) files[key] = *source;
}

// If `key` is not empty, only pairs that include it are compared.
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
void check_against_companions(FillContext& fill_context, const EntryKey& own,
                              const formats::SharedSource& file) {
  Catalog& catalog = fill_context.store.catalog();
  const Result<std::vector<sets::Stored>> others = catalog.read(sets::stored_beside, own);
  if (!others || others->empty()) return;

  // Shards name each other but hold nothing to compare, and there may be hundreds.
  constexpr std::size_t largest_compared = 16;
  Files files;
  std::vector<std::string> keys;
  for (const sets::Stored& other : *others) {
    if (others->size() < largest_compared)
      open_into(files, fill_context.store, other.key, other.sha256);
    if (other.checked_at != Time()) keys.push_back(other.key);
  }
  files[own.key] = file;
  const std::optional<Mismatch> mismatch =
      files.size() > 1 ? mismatch_among(files, own.key) : std::nullopt;
  if (mismatch) report(fill_context.store, *mismatch);
  const auto is_old = [](const sets::Stored& other) {
    return other.checked_at + one_download < wall_time();
  };
  if (keys.empty() || (!mismatch && std::ranges::none_of(*others, is_old))) return;
  std::ignore = catalog.write(Durability::relaxed, sets::expire, keys, own.scope);
  for (const std::string& other : keys) fill_context.memory_cache.forget(other);
}

void note_companions(FillContext& fill_context, const Url& url, const formats::Report& report) {
  std::vector<formats::Companion> companions = report.companions;
  // Every shard names all the others. Linking each to the first shard forms the same set.
  const auto shard = formats::ShardName::parse(formats::file_name_of(url));
  if (shard && shard->number > 1 && !companions.empty()) companions = {{shard->sibling(1)}};

  std::vector<std::string> keys;
  for (const formats::Companion& companion : companions) {
    if (std::string key = key_beside(url, companion.name); !key.empty())
      keys.push_back(std::move(key));
  }
  if (!report.complete && keys.empty()) return;
  // If this write fails, the files are revalidated one by one, like any others.
  std::ignore =
      fill_context.store.catalog().write(Durability::relaxed, sets::record, url.str(), keys);
  for (const std::string& key : keys) fill_context.memory_cache.forget(key);
}

Result<void> check_body(BodyCheck& check, const File& file, std::uint64_t size) {
  Result<void> state;
  MM_TRY(file.for_each_block({0, size}, [&](std::string_view block) {
    if (state) state = check.add(block);
  }));
  return state ? check.finish() : state;
}

}  // namespace

Result<void> admit(FillContext& fill_context, const FillSpec& spec, const File& file,
                   std::uint64_t size, const Validators& validators, const Headers& kept) {
  if (const auto check = protocol_for(spec.url).body_check(spec.url, kept))
    return check_body(*check, file, size);
  if (!spec.validates || !validators.encoding.empty()) return {};
  const Result<formats::SharedSource> source = formats::source_of(file, size);
  if (!source) return source.error();

  const std::string name = formats::file_name_of(spec.url);
  const bool may_refuse = is_format_checked(spec, validators);
  const Result<Url> key = Url::parse(spec.entry.key);
  const bool may_be_in_set = key && spec.visibility == Visibility::everyone;
  if (may_refuse || (may_be_in_set && formats::may_belong_to_set(name))) {
    const Result<formats::Report> report = formats::inspect(**source, name);
    if (!report) return report.error();
    if (may_refuse) MM_TRY(check_format(*report, validators.source));
    if (may_be_in_set) note_companions(fill_context, *key, *report);
  }
  if (may_be_in_set && !spec.is_staged) check_against_companions(fill_context, spec.entry, *source);
  return {};
}

std::optional<Mismatch> find_mismatch(Store& store, const std::vector<Version>& set) {
  Files files;
  for (const Version& version : set) open_into(files, store, version.key, version.sha256);
  return mismatch_among(files, "");
}

void report(Store& store, const Mismatch& mismatch) {
  spdlog::warn("{}", without_controls(mismatch.detail));
  std::ignore = store.note_event(EventKind::mismatch, mismatch.key, mismatch.detail);
}

}  // namespace mm
