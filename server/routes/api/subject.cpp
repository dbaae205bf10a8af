#include "server/routes/api/subject.h"

#include "common/json.h"
#include "server/routes/api/mapping_view.h"

namespace mm::api {
namespace {

Result<Mapping> mapping_in(const Call& call, std::string_view body) {
  Result<Mapping> mapping = parse_mapping(body, call.services.map.current()->file->base);
  if (!mapping) return Error{Errc::invalid, mapping.error().cause, mapping.error().remedy};
  return mapping;
}

// A mapping that is not the one in force comes from the caller's own map.
Mapping as_given(const EffectiveMap& map, Mapping mapping) {
  const Mapping* in_force = map.find(mapping.url.str());
  mapping.is_scoped = in_force == nullptr || in_force->is_scoped || *in_force != mapping;
  return mapping;
}

}  // namespace

Result<Subject> subject_in(const Call& call, const std::string& body) {
  const Result<Json> object = parse_json(body);
  const bool is_by_id =
      object && object->size() == 1 && object->contains("id") && object->at("id").is_string();
  Call by_id = call;
  if (is_by_id) by_id.id = object->at("id").get<std::string>();
  const Result<Mapping> mapping = is_by_id ? mapping_with_id(by_id) : mapping_in(call, body);
  if (!mapping) return mapping.error();
  return Subject{is_by_id ? *mapping : as_given(*call.services.map.current(), *mapping), is_by_id};
}

Task<Result<Subject>> read_subject(const Call& call) {
  const Result<std::string> body = co_await call.body();
  if (!body) co_return body.error();
  co_return co_await call.services.disk.run(subject_in, call, *body);
}

Task<Result<Mapping>> read_mapping(const Call& call) {
  const Result<std::string> body = co_await call.body();
  if (!body) co_return body.error();
  co_return mapping_in(call, *body);
}

Task<Result<std::optional<Sha256>>> held_hash(const Services& services, const Mapping& mapping) {
  const Target target = target_of(mapping, services.secrets);
  const std::string everyone;
  const std::shared_ptr<const EffectiveMap> map = services.map.current();
  const Mapping* in_force = map->find(mapping.url.str());
  if (mapping.sha256 && in_force != nullptr && *in_force != mapping) co_return mapping.sha256;
  const Result<CacheLookup::LookupResult> held =
      co_await services.mirror.cache().look_up(target, everyone);
  if (!held) co_return held.error();
  co_return expected_hash(target, held->known);
}

bool is_our_failure(const Error& error) {
  return error.code == Errc::no_space || error.code == Errc::disk || error.code == Errc::busy ||
         error.code == Errc::bucket || error.code == Errc::internal;
}

Error as_rejection(const Error& error) {
  return is_our_failure(error) ? error : Error{Errc::unprocessable, error.cause, error.remedy};
}

}  // namespace mm::api
