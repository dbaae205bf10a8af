#include "server/mirror/fill/fill_spec.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/text.h"
#include "server/http/status.h"
#include "server/policy/bans.h"
#include "server/policy/client_fields.h"
#include "server/policy/variance.h"
#include "server/protocols/adapters.h"
#include "server/protocols/redirects.h"
#include "server/store/sets.h"

namespace mm {
namespace {

Result<std::vector<Url>> source_urls(const Target& target) {
  if (!target.has_sources) return std::vector<Url>();
  if (target.is_frozen() && !target.mapping->sources.empty()) return target.mapping->sources;
  if (target.rule != nullptr) return target.rule->sources_for(target.url);
  return std::vector{target.url};
}

Visibility visibility_of(const Target& target, const std::string& auth_scope) {
  if (!auth_scope.empty()) return Visibility::accepted;
  // A mapped file is public, unless its URL plainly carries a credential.
  const bool is_guarded = target.is_frozen() ? has_credential_query(target.url.str())
                                             : has_secret_query(target.url.str());
  return is_guarded ? Visibility::link_holders : Visibility::everyone;
}

HashPolicy hash_policy_for(const Target& target) {
  if (!target.is_frozen()) return HashPolicy::none;
  return target.pin ? HashPolicy::replace : HashPolicy::if_first;
}

std::string id_of(const FillSpec& spec) {
  std::string parts = fmt::format("{}\n{}\n{}\n{}\n{}", spec.entry.key, spec.entry.partition(),
                                  spec.sha256 ? spec.sha256->hex() : "",
                                  spec.size.value_or(open_end), static_cast<int>(spec.hash_policy));
  for (const Source& source : spec.sources) parts += "\n" + source.name;
  return Sha256::of(parts).hex();
}

std::string etag_for(const FillSpec& spec, const Validators& validators) {
  if (spec.sha256) return etag_of(*spec.sha256);
  if (!can_join(validators, false)) return fmt::format("\"{}\"", random_hex(16));
  // The previous hash is included because upstream may reuse a validator for other bytes.
  const std::string parts =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", validators.source,
                  is_strong_etag(validators.etag) ? validators.etag : validators.last_modified,
                  validators.strong || !validators.checksum ? "" : validators.checksum->digest,
                  validators.encoding, validators.size.value_or(0),
                  spec.previous ? spec.previous->sha256.hex() : "");
  return fmt::format("\"{}\"", Sha256::of(parts).hex().substr(0, 32));
}

// Clients take a later date for a newer file, so a new version never gets an earlier one.
Time last_modified_for(const FillSpec& spec, const Validators& validators, Time now) {
  const Time second = std::chrono::floor<std::chrono::seconds>(now);
  const Time stated = std::min(parse_http_date(validators.last_modified).value_or(second), second);
  const std::optional<Time> before =
      spec.previous
          ? std::max(spec.latest_date.value_or(Time()), spec.previous->description.last_modified)
          : spec.latest_date;
  return stated > before ? stated : std::max(second, *before + 1s);
}

}  // namespace

NewVersion FillSpec::new_version(ResponseMeta description, Sha256 hash, std::uint64_t bytes) const {
  const auto* restored = goal_if<goal::Restore>();
  if (restored != nullptr) description = restored->entry.version.description;
  return {
      .auth_scope = is_staged ? sets::staged : entry.auth_scope,
      .version = {.key = entry.key,
                  .sha256 = hash,
                  .size = bytes,
                  .visibility = visibility,
                  .description = std::move(description)},
      .hash_policy = hash_policy,
      .checked_at = restored != nullptr ? std::optional(restored->entry.checked_at) : std::nullopt,
      .scope = entry.scope};
}

Result<FillSpec> spec_for(const Target& target, const KeyRecord& known, const Secrets& secrets,
                          const std::string& auth_scope, const Headers& credentials) {
  const Result<std::vector<Url>> urls = source_urls(target);
  if (!urls) return urls.error();
  FillSpec spec{.url = target.url,
                .entry = target.entry(auth_scope),
                .sha256 = expected_hash(target, known),
                .size = target.is_frozen() ? target.mapping->size : std::nullopt,
                .hash_policy = hash_policy_for(target),
                .visibility = visibility_of(target, auth_scope),
                .latest_date = known.latest_date,
                .heeds_refusal = target.heeds_refusal};
  for (const Url& url : *urls) {
    spec.sources.push_back(
        {.url = url,
         .name =
             url == target.url && target.rule != nullptr ? target.key : secrets.redact(url.str()),
         .credentials = url.origin() == target.url.origin() ? credentials : Headers()});
  }
  if (target.is_frozen() && !target.mapping->accept.empty()) {
    for (Source& source : spec.sources) source.forwarded.add("Accept", target.mapping->accept);
  }
  if (known.entry) spec.previous = known.entry->version;
  spec.id = id_of(spec);
  return spec;
}

