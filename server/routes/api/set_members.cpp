#include "server/routes/api/set_members.h"

#include "common/text.h"
#include "server/formats/inspect.h"
#include "server/formats/names.h"
#include "server/routes/api/sample.h"
#include "server/routes/api/subject.h"
#include "server/store/blob_refs.h"

namespace mm::api {
namespace {

struct NamedFiles {
  std::vector<std::pair<Url, bool>> files;  // With whether each is required.
  bool is_raw = false;                      // Only another file could tell its format.
};

std::string_view folder_of(std::string_view url) {
  url = cut(url, '?').first;
  return url.substr(0, url.rfind('/') + 1);
}

// A model's query may or may not be that of its companions.
std::vector<Url> urls_beside(const Url& url, std::string_view name) {
  const Result<Url> beside = formats::url_beside(url, name);
  if (!beside) return {};
  if (beside->query().empty()) return {*beside};
  return {*beside, Url::parse(cut(beside->str(), '?').first).value()};
}

// Empty if the blob is not stored. Blocks.
Result<std::optional<NamedFiles>> files_named_by(Store& store, const Url& url,
                                                 const Sha256& sha256) {
  const Result<std::optional<Blob>> opened = store.blobs().open(sha256);
  if (!opened) return opened.error();
  const std::optional<Blob>& blob = *opened;
  if (!blob) return std::nullopt;
  const Result<formats::SharedSource> source = formats::source_of(blob->file, blob->status.size);
  const Result<formats::Report> report =
      source ? formats::inspect(**source, formats::file_name_of(url)) : source.error();
  if (!report) return report.error();
  NamedFiles named{.is_raw = report->format == "unknown"};
  for (const formats::Companion& companion : report->companions) {
    for (Url& beside : urls_beside(url, companion.name))
      named.files.emplace_back(std::move(beside), companion.required);
  }
  return std::optional(std::move(named));
}

}  // namespace

SetMembers::SetMembers(const Services& services, const AcceptRequest& request)
    : services_(services), request_(request), found_{request.subject.url.str()} {}

Task<Result<std::vector<SetMember>>> SetMembers::tied_to(const Url& url, const Sha256& sha256) {
  std::vector<SetMember> tied;
  // A signature holds for one file only.
  if (has_secret_query(url.str())) co_return tied;
  const Result<std::optional<NamedFiles>> read =
      co_await services_.disk.run(files_named_by, services_.store, url, sha256);
  if (!read) co_return read.error();
  const NamedFiles named = read->value_or(NamedFiles());
  for (const auto& file : named.files) {
    if (found_.contains(file.first.str())) continue;
    const Result<std::optional<SetMember>> member = co_await member_at(file.first);
    if (!member) co_return member.error();
    if (!*member) continue;
    found_.insert(file.first.str());
    tied.push_back(member->value_or(SetMember()));
    tied.back().is_required = file.second;
  }

  const Result<std::vector<Candidate>> candidates =
      co_await services_.disk.run(&SetMembers::possible_models, *this, url, named.is_raw);
  if (!candidates) co_return candidates.error();
  for (const Candidate& candidate : *candidates) {
    if (found_.contains(candidate.url.str())) continue;
    const Result<std::optional<SetMember>> member = co_await member_at(candidate.url);
    if (!member) co_return member.error();
    if (!*member) continue;
    const SetMember model = member->value_or(SetMember());
    const Result<bool> is_tied = co_await names(model, candidate.is_likely, url);
    if (!is_tied) co_return is_tied.error();
    if (!*is_tied) continue;
    found_.insert(candidate.url.str());
    tied.push_back(model);
  }
  co_return tied;
}

// Blocks.
Result<std::vector<SetMembers::Candidate>> SetMembers::possible_models(const Url& url,
                                                                       bool is_raw) const {
  const std::string name = formats::file_name_of(url);
  std::vector<Candidate> candidates;
  for (const std::string& guess : formats::companions_by_name(name)) {
    for (Url& beside : urls_beside(url, guess)) candidates.push_back({std::move(beside)});
  }
  if (!is_raw) return candidates;

  // The external data of an ONNX model may have any name, in the model's folder or below.
  const auto keys =
      services_.store.catalog().read(blob_refs::keys_under, std::string(url.origin()) + "/");
  if (!keys) return keys.error();
  const auto consider = [&](std::string_view other) {
    if (!url.str().starts_with(folder_of(other)) ||
        !formats::has_suffix(cut(other, '?').first, ".onnx .index.json")) {
      return;
    }
    const bool is_likely =
        folder_of(other) == folder_of(url.str()) && formats::may_belong_to_set(name);
    if (const Result<Url> model = Url::parse(other)) candidates.push_back({*model, is_likely});
  };
  for (const auto& [other, mapping] : request_.neighbours) consider(other);
  for (const std::string& key : *keys) consider(key);
  return candidates;
}

Task<Result<std::optional<SetMember>>> SetMembers::member_at(const Url& url) {
  if (const auto known = members_.find(url.str()); known != members_.end()) co_return known->second;
  std::optional<SetMember>& member = members_[url.str()];
  if (const auto mapped = request_.neighbours.find(url.str());
      mapped != request_.neighbours.end()) {
    if (mapped->second->snapshot) co_return member;
    const Result<std::optional<Sha256>> held = co_await held_hash(services_, *mapped->second);
    if (!held) co_return held.error();
    member = SetMember{.mapping = *mapped->second, .held = *held};
    co_return member;
  }

  const std::shared_ptr<const EffectiveMap> map = services_.map.current();
  const Routing routing{.rule = map->file->rule_for(url)};
  if (routing.rule != nullptr && routing.rule->action == Action::deny) co_return member;
  const Target target = target_of(url, routing, services_.secrets);
  const std::string everyone;
  const Result<CacheLookup::LookupResult> cached =
      co_await services_.mirror.cache().look_up(target, everyone);
  if (!cached) co_return cached.error();
  const std::optional<Entry>& entry = cached->known.entry;
  if (!entry || entry->version.description.status != 200) co_return member;
  Mapping mapping{.url = url, .size = entry->version.size, .is_scoped = request_.subject.is_scoped};
  if (routing.rule != nullptr && !routing.rule->sources.empty()) {
    const Result<std::vector<Url>> sources = routing.rule->sources_for(url);
    if (!sources) co_return sources.error();
    mapping.sources = *sources;
  }
  member = SetMember{.mapping = mapping, .is_mapped = false, .held = entry->version.sha256};
  co_return member;
}

// Whether `model` refers to `url`. Reads the version that jobs get, or upstream's if that version
// is not stored.
Task<Result<bool>> SetMembers::names(const SetMember& model, bool is_likely, const Url& url) {
  const Url& own = model.mapping.url;
  if (const auto known = named_by_.find(own.str()); known != named_by_.end())
    co_return known->second.contains(url.str());
  const Sha256 held = model.held.value_or(Sha256());
  Result<std::optional<NamedFiles>> read =
      co_await services_.disk.run(files_named_by, services_.store, own, held);
  if (read && !*read && is_likely) {
    const Sampling sampling{.url = model.upstream()};
    const Result<Version> latest = co_await take_sample(services_, sampling);
    if (!latest && !means_gone(latest.error())) co_return as_rejection(latest.error());
    if (latest)
      read = co_await services_.disk.run(files_named_by, services_.store, own, latest->sha256);
  }
  if (!read) co_return read.error();
  const NamedFiles named = read->value_or(NamedFiles());
  std::set<std::string>& urls = named_by_[own.str()];
  for (const auto& file : named.files) urls.insert(file.first.str());
  co_return urls.contains(url.str());
}

}  // namespace mm::api
