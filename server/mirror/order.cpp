#include "server/mirror/order.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/text.h"
#include "server/protocols/adapters.h"
#include "server/policy/variance.h"
#include "server/store/sets.h"

namespace mm {
namespace {

Result<std::vector<Url>> source_urls(const Target& target) {
  if (!target.has_sources) return std::vector<Url>();
  if (target.is_frozen() && !target.mapping->sources.empty()) return target.mapping->sources;
  if (target.rule != nullptr) return target.rule->sources_for(target.url);
  return std::vector{target.url};
}

Visibility visibility_of(const Target& target, const std::string& audience) {
  if (!audience.empty()) return Visibility::accepted;
  // Mapping a URL says that its file is for sharing, unless the link plainly guards it.
  const bool is_guarded = target.is_frozen() ? has_credential_query(target.url.str())
                                             : has_secret_query(target.url.str());
  return is_guarded ? Visibility::link_holders : Visibility::everyone;
}

Learning learning_for(const Target& target) {
  if (!target.is_frozen()) return Learning::none;
  return target.pin ? Learning::replace : Learning::if_first;
}

std::string id_of(const Order& order) {
  std::string parts = fmt::format("{}\n{}\n{}\n{}\n{}", order.entry.key, order.entry.partition(),
                                  order.sha256 ? order.sha256->hex() : "",
                                  order.size.value_or(open_end), static_cast<int>(order.learning));
  for (const Source& source : order.sources) parts += "\n" + source.name;
  return Sha256::of(parts).hex();
}

std::string etag_for(const Order& order, const Identity& identity) {
  if (order.sha256) return etag_of(*order.sha256);
  if (!can_join(identity, false)) return fmt::format("\"{}\"", random_hex(16));
  // The previous hash is in it because upstream may keep one validator for other bytes.
  const std::string parts = fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{}", identity.source,
      is_strong_etag(identity.etag) ? identity.etag : identity.last_modified,
      identity.strong || !identity.checksum ? "" : identity.checksum->digest, identity.encoding,
      identity.size.value_or(0), order.previous ? order.previous->sha256.hex() : "");
  return fmt::format("\"{}\"", Sha256::of(parts).hex().substr(0, 32));
}

// Clients take a later date for a newer file, so a new version never gets an earlier one.
Time last_modified_for(const Order& order, const Identity& identity, Time now) {
  const Time second = std::chrono::floor<std::chrono::seconds>(now);
  const Time stated = std::min(parse_http_date(identity.last_modified).value_or(second), second);
  const std::optional<Time> before =
      order.previous
          ? std::max(order.latest_date.value_or(Time()), order.previous->description.last_modified)
          : order.latest_date;
  return stated > before ? stated : std::max(second, *before + 1s);
}

}  // namespace

Filing Order::filing(Description description, Sha256 hash, std::uint64_t bytes) const {
  const auto* restored = goal_if<goal::Restore>();
  if (restored != nullptr) description = restored->entry.version.description;
  return {.audience = is_backstage ? sets::backstage : entry.audience,
          .version = {.key = entry.key,
                      .sha256 = hash,
                      .size = bytes,
                      .visibility = visibility,
                      .description = std::move(description)},
          .learning = learning,
          .checked_at = restored != nullptr ? std::optional(restored->entry.checked_at) : std::nullopt,
          .scope = entry.scope};
}

Result<Order> order_for(const Target& target, const Knowledge& known, const Secrets& secrets,
                        const std::string& audience, const Headers& credentials) {
  const Result<std::vector<Url>> urls = source_urls(target);
  if (!urls) return urls.error();
  Order order{.url = target.url,
              .entry = target.entry(audience),
              .sha256 = expected_hash(target, known),
              .size = target.is_frozen() ? target.mapping->size : std::nullopt,
              .learning = learning_for(target),
              .visibility = visibility_of(target, audience),
              .latest_date = known.latest_date};
  for (const Url& url : *urls) {
    order.sources.push_back(
        {.url = url,
         .name = url == target.url ? target.key : secrets.conceal(url.str()),
         .credentials = url.origin() == target.url.origin() ? credentials : Headers()});
  }
  if (known.entry) order.previous = known.entry->version;
  order.id = id_of(order);
  return order;
}

void restore(Order& order, const Entry& entry) {
  order.goal = goal::Restore{entry};
  order.visibility = entry.version.visibility;
  if (order.sha256) return;
  order.sha256 = entry.version.sha256;
  // Upstream may well have moved on, which is no fault.
  order.sources.clear();
  order.id = id_of(order);
}

Order order_for_set(Order asked, std::vector<Order> members) {
  std::string ids;
  for (Order& member : members) {
    member.is_backstage = true;
    ids += member.id;
  }
  asked.id = Sha256::of(ids).hex();
  asked.goal = goal::RefreshSet{std::move(members)};
  return asked;
}