void ask_as_client(FillSpec& spec, const Headers& request) {
  const Headers forwarded = forwarded_fields(request);
  for (Source& source : spec.sources) {
    if (source.is_bucket()) continue;
    source.is_clients_own = source.url.origin() == spec.url.origin();
    for (const Header& field : forwarded) {
      if (!source.forwarded.has(field.name) && (source.is_clients_own || field.name != "Referer"))
        source.forwarded.add(field.name, field.value);
    }
  }
  const std::string accept = specific_accept(request);
  if (!accept.empty() && !spec.sha256 && !protocol_for(spec.url).is_immutable(spec.url))
    spec.id = Sha256::of(spec.id + accept).hex();
}

void restore(FillSpec& spec, const Entry& entry) {
  spec.goal = goal::Restore{entry};
  spec.visibility = entry.version.visibility;
  if (spec.sha256) return;
  spec.sha256 = entry.version.sha256;
  // Use only the bucket: upstream may have a newer version by now, which is not an error.
  spec.sources.clear();
  spec.id = id_of(spec);
}

FillSpec spec_for_set(FillSpec asked, std::vector<FillSpec> members) {
  std::string ids;
  for (FillSpec& member : members) {
    member.is_staged = true;
    ids += member.id;
  }
  asked.id = Sha256::of(ids).hex();
  asked.goal = goal::RefreshSet{std::move(members)};
  return asked;
}

std::optional<Error> denial_in(const FillSpec& spec, const Source& source, const Error& error) {
  if (error.code == Errc::denied) return error;
  if (source.kind != Source::Kind::parent || error.upstream_status != 403 ||
      !error.cause.ends_with(status_of({Errc::denied}).reason) ||
      (source.mirrored == spec.url &&
       std::ranges::count(spec.sources, spec.url, &Source::url) == 0))
    return std::nullopt;
  Error denial{Errc::denied, "the parent mirror denies it: " + error.cause,
               "use another file, or ask the parent's operator"};
  // A job may do without other files, but not without a pinned one.
  if (spec.sha256) denial.headers.add(policy_field, "parent");
  return denial;
}

void ask_parent_first(FillSpec& spec, const Parent& parent) {
  // Credentials and signed links go to their own origin only.
  if (spec.visibility != Visibility::everyone) return;
  Headers login;
  if (!parent.token.empty())
    login.add("Proxy-Authorization", "Basic " + to_base64(":" + parent.token));
  if (parent.url.path().starts_with("/j/"))
    login.add("X-Modelmirror-Job", percent_decode(parent.url.path().substr(3)));
  std::vector<Source> sources;
  const auto add = [&](const std::string& target, const Url& mirrored) {
    const Result<Url> url = Url::parse(std::string(parent.url.origin()) + target);
    if (url && !has_secret_query(target))
      sources.push_back({*url, url->str(), login, Source::Kind::parent, mirrored});
  };
  const auto add_url = [&](const Url& url) { add(path_on_mirror(url), url); };

  if (spec.sha256) add("/sha256/" + spec.sha256->hex(), parent.url);
  // The parent may map the URL to other bytes than our sources have, which only a hash would show.
  if (spec.sha256) add_url(spec.url);
  for (const Source& source : spec.sources) {
    if (!spec.sha256 || source.url != spec.url) add_url(source.url);
  }
  spec.sources.insert(spec.sources.begin(), sources.begin(), sources.end());
}

bool is_from_sources(const FillSpec& spec, const Version& version) {
  const std::string& name = version.description.source;
  return std::ranges::any_of(spec.sources, [&](const Source& source) {
    return name == source.name || is_through_parent(name, source.url);
  });
}

Headers conditions_for(const FillSpec& spec, const Source& source) {
  if (!spec.previous || spec.goal_if<goal::Revalidate>() == nullptr) return {};
  const ResponseMeta& before = spec.previous->description;
  if (before.source != source.name) return {};
  if (!before.upstream_etag.empty()) return {{"If-None-Match", before.upstream_etag}};
  if (before.upstream_last_modified.empty()) return {};
  return {{"If-Modified-Since", before.upstream_last_modified}};
}

