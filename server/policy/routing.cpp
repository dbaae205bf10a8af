#include "server/policy/routing.h"

#include <fmt/format.h>

#include "common/encoding.h"

namespace mm {
namespace {

using Course = Routing::Course;

Course course_for(const Routing& found, Mode mode, WayIn way, bool only_reads) {
  const Action action = found.rule != nullptr ? found.rule->action : Action::mirror;
  if (action == Action::deny) return Course::refuse;
  if (action == Action::pass) return Course::pass;
  if (mode.strict && (found.is_unmapped() || !only_reads)) return Course::refuse;
  if (!only_reads) return Course::pass;
  // Offline, the store is the only place left to look.
  if (found.is_unmapped() && way == WayIn::proxy && !mode.offline) return Course::pass;
  return Course::mirror;
}

}  // namespace

const Mapping* MapInForce::find(std::string_view url) const {
  const Mapping* mapping = file->mappings.find(url);
  return mapping != nullptr ? mapping : added->find(url);
}

const Mapping* MapInForce::find_by_path(std::string_view path) const {
  if (const Mapping* mapping = file->mappings.find_by_path(path)) return mapping;
  const Mapping* mapping = added->find_by_path(path);
  return mapping != nullptr ? find(mapping->url.str()) : nullptr;
}

const Mapping* MapInForce::find_by_pin(const Sha256& pin) const {
  if (const Mapping* mapping = file->mappings.find_by_pin(pin)) return mapping;
  const Mapping* mapping = added->find_by_pin(pin);
  return mapping != nullptr && find(mapping->url.str()) == mapping ? mapping : nullptr;
}

Routing route(const MapInForce& map, Mode mode, WayIn way, bool only_reads, const Url& url) {
  Routing routing{.mapping = map.find(url.str())};
  // A mapping speaks of a file, so for other methods the rules still have their say.
  if (routing.mapping == nullptr || !only_reads) routing.rule = map.file->rule_for(url);
  routing.course = course_for(routing, mode, way, only_reads);
  if (mode.offline && routing.course == Course::pass) routing.course = Course::refuse;
  return routing;
}

Error refusal(const Routing& routing, Mode mode, std::string_view method, std::string_view shown) {
  const Rule* rule = routing.rule;
  if (rule != nullptr && rule->action == Action::deny) {
    const std::string note = rule->note.empty() ? "" : ": " + rule->note;
    return {Errc::denied, fmt::format("the rule for {} denies it{}", rule->match.str(), note),
            "use another source, or add a mapping for this URL"};
  }
  if (!mode.strict || (rule != nullptr && rule->action == Action::pass)) return offline_error();
  if (method != "GET" && method != "HEAD") {
    return {Errc::not_mapped, fmt::format("under --strict, {} needs a pass rule", method),
            R"(add a rule with "action": "pass" for this URL)"};
  }
  return {Errc::not_mapped, "the mirror runs with --strict, and its URL map does not have this URL",
          "run: modelmirror add " + shell_word(shown)};
}

Error offline_error() {
  return {Errc::offline, "the mirror runs with --offline, and this is not in its store",
          "fetch it once through a mirror that is online"};
}

bool intercepts(const MapInForce& map, Mode mode, const Url& authority) {
  const std::string_view host = authority.host();
  const std::uint16_t port = authority.port();
  return map.file->concerns(host, port) || map.added->has_host(host, port) ||
         (mode.strict && !map.file->passes_all_of(host, port));
}

}  // namespace mm
