#include "server/mirror/fill/checkpoint.h"

#include "common/encoding.h"
#include "common/json.h"

namespace mm {
namespace {

using nlohmann::json;

Checkpoint read(const json& state) {
  const auto text = [&](const char* name) { return state.at(name).get<std::string>(); };
  Checkpoint checkpoint{
      .validators = {.source = text("source"),
                     .etag = text("upstream_etag"),
                     .last_modified = text("upstream_last_modified"),
                     .encoding = text("encoding"),
                     .strong = state.at("strong").get<bool>()},
      .description = {
          .etag = text("etag"),
          .last_modified = Time(Duration(state.at("last_modified").get<std::int64_t>())),
          .headers = Headers::parse(text("headers"))}};
  if (state.contains("size")) checkpoint.validators.size = state["size"].get<std::uint64_t>();
  if (state.contains("digest")) {
    checkpoint.validators.checksum = {state.at("algorithm").get<Algorithm>(),
                                      from_hex(text("digest")).value_or(""),
                                      state.value("git_id", false)};
  }
  for (const json& range : state.at("extents")) {
    checkpoint.extents.add({range.at(0).get<std::uint64_t>(), range.at(1).get<std::uint64_t>()});
  }
  return checkpoint;
}

}  // namespace

std::string Checkpoint::str() const {
  json state = {{"source", validators.source},
                {"upstream_etag", validators.etag},
                {"upstream_last_modified", validators.last_modified},
                {"encoding", validators.encoding},
                {"strong", validators.strong},
                {"etag", description.etag},
                {"last_modified", description.last_modified.time_since_epoch().count()},
                {"headers", description.headers.wire()},
                {"extents", json::array()}};
  if (validators.size) state["size"] = *validators.size;
  if (validators.checksum) {
    state["algorithm"] = validators.checksum->algorithm;
    state["digest"] = to_hex(validators.checksum->digest);
    state["git_id"] = validators.checksum->is_git_id;
  }
  for (const ByteRange range : extents.ranges())
    state["extents"].push_back({range.begin, range.end});
  return dump_json(state);
}

std::optional<Checkpoint> Checkpoint::parse(std::string_view text) {
  try {
    return read(json::parse(text));
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace mm