bool confirms(const UpstreamResponse& answer, const ResponseMeta& before) {
  if (!answer.targets.empty() &&
      redirects_in(with_redirects({}, answer)) != redirects_in(before.headers))
    return false;
  const Headers& headers = answer.head.headers;
  const auto opaque = [](std::string_view etag) { return cut(etag, '"').second; };
  // An object's ETag stays when only its metadata changes.
  const bool has_new_date =
      headers.has("Last-Modified") && headers.get("Last-Modified") != before.upstream_last_modified;
  if (has_new_date && headers.has("x-amz-request-id") && !before.upstream_last_modified.empty())
    return false;
  if (!before.upstream_etag.empty())
    return !headers.has("ETag") || opaque(headers.get("ETag")) == opaque(before.upstream_etag);
  if (!headers.has("Last-Modified")) return answer.redirects.empty();
  return headers.get("Last-Modified") == before.upstream_last_modified;
}

Headers kept_headers(const Url& url, const UpstreamResponse& answer) {
  return with_redirects(with_variance(protocol_for(url).kept_headers(url, answer), answer), answer);
}

ResponseMeta describe(const FillSpec& spec, const UpstreamResponse& answer,
                      const Validators& validators, Time now) {
  if (const auto* restored = spec.goal_if<goal::Restore>())
    return restored->entry.version.description;
  ResponseMeta description{.etag = etag_for(spec, validators),
                           .last_modified = last_modified_for(spec, validators, now),
                           .headers = kept_headers(spec.url, answer)};
  if (description.headers.has("ETag")) description.etag = description.headers.get("ETag");
  return validated_by(std::move(description), validators);
}

ResponseMeta validated_by(ResponseMeta description, const Validators& validators) {
  description.source = validators.source;
  description.upstream_etag = validators.etag;
  description.upstream_last_modified = validators.strong ? validators.last_modified : "";
  return description;
}

std::string etag_of(const Sha256& sha256) { return fmt::format("\"{}\"", sha256.hex()); }

Result<void> check_size(const FillSpec& spec, const Validators& validators) {
  if (!spec.size || !validators.size || spec.size == validators.size) return {};
  return Error{
      Errc::wrong_bytes,
      fmt::format("{} has {} bytes, but the map says {}", validators.source, *validators.size,
                  *spec.size),
      "use a source that has that file, or run `modelmirror accept` if the file has changed"};
}

Result<void> check_source(const FillSpec& spec, const Source& source,
                          const Validators& validators) {
  const std::optional<Sha256> announced = validators.announced_sha256();
  // Trust the hash that a parent announces. Failing now spares clients a response aborted at its
  // end.
  if (source.is_cache_tier() && announced && spec.sha256 && announced != spec.sha256) {
    return Error{Errc::wrong_bytes, fmt::format("{} has {}", source.name, announced->hex()),
                 "add a source that has the pinned bytes"};
  }
  return check_size(spec, validators);
}

bool is_settled_by_hash(const FillSpec& spec, const Validators& validators) {
  return spec.sha256 || (validators.checksum && protocol_for(spec.url).vouches_for_content());
}

Error file_changed(std::string_view source) {
  return {Errc::wrong_bytes, fmt::format("{} sent other bytes than it had sent before", source),
          "try again once the file has stopped changing, or pin its sha256"};
}

HashTrust hash_trust_of(const FillSpec& spec, const Validators& validators) {
  // A client that names a digest checks it too, so it need not wait.
  if (spec.sha256)
    return protocol_for(spec.url).digest_in(spec.url) == spec.sha256 ? HashTrust::announced_hash
                                                                     : HashTrust::own_hash;
  return validators.checksum ? HashTrust::announced_hash : HashTrust::none;
}

bool invalidates_body(Errc code) {
  return code == Errc::wrong_bytes || code == Errc::wrong_content || code == Errc::no_space ||
         code == Errc::disk || code == Errc::internal || code == Errc::conflict ||
         code == Errc::denied;
}

bool marks_bytes_bad(Errc why, HashTrust hash_trust) {
  // Bytes that were waiting for a hash check can no longer be verified.
  return why == Errc::wrong_bytes || why == Errc::conflict || hash_trust != HashTrust::none;
}

bool withdraws_access(const FillSpec& spec, const Error& error) {
  if (error.code == Errc::denied) return spec.has_fallback;
  const int status = error.upstream_status;
  const bool is_refusal = status == 401 || status == 403 || status == 404 || status == 410;
  return spec.has_fallback && (spec.heeds_refusal || !spec.entry.auth_scope.empty()) &&
         (is_refusal || error.code == Errc::wrong_content);
}

}  // namespace mm
