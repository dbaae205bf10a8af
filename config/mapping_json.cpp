#include "config/mapping_json.h"

#include <fmt/format.h>

#include <array>

#include "common/encoding.h"
#include "common/json.h"
#include "common/text.h"
#include "common/url_syntax.h"
#include "config/fields.h"
#include "config/reply_mapping.h"
#include "config/snapshot.h"
#include "config/url_map.h"
#include "server/protocols/adapters.h"
#include "server/protocols/protocol.h"
#include "server/protocols/redirects.h"

namespace mm {
namespace {

using Json = nlohmann::json;

// In a map the URL is the key, so "url" is a field only in the admin API.
constexpr auto api_fields = std::to_array<std::string_view>(
    {"url", "sha256", "size", "sources", "accept", "headers", "reply", "path", "note"});
constexpr Names file_fields = Names(api_fields).subspan(1);

Result<void> read_pin(const Json& object, Mapping& mapping) {
  if (find_field(object, "sha256") == nullptr) return {};
  const Result<std::string_view> text = text_field(object, "sha256");
  if (!text) return text.error();
  const std::string_view hex = istarts_with(*text, "sha256:") ? text->substr(7) : *text;
  mapping.sha256 = Sha256::from_hex(hex);
  if (mapping.sha256) return {};
  return invalid(
      fmt::format(R"("sha256" is not 64 hexadecimal digits: "{}")", printable(hex.substr(0, 130))),
      "copy the hash that sha256sum prints, or leave the field out");
}

Result<void> read_size(const Json& object, Mapping& mapping) {
  const Json* value = find_field(object, "size");
  if (value == nullptr) return {};
  const std::string written = scalar_text(*value);
  mapping.size = parse_number(written);
  if (mapping.size) return {};
  return invalid(
      fmt::format("\"size\" is not a count of bytes: {}", printable(written.substr(0, 40))),
      "write the exact size as a whole number, or leave the field out");
}

Result<void> read_sources(const Json& list, std::string_view base, Mapping& mapping) {
  const Result<std::vector<std::string_view>> sources = as_list(list, "sources");
  if (!sources) return sources.error();
  for (const std::string_view source : *sources) {
    const Result<std::string> expanded = expand_base(source, base);
    if (!expanded) return expanded.error();
    Result<Url> url = Url::parse(*expanded);
    if (!url) return located(fmt::format("source {}", mapping.sources.size() + 1), url.error());
    mapping.sources.push_back(std::move(*url));
  }
  return {};
}

// A request's dot segments are removed before the look-up, so such a path could never be served.
bool is_servable_path(std::string_view path) {
  const std::string enclosed = std::string("/").append(path).append("/");
  const auto has = [&](std::string_view part) { return enclosed.find(part) != std::string::npos; };
  return !has("/./") && !has("/../") && !has_control_character(path);
}

// Fields are trimmed when they are read, so blanks at either end could not be written down.
std::string normal_path(std::string_view path) {
  path = trim(path);
  return std::string(path.substr(std::min(path.find_first_not_of("/ \t"), path.size())));
}

std::string default_path(const Mapping& mapping, std::string_view base) {
  const std::span<const Url> sources = mapping.sources_or_url();
  for (const Url& source : sources) {
    const std::string_view location = cut(source.str(), '?').first;
    if (!location.starts_with(base) || !location.substr(base.size()).starts_with('/')) continue;
    std::string path = normal_path(percent_decode(location.substr(base.size())));
    if (is_servable_path(path)) return path;
  }
  return {};
}

Result<void> read_path(const Json& object, std::string_view base, Mapping& mapping) {
  if (find_field(object, "path") == nullptr) {
    mapping.path = default_path(mapping, base);
    return {};
  }
  const Result<std::string_view> path = text_field(object, "path");
  if (!path) return path.error();
  mapping.path = normal_path(*path);
  if (is_servable_path(mapping.path)) return {};
  return invalid(
      fmt::format("the path \"{}\" has . or .. or a control character", printable(*path)),
      "write it like models/a.onnx");
}

Result<void> read_file_fields(const Json& object, Mapping& mapping) {
  if (!object.is_object()) return wrong_type("\"headers\"", object, "an object");
  for (const auto& field : object.items()) {
    const Result<std::string_view> value = text_field(object, field.key());
    if (!value) return value.error();
    const bool describes_body =
        iequals(field.key(), "Content-Disposition") || iequals(field.key(), "Content-Encoding") ||
        iequals(field.key(), "Content-Type") || iequals(field.key(), redirect_field);
    if (!(describes_body || is_object_field(field.key())) ||
        percent_encode(field.key()) != field.key())
      return invalid(fmt::format(R"("headers" cannot have "{}")", printable(field.key())),
                     "keep only the fields that describe the file");
    mapping.headers.add(field.key(), *value);
  }
  return {};
}

Result<void> read_fields(const Json& object, std::string_view base, Mapping& mapping) {
  MM_TRY(read_pin(object, mapping));
  MM_TRY(read_size(object, mapping));
  if (const Json* sources = find_field(object, "sources")) {
    MM_TRY(read_sources(*sources, base, mapping));
  }
  MM_TRY(read_path(object, base, mapping));
  const Result<std::string_view> note = text_field(object, "note");
  if (!note) return note.error();
  mapping.note = *note;
  const Result<std::string_view> accept = text_field(object, "accept");
  if (!accept) return accept.error();
  mapping.accept = *accept;
  if (const Json* headers = find_field(object, "headers"))
    MM_TRY(read_file_fields(*headers, mapping));
  if (const Json* reply = find_field(object, "reply")) MM_TRY(read_mapped_reply(*reply, mapping));
  return {};
}

}  // namespace

Result<std::string> expand_base(std::string_view source, std::string_view base) {
  constexpr std::string_view placeholder = "{BASE}";
  if (!source.starts_with(placeholder)) return std::string(source);
  if (base.empty()) {
    return invalid("a source uses {BASE}, but the map has no \"base\"",
                   "write the whole URL, or set \"base\" in a map of the full form");
  }
  source.remove_prefix(placeholder.size());
  // The base has lost any final slash that it was written with.
  return std::string(base).append(source.starts_with('/') ? "" : "/").append(source);
}

Result<Mapping> read_mapping(std::string_view url, const Json& value, std::string_view base) {
  if (is_revision_name(url)) return read_snapshot(url, value, false);
  Result<Url> parsed = Url::parse(url);
  if (!parsed) return parsed.error();
  Mapping mapping{.url = std::move(*parsed)};
  if (value.is_object()) {
    MM_TRY(check_fields(value, file_fields));
    MM_TRY(read_fields(value, base, mapping));
  } else if (value.is_string() || value.is_array()) {
    MM_TRY(read_sources(value, base, mapping));
    mapping.path = default_path(mapping, base);
  } else {
    return wrong_type("its value", value, "the URL of a source, or {} to fetch the URL itself");
  }
  return mapping;
}

Result<Mapping> parse_mapping(std::string_view json, std::string_view base) {
  const Result<Json> object = parse_json(json);
  if (!object) return object.error();
  if (!object->is_object()) return wrong_type("a mapping", *object, "an object with a \"url\"");
  const Result<std::string_view> text = text_field(*object, "url");
  if (!text) return text.error();
  if (is_revision_name(*text)) return read_snapshot(*text, *object, true);
  MM_TRY(check_fields(*object, api_fields));
  if (text->empty()) return invalid("\"url\" is missing", "give the URL that jobs ask for");
  Result<Url> url = Url::parse(*text);
  if (!url) return url.error();
  Mapping mapping{.url = std::move(*url)};
  MM_TRY(read_fields(*object, base, mapping));
  return mapping;
}

Json json_of(const Mapping& mapping) {
  Json object = {{"url", name_of(mapping)}};
  if (!mapping.note.empty()) object["note"] = mapping.note;
  if (mapping.snapshot) {
    if (!mapping.snapshot->commit.empty()) object["commit"] = mapping.snapshot->commit;
    if (!mapping.snapshot->include.empty()) object["include"] = mapping.snapshot->include;
    return object;
  }
  if (mapping.sha256) object["sha256"] = mapping.sha256->hex();
  if (mapping.size) object["size"] = *mapping.size;
  for (const Url& source : mapping.sources) object["sources"].push_back(source.spelling());
  if (!mapping.accept.empty()) object["accept"] = mapping.accept;
  for (const Header& field : mapping.headers) object["headers"][field.name] = field.value;
  if (mapping.reply) object["reply"] = json_of(mapping.reply);
  if (!mapping.path.empty()) object["path"] = mapping.path;
  return object;
}

}  // namespace mm
