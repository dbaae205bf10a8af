// Moving mappings to other bytes; see acceptance.h.

#include <fmt/format.h>

#include <algorithm>

#include "common/json.h"
#include "common/text.h"
#include "config/map_text.h"
#include "config/snapshot.h"
#include "server/protocols/oci/names.h"
#include "server/routes/api/acceptance.h"
#include "server/routes/api/fleet.h"
#include "server/routes/api/labels.h"
#include "server/routes/api/subject.h"
#include "server/store/acceptances.h"
#include "server/store/drift.h"
#include "server/store/membership.h"

namespace mm::api {
namespace {

Result<void> read_choice(const Call& call, AcceptRequest& request) {
  const Result<std::optional<Sha256>> sha256 = call.hash("sha256");
  const Result<bool> undoes = sha256 ? call.flag("undo") : sha256.error();
  const Result<bool> is_dry_run = undoes ? call.flag("dry_run") : undoes.error();
  if (!is_dry_run) return is_dry_run.error();
  request.sha256 = *sha256;
  request.undoes = *undoes;
  request.is_dry_run = *is_dry_run;
  request.commit = lower(call.parameter("commit"));
  if (!request.commit.empty() && !is_commit(request.commit))
    return invalid("this is not a whole commit id", "give its 40 hex digits");
  if (request.subject.snapshot ? request.sha256.has_value() : !request.commit.empty())
    return invalid("a file moves to a SHA-256, and a snapshot to a commit", "give the other one");
  return {};
}

Result<void> read_companions(const Json& versions, AcceptRequest& request) {
  if (versions.is_null()) return {};
  const Error malformed = invalid(R"("with" is malformed)", "give each URL its SHA-256");
  if (!versions.is_object()) return malformed;
  for (const auto& item : versions.items()) {
    const Result<Url> url = Url::parse(item.key());
    const std::optional<Sha256> sha256 =
        item.value().is_string() ? Sha256::from_hex(item.value().get<std::string>()) : std::nullopt;
    if (!url || !sha256) return malformed;
    request.companions.emplace(url->str(), *sha256);
  }
  return {};
}

Result<void> read_neighbours(const Call& call, const Json& mappings, AcceptRequest& request) {
  if (!mappings.is_array()) return invalid(R"("map" is not a list)", "list whole mappings");
  for (const Json& object : mappings) {
    const Result<Subject> other = subject_in(call, dump_json(object));
    if (!other) return other.error();
    request.neighbours.emplace(other->mapping.url.str(), std::make_shared<Mapping>(other->mapping));
  }
  return {};
}

void add_neighbours_in_force(const EffectiveMap& map, AcceptRequest& request) {
  const std::string origin = std::string(request.subject.url.origin()) + "/";
  for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
    for (auto item = table->items().lower_bound(origin);
         item != table->items().end() && item->first.starts_with(origin); ++item) {
      request.neighbours.emplace(item->first, item->second);
    }
  }
}

// Whether a mapping that was sent without its map means the equal mapping that is in force.
bool stands_for(const EffectiveMap& map, Mapping given, const Mapping& in_force) {
  given.is_scoped = in_force.is_scoped;
  const bool is_in_file = map.file->mappings.find(given.url.str()) != nullptr;
  return given == in_force && !(is_in_file && (given.sha256 || given.snapshot));
}

// The body is a subject, which may also have "with" and "map". Blocks.
Result<AcceptRequest> request_in(const Call& call, const std::string& body) {
  Result<Json> object = parse_json(body);
  if (!object) return invalid(object.error().cause, object.error().remedy);
  const auto take = [&](const char* field) {
    Json value = object->contains(field) ? object->at(field) : Json();
    if (object->is_object()) object->erase(field);
    return value;
  };
  const Json companions = take("with");
  const Json own_map = take("map");
  const Result<Subject> subject = subject_in(call, dump_json(*object));
  if (!subject) return subject.error();

  AcceptRequest request{.subject = subject->mapping, .is_in_force = subject->is_by_id};
  MM_TRY(read_choice(call, request));
  MM_TRY(read_companions(companions, request));
  if (!own_map.is_null() && !subject->is_by_id) {
    MM_TRY(read_neighbours(call, own_map, request));
    return request;
  }
  const std::shared_ptr<const EffectiveMap> map = call.services.map.current();
  const Mapping* in_force = map->find(request.subject.url.str());
  if (in_force != nullptr && stands_for(*map, request.subject, *in_force)) {
    request.subject = *in_force;
    request.is_in_force = true;
  }
  add_neighbours_in_force(*map, request);
  return request;
}

bool belongs_to_map_file(const EffectiveMap& map, const Mapping& mapping) {
  return map.file->mappings.find(mapping.url.str()) != nullptr;
}

bool is_pinned_by_map_file(const EffectiveMap& map, const Mapping& mapping) {
  return belongs_to_map_file(map, mapping) && (mapping.sha256 || mapping.snapshot);
}

Error pinned_by_map_file(const Services& services, const Mapping& mapping) {
  return {Errc::conflict,
          fmt::format("the map file pins {}, and the server never writes it",
                      services.secrets.redact(name_of(mapping))),
          "run: modelmirror accept URL --map FILE"};
}

// Whether the plan can be put in force on top of this map.
Result<bool> check_plan(const Services& services, const EffectiveMap& map, const AcceptPlan& plan) {
  for (const Move& move : plan.moves) {
    const Mapping* present = map.find(move.after.url.str());
    if ((present != nullptr ? std::optional(*present) : std::nullopt) != move.before) {
      return Error{Errc::conflict, "a mapping has changed while its new version was being fetched",
                   "look at it, and accept again"};
    }
    if (present != nullptr && move.is_change() && is_pinned_by_map_file(map, *present))
      return pinned_by_map_file(services, *present);
  }
  return true;
}

// A mapping added over the API gets a pin. A mapping of the map file gets only a new learned hash.
Replica::Acceptance changes_of(const Services& services, const AcceptRequest& request,
                               const AcceptPlan& plan) {
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  Replica::Acceptance changes;
  for (const Move& move : plan.moves) {
    if (!move.is_change()) continue;
    const bool gets_pin = request.is_in_force && !belongs_to_map_file(*map, move.after);
    if (gets_pin) changes.put.push_back(move.after);
    const bool gets_hold = services.fleet != nullptr || (request.is_in_force && !gets_pin);
    if (const std::optional<Sha256>& sha256 = move.after.sha256; sha256 && gets_hold) {
      changes.holds.push_back({services.secrets.redact(move.after.url.str()), *sha256,
                               Sha256::from_hex(move.previous)});
    }
  }
  for (const Mapping& mapping : plan.removed) {
    if (request.is_in_force) changes.erased.push_back(mapping.url);
  }
  if (request.is_in_force)
    changes.put.insert(changes.put.end(), plan.added.begin(), plan.added.end());
  return changes;
}

void record_acceptance(Database& database, const Secrets& secrets, const AcceptPlan& plan) {
  std::vector<acceptances::Step> steps;
  for (const Move& move : plan.moves) {
    steps.push_back({secrets.redact(move.after.url.str()), move.previous, move.pin()});
    if (move.is_change()) drift::forget(database, steps.back().key);
  }
  acceptances::record(database, steps, wall_time());
}

// Commits in one transaction, or as one entry in a fleet's change log. Blocks.
Result<void> commit_plan(const Services& services, const AcceptRequest& request,
                         const AcceptPlan& plan) {
  const Replica::Acceptance changes = changes_of(services, request, plan);
  const Replica::Check check = [&](const EffectiveMap& map) {
    return request.is_in_force ? check_plan(services, map, plan) : true;
  };
  if (services.fleet != nullptr) {
    MM_TRY(services.fleet->replica().accept(changes, check));
    return services.store.catalog().write(Durability::full, record_acceptance, services.secrets,
                                          plan);
  }
  MM_TRY(check(*services.map.current()));
  const auto alongside = [&](Database& database) {
    for (const Replica::Acceptance::Hold& hold : changes.holds) {
      membership::settle(database, hold.key, hold.sha256, wall_time());
      membership::unsettle(database, hold.key, hold.replaced);
    }
    record_acceptance(database, services.secrets, plan);
  };
  std::vector<std::string> keys;
  keys.reserve(changes.holds.size());
  for (const Replica::Acceptance::Hold& hold : changes.holds) keys.push_back(hold.key);
  return services.mirror.memory_cache().change_together(
      keys, [&] { return services.map.amend({changes.erased, changes.put, alongside}); });
}

// Stores the new versions under their own URLs. Later requests would do the same, but a private
// file has to be downloaded again, which may fail. So private files are stored before the pin
// moves.
Task<Result<void>> store_moves(const Services& services, const AcceptRequest& request,
                               const AcceptPlan& plan, bool are_public) {
  for (const Move& move : plan.moves) {
    if (move.after.snapshot || move.is_public != are_public || (!move.before && !move.is_change()))
      continue;
    Mapping mapping = move.after;
    mapping.is_scoped = mapping.is_scoped || !request.is_in_force;
    const Target target = target_of(mapping, services.secrets);
    const Result<Entry> stored = co_await services.mirror.cache().ensure(target);
    if (!stored) co_return as_rejection(stored.error());
  }
  co_return Result<void>();
}

// No pin moves to bytes that only this node has.
Task<Result<void>> upload_new_bytes(const Services& services, const AcceptPlan& plan) {
  Fleet* const fleet = services.fleet;
  if (fleet == nullptr || fleet->bucket().is_read_only()) co_return Result<void>();
  for (const Move& move : plan.moves) {
    Result<void> done;
    if (move.after.snapshot) {
      done = co_await upload_files(services, move.after);
    } else if (const std::optional<Sha256>& sha256 = move.after.sha256; sha256 && move.is_public) {
      done = co_await fleet->workers().run(&Uploader::upload_bytes, fleet->uploader(), *sha256);
    }
    if (!done) co_return done;
  }
  co_return Result<void>();
}

Task<Result<void>> carry_out(const Services& services, const AcceptRequest& request,
                             const AcceptPlan& plan) {
  std::vector<Additions::Claim> claims;
  if (request.is_in_force) {
    for (const Move& move : plan.moves) {
      const Result<Additions::Claim> claim = services.additions.claim(move.after);
      if (!claim) co_return claim.error();
      claims.push_back(*claim);
    }
    const Result<bool> fits = check_plan(services, *services.map.current(), plan);
    if (!fits) co_return fits.error();
  }
  Result<void> done = co_await store_moves(services, request, plan, false);
  if (done) done = co_await upload_new_bytes(services, plan);
  if (done && std::ranges::any_of(plan.moves, &Move::is_change))
    done = co_await services.disk.run(commit_plan, services, request, plan);
  if (done) done = co_await store_moves(services, request, plan, true);
  co_return done;
}

// The mapping as a member of a map file's "mappings".
std::string map_line(const Services& services, Mapping mapping) {
  mapping.url = redacted(mapping.url, services.secrets);
  for (Url& source : mapping.sources) source = redacted(source, services.secrets);
  return fmt::format("{}: {}", dump_json(key_of(mapping)),
                     inline_text(value_of(mapping, services.map.current()->file->base)));
}

Json move_json(const Services& services, const AcceptRequest& request, const Move& move) {
  const std::string field = move.after.snapshot ? "commit" : "sha256";
  Json item = {{"url", services.secrets.redact(name_of(move.after))},
               {field, move.pin()},
               {"previous_" + field, move.previous.empty() ? Json() : Json(move.previous)}};
  if (!move.after.snapshot) item["size"] = move.size;
  if (request.is_dry_run) {
    item["old_line"] = move.before ? Json(map_line(services, *move.before)) : Json();
    item["label"] =
        label_json(known_name_in(services, services.secrets.redact(move.after.url.str())));
    item["new_line"] = map_line(services, move.after);
    item["pinned_in_file"] =
        move.before && is_pinned_by_map_file(*services.map.current(), *move.before);
  } else if (!request.is_in_force && (move.before || move.is_change())) {
    item["mapping"] = mm::json_of(move.after);
  }
  return item;
}

Result<Response> answer_for(const Services& services, const AcceptRequest& request,
                            const AcceptPlan& plan) {
  Json answer = plan.details;
  answer.update(move_json(services, request, plan.moves.front()));
  answer["also"] = answer["removed"] = Json::array();
  for (std::size_t at = 1; at < plan.moves.size(); ++at)
    answer["also"].push_back(move_json(services, request, plan.moves[at]));
  for (const Mapping& mapping : plan.removed) {
    answer["removed"].push_back(
        labelled(services, {{"url", services.secrets.redact(mapping.url.str())},
                            {"old_line", map_line(services, mapping)}}));
  }
  answer["added_lines"] = Json::array();
  for (const Mapping& mapping : plan.added) {
    answer["added_lines"].push_back(
        labelled(services, {{"url", services.secrets.redact(mapping.url.str())},
                            {"new_line", map_line(services, mapping)}}));
  }
  for (const Mapping& mapping : plan.added) answer["added"].push_back(mm::json_of(mapping));
  return json_response(answer);
}

auto planner_for(const Mapping& subject) {
  if (subject.snapshot) return plan_snapshot;
  if (subject.reply) return plan_reply;
  const std::optional<oci::Name> name = oci::Name::parse(subject.url);
  return name && name->kind == oci::Name::Kind::manifest ? plan_image : plan_set;
}

Task<Result<Response>> accept(const Call& call) {
  const Services& services = call.services;
  const Result<std::string> body = co_await call.body(max_map_size);
  if (!body) co_return body.error();
  const Result<AcceptRequest> request = co_await services.disk.run(request_in, call, *body);
  if (!request) co_return request.error();
  if (request->is_in_force && !request->is_dry_run &&
      is_pinned_by_map_file(*services.map.current(), request->subject)) {
    co_return pinned_by_map_file(services, request->subject);
  }

  const auto make_plan = planner_for(request->subject);
  const Result<AcceptPlan> plan = co_await make_plan(services, *request);
  if (!plan) co_return plan.error();
  if (!request->is_dry_run) {
    const Result<void> done = co_await carry_out(services, *request, *plan);
    if (!done) co_return done.error();
  }
  co_return co_await services.disk.run(answer_for, services, *request, *plan);
}

}  // namespace

Routes acceptance_routes() { return {{"POST", "/acceptances", accept, Sharing::changes}}; }

}  // namespace mm::api
