#include "common/headers.h"

#include <algorithm>
#include <array>

#include "common/text.h"

namespace mm {
namespace {

bool is_control(char c) { return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == 0x7f; }

bool is_token(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return c > ' ' && c < 0x7f && c != ':'; });
}

auto named(std::string_view name) {
  return [name](const Header& field) {
    return field.name.size() == name.size() && iequals(field.name, name);
  };
}

}  // namespace

Headers::Headers(std::initializer_list<Header> fields) {
  for (const Header& field : fields) add(field.name, field.value);
}

Headers Headers::parse(std::string_view lines) {
  Headers headers;
  for (const std::string_view line : split(lines, '\n')) {
    const auto [name, value] = cut(line, ':');
    headers.add(name, trim(value));
  }
  return headers;
}

void Headers::add(std::string_view name, std::string_view value) {
  if (!is_token(name)) return;
  fields_.push_back({std::string(name), std::string(value)});
  std::ranges::replace_if(fields_.back().value, is_control, ' ');
}

void Headers::add(const Headers& others) {
  fields_.insert(fields_.end(), others.begin(), others.end());
}

void Headers::set(std::string_view name, std::string_view value) {
  remove(name);
  add(name, value);
}

void Headers::remove(std::string_view name) { std::erase_if(fields_, named(name)); }

std::string_view Headers::get(std::string_view name) const {
  const auto found = std::ranges::find_if(fields_, named(name));
  return found == fields_.end() ? std::string_view() : found->value;
}

std::size_t Headers::count(std::string_view name) const {
  return std::ranges::count_if(fields_, named(name));
}

std::vector<std::string_view> Headers::list(std::string_view name) const {
  std::vector<std::string_view> members;
  for (const Header& field : fields_) {
    if (named(name)(field)) std::ranges::copy(split(field.value, ','), std::back_inserter(members));
  }
  return members;
}

bool Headers::lists(std::string_view name, std::string_view member) const {
  return std::ranges::any_of(list(name), [&](auto each) { return iequals(each, member); });
}

Headers Headers::end_to_end() const {
  static constexpr std::array hop_by_hop = {"Connection",
                                            "Keep-Alive",
                                            "Proxy-Authenticate",
                                            "Proxy-Authorization",
                                            "Proxy-Connection",
                                            "TE",
                                            "Trailer",
                                            "Transfer-Encoding",
                                            "Upgrade"};
  Headers rest = *this;
  for (const std::string_view name : list("Connection")) rest.remove(name);
  for (const std::string_view name : hop_by_hop) rest.remove(name);
  return rest;
}

std::string Headers::wire() const {
  std::string lines;
  for (const Header& field : fields_) {
    lines.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  return lines;
}

std::string_view range_in(const Headers& request) {
  const std::string_view azure = request.get("x-ms-range");
  return azure.empty() ? request.get("Range") : azure;
}

}  // namespace mm
