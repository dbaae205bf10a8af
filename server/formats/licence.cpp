#include "server/formats/licence.h"

#include <fmt/format.h>

#include "common/text.h"

namespace mm::formats {
namespace {

// Anything longer is the licence's text, and not its name.
constexpr std::size_t longest_licence_name = 120;

std::string as_licence_name(std::string_view text) {
  text = trim(text);
  const bool is_name = text.size() <= longest_licence_name && text.find('\n') == npos;
  return is_name && !iequals(text, "unknown") ? std::string(text) : "";
}

std::string licence_at(const Json& metadata, std::string_view wanted) {
  for (const auto& [key, value] : metadata.items()) {
    if (iequals(key, wanted) && value.is_string())
      return as_licence_name(value.get_ref<const std::string&>());
  }
  return "";
}

}  // namespace

std::string licence_in_metadata(const Json& metadata) {
  if (!metadata.is_object()) return "";
  for (const std::string_view key :
       {"general.license", "modelspec.license", "model_license", "license", "licence"}) {
    std::string licence = licence_at(metadata, key);
    const std::string name = licence_at(metadata, fmt::format("{}.name", key));
    if (!name.empty() && (licence.empty() || licence == "other")) licence = name;
    if (!licence.empty()) return licence;
  }
  return "";
}

std::string licence_in_package(std::string_view fields) {
  std::string stated;
  std::vector<std::string_view> classified;
  while (!fields.empty()) {
    const auto [line, rest] = cut(fields, '\n');
    fields = rest;
    if (line.empty() || line == "\r") break;
    const auto [name, value] = cut(line, ':');
    if (iequals(name, "License-Expression")) return as_licence_name(value);
    const bool goes_on = rest.starts_with(' ') || rest.starts_with('\t');
    if (iequals(name, "License") && !goes_on) stated = as_licence_name(value);
    if (iequals(name, "Classifier") && trim(value).starts_with("License ::"))
      classified.push_back(trim(value.substr(value.rfind(':') + 1)));
  }
  return stated.empty() ? as_licence_name(fmt::format("{}", fmt::join(classified, ", "))) : stated;
}

}  // namespace mm::formats
