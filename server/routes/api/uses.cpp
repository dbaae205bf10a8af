// Who has had a file or a model.
#include <fmt/format.h>

#include <map>
#include <set>

#include "server/routes/api/known_files.h"
#include "server/routes/api/labels.h"

namespace mm::api {
namespace {

constexpr std::size_t least_hash_digits = 6;

// Lists show only the start of a hash, so that is enough if it fits just one.
Result<Selector> subject_of_uses(const Call& call, const std::vector<KnownFile>& known,
                                 const std::vector<traffic::Item>& uses) {
  const std::string given = call.parameter("of");
  const std::string digits = lower(trim(given));
  Result<Selector> subject = selector_for(call.services, given);
  if (subject || digits.size() < least_hash_digits ||
      digits.find_first_not_of("0123456789abcdef") != npos)
    return subject;
  std::set<std::string> hashes;
  const auto consider = [&](const std::optional<Sha256>& sha256) {
    if (sha256 && sha256->hex().starts_with(digits)) hashes.insert(sha256->hex());
  };
  for (const KnownFile& file : known) consider(file.sha256);
  for (const traffic::Item& use : uses) consider(use.sha256);
  if (hashes.size() == 1) return Selector::parse(*hashes.begin());
  return Error{hashes.empty() ? Errc::not_found : Errc::invalid,
               fmt::format("{} known hashes start with {}", hashes.size(), digits),
               "give all 64 digits"};
}

bool is_use_of(const traffic::Item& use, const Selector& subject, const std::set<Sha256>& hashes) {
  if (use.kind == traffic::Kind::failed) return false;
  if (use.kind == traffic::Kind::snapshot)
    return !subject.whole().empty() && use.key.starts_with(subject.name() + " ");
  return (use.sha256 && hashes.contains(*use.sha256)) || subject.covers(use.key);
}

Json use_json(const Services& services, const traffic::Item& use) {
  const bool is_snapshot = use.kind == traffic::Kind::snapshot;
  return labelled(services, {{"job", use.job},
                             {"url", is_snapshot ? use.key.substr(0, use.key.rfind(' ')) : use.key},
                             {"sha256", hash_json(use.sha256)},
                             {"requests", use.requests},
                             {"first_seen", iso_date(use.first_seen)},
                             {"last_seen", iso_date(use.last_seen)}});
}

Result<Response> list_uses(const Call& call) {
  const Services& services = call.services;
  Result<std::vector<traffic::Item>> uses = all_traffic(call);
  Result<std::vector<KnownFile>> known = uses ? known_files(services) : uses.error();
  const Result<Selector> subject = known ? subject_of_uses(call, *known, *uses) : known.error();
  if (!subject) return subject.error();

  // A copy of the weights under another URL counts, but a licence that many models have does not.
  // Nothing is removed here, so a mapping makes no difference.
  for (KnownFile& file : *known) file.is_mapped = false;
  std::set<Sha256> hashes;
  std::set<std::string> keys;
  for (const BannedFile& file : files_to_ban(*subject, *known)) {
    keys.insert(file.keys.begin(), file.keys.end());
    if (file.is_removed()) hashes.insert(file.sha256);
    if (file.is_removed()) keys.insert(file.other_keys.begin(), file.other_keys.end());
  }
  std::erase_if(*uses, [&](const traffic::Item& use) { return !is_use_of(use, *subject, hashes); });

  Result<Json> answer = page_of_list(
      call, uses->size(), [&](std::size_t at) { return use_json(services, (*uses)[at]); });
  if (!answer) return answer.error();
  (*answer)["name"] = subject->name();
  Json& urls = (*answer)["urls"] = Json::array();
  for (const std::string& key : keys) urls.push_back(labelled(services, {{"url", key}}));
  return json_response(*answer);
}

// All that the dashboard must know of a URL before it asks for anything else.
Result<Response> describe_url(const Call& call) {
  const Result<PageRequest> page = call.page();
  if (!page) return page.error();
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  const Mapping* mapping = map->find(page->key);
  const Ban* ban =
      mapping != nullptr ? map->bans->find(*mapping) : map->bans->find(page->key, std::nullopt);
  Json answer = labelled(call.services, {{"url", page->key}});
  answer["banned_as"] = ban != nullptr ? Json(ban->subject.name()) : Json();
  return json_response(answer);
}

}  // namespace

Routes use_routes() {
  return {{"GET", "/uses", on_worker<list_uses>}, {"GET", "/label", on_worker<describe_url>}};
}

}  // namespace mm::api