void ask_parent_first(Order& order, const Parent& parent) {
  // Credentials and signed links go to their own origin only.
  if (order.visibility != Visibility::everyone) return;
  Headers login;
  if (!parent.token.empty())
    login.add("Proxy-Authorization", "Basic " + to_base64(":" + parent.token));
  if (parent.url.path().starts_with("/j/"))
    login.add("X-Modelmirror-Job", percent_decode(parent.url.path().substr(3)));
  std::vector<Source> sources;
  const auto add = [&](const std::string& target, const Url& mirrored) {
    const Result<Url> url = Url::parse(std::string(parent.url.origin()) + target);
    if (url && !has_secret_query(target)) sources.push_back({*url, url->str(), login, Source::Kind::parent, mirrored});
  };
  const auto add_url = [&](const Url& url) { add(path_on_mirror(url), url); };

  if (order.sha256) add("/sha256/" + order.sha256->hex(), parent.url);
  // The parent may map the URL to other bytes than our sources have, which only a hash would show.
  if (order.sha256) add_url(order.url);
  for (const Source& source : order.sources) {
    if (!order.sha256 || source.url != order.url) add_url(source.url);
  }
  order.sources.insert(order.sources.begin(), sources.begin(), sources.end());
}

bool is_from_sources(const Order& order, const Version& version) {
  const std::string& name = version.description.source;
  return std::ranges::any_of(order.sources, [&](const Source& source) {
    return name == source.name || is_through_parent(name, source.url);
  });
}

Headers conditions_for(const Order& order, const Source& source) {
  if (!order.previous || order.goal_if<goal::Revalidate>() == nullptr) return {};
  const Description& before = order.previous->description;
  if (before.source != source.name) return {};
  if (!before.upstream_etag.empty()) return {{"If-None-Match", before.upstream_etag}};
  if (before.upstream_last_modified.empty()) return {};
  return {{"If-Modified-Since", before.upstream_last_modified}};
}

bool confirms(const Answer& answer, const Description& before) {
  const Headers& headers = answer.head.headers;
  const auto opaque = [](std::string_view etag) { return cut(etag, '"').second; };
  if (!before.upstream_etag.empty())
    return !headers.has("ETag") || opaque(headers.get("ETag")) == opaque(before.upstream_etag);
  if (!headers.has("Last-Modified")) return answer.redirects.empty();
  return headers.get("Last-Modified") == before.upstream_last_modified;
}

Headers kept_headers(const Url& url, const Answer& answer) {
  return with_variance(protocol_for(url).kept_headers(url, answer), answer);
}

Description describe(const Order& order, const Answer& answer, const Identity& identity, Time now) {
  if (const auto* restored = order.goal_if<goal::Restore>()) return restored->entry.version.description;
  Description description{.etag = etag_for(order, identity),
                          .last_modified = last_modified_for(order, identity, now),
                          .headers = kept_headers(order.url, answer)};
  if (description.headers.has("ETag")) description.etag = description.headers.get("ETag");
  return validated_by(std::move(description), identity);
}

Description validated_by(Description description, const Identity& identity) {
  description.source = identity.source;
  description.upstream_etag = identity.etag;
  description.upstream_last_modified = identity.strong ? identity.last_modified : "";
  return description;
}

std::string etag_of(const Sha256& sha256) { return fmt::format("\"{}\"", sha256.hex()); }

Result<void> check_size(const Order& order, const Identity& identity) {
  if (!order.size || !identity.size || order.size == identity.size) return {};
  return Error{Errc::wrong_bytes,
               fmt::format("{} has {} bytes, but the map says {}", identity.source, *identity.size,
                           *order.size),
               "correct the size in the map, or use a source that has that file"};
}

Result<void> check_offer(const Order& order, const Source& source, const Identity& identity) {
  const std::optional<Sha256> announced = identity.announced_sha256();
  // A parent's word can be taken, and spares clients a response that would be aborted at its end.
  if (source.is_ours() && announced && order.sha256 && announced != order.sha256) {
    return Error{Errc::wrong_bytes, fmt::format("{} has {}", source.name, announced->hex()),
                 "add a source that has the pinned bytes"};
  }
  return check_size(order, identity);
}

bool is_vouched_for(const Order& order, const Identity& identity) {
  return order.sha256 || (identity.checksum && protocol_for(order.url).vouches_for_content());
}

Error file_changed(std::string_view source) {
  return {Errc::wrong_bytes, fmt::format("{} sent other bytes than it had sent before", source),
          "try again once the file has stopped changing, or pin its sha256"};
}

Assurance assurance_of(const Order& order, const Identity& identity) {
  if (order.sha256) return Assurance::own_hash;
  return identity.checksum ? Assurance::announced_hash : Assurance::none;
}

bool spoils_draft(Errc code) {
  return code == Errc::wrong_bytes || code == Errc::impostor || code == Errc::no_space ||
         code == Errc::disk || code == Errc::internal || code == Errc::conflict;
}

bool discredits(Errc why, Assurance assurance) {
  // Bytes that were to be held to a hash never will be now.
  return why == Errc::wrong_bytes || why == Errc::conflict || assurance != Assurance::none;
}

bool withdraws_access(const Order& order, const Error& error) {
  const int status = error.upstream_status;
  const bool is_refusal = status == 401 || status == 403 || status == 404 || status == 410;
  return order.has_fallback && !order.entry.audience.empty() &&
         (is_refusal || error.code == Errc::impostor);
}

}  // namespace mm
