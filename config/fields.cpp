#include "config/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <numeric>

#include "common/json.h"
#include "common/text.h"
#include "common/units.h"
#include "common/url.h"

namespace mm {
namespace {

// Levenshtein distance, one row at a time.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at <= b.size(); ++at) {
      const std::size_t replaced = diagonal + (lower(c) == b[at - 1] ? 0 : 1);
      diagonal = row[at];
      row[at] = std::min({replaced, row[at] + 1, row[at - 1] + 1});
    }
  }
  return row.back();
}

std::string suggestion(std::string_view name, Names known) {
  const auto distance = [&](std::string_view candidate) {
    return edit_distance(name.substr(0, 64), candidate);
  };
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  if (distance(nearest) <= std::min<std::size_t>(nearest.size() / 2, 3)) {
    return fmt::format("did you mean \"{}\"?", nearest);
  }
  return fmt::format("use one of: {}", fmt::join(known, ", "));
}

}  // namespace

Error located(std::string_view place, Error error) {
  error.cause = fmt::format("{}: {}", place, error.cause);
  return error;
}

Error unknown_name(std::string_view kind, std::string_view name, Names known) {
  return {.code = Errc::invalid,
          .cause = fmt::format("unknown {} {}", kind, quoted_url(name)),
          .remedy = suggestion(name, known)};
}

Error wrong_type(std::string_view field, const nlohmann::json& value, std::string_view wanted) {
  return {.code = Errc::invalid,
          .cause = fmt::format("{} cannot be a JSON {}", field, value.type_name()),
          .remedy = fmt::format("make it {}", wanted)};
}

Result<std::string> read_text_file(const std::filesystem::path& file, std::uint64_t max_size) {
  // A pipe has no size to ask for, so the limit is checked while reading.
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::string chunk(64 * kib, '\0');
  while (stream && text.size() <= max_size) {
    stream.read(chunk.data(), std::ssize(chunk));
    text.append(chunk, 0, stream.gcount());
  }
  if (text.size() > max_size) {
    return Error{
        .code = Errc::too_large,
        .cause = fmt::format("{} is over the limit of {}", file.string(), format_size(max_size)),
        .remedy = "check that it is the file you meant"};
  }
  if (stream.eof()) return text;
  const std::error_code reason(errno, std::generic_category());
  return Error{
      .code = reason == std::errc::no_such_file_or_directory ? Errc::not_found : Errc::disk,
      .cause = fmt::format("cannot read {}: {}", file.string(), reason.message()),
      .remedy = "check its path and permissions"};
}

Result<void> check_fields(const nlohmann::json& object, Names known) {
  for (const auto& member : object.get_ref<const nlohmann::json::object_t&>()) {
    if (std::ranges::find(known, member.first) == known.end()) {
      return unknown_name("field", member.first, known);
    }
  }
  return {};
}

std::string scalar_text(const nlohmann::json& value) {
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  if (value.is_number_unsigned()) return std::to_string(value.get<std::uint64_t>());
  return value.is_number_float() ? fmt::to_string(value.get<double>()) : dump_json(value);
}

const nlohmann::json* find_field(const nlohmann::json& object, std::string_view name) {
  const auto member = object.find(name);
  return member == object.end() || member->is_null() ? nullptr : &*member;
}

Result<std::string_view> text_field(const nlohmann::json& object, std::string_view name) {
  const nlohmann::json* value = find_field(object, name);
  if (value == nullptr) return std::string_view();
  if (!value->is_string()) return wrong_type(fmt::format("\"{}\"", name), *value, "a string");
  return trim(value->get_ref<const std::string&>());
}

Result<std::vector<std::string_view>> list_field(const nlohmann::json& object,
                                                 std::string_view name) {
  const nlohmann::json* value = find_field(object, name);
  if (value == nullptr) return std::vector<std::string_view>();
  return as_list(*value, name);
}

Result<std::vector<std::string_view>> as_list(const nlohmann::json& value, std::string_view name) {
  if (value.is_object()) return wrong_type(fmt::format("\"{}\"", name), value, "a list of strings");
  std::vector<std::string_view> items;
  // nlohmann iterates over a lone value as over a list of one.
  for (const nlohmann::json& item : value) {
    if (!item.is_string()) {
      return wrong_type(fmt::format("an item of \"{}\"", name), item, "a string");
    }
    items.push_back(trim(item.get_ref<const std::string&>()));
  }
  return items;
}

}  // namespace mm
