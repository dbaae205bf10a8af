#include "server/policy/hub_licence.h"

#include <algorithm>

#include "common/json.h"
#include "common/text.h"

namespace mm {
namespace {

// A card's field is a text or a list of them.
std::vector<std::string> texts_at(const nlohmann::json& object, const char* name) {
  std::vector<std::string> texts;
  const auto found = object.find(name);
  if (found == object.end()) return texts;
  for (const nlohmann::json& item : *found) {
    const std::string_view text = item.is_string() ? trim(item.get_ref<const std::string&>()) : "";
    if (!text.empty()) texts.emplace_back(text);
  }
  return texts;
}

}  // namespace

std::vector<std::string> licences_in_description(std::string_view description) {
  constexpr std::string_view tag_prefix = "license:";
  const Result<nlohmann::json> parsed = parse_strict_json(description);
  if (!parsed || !parsed->is_object()) return {};
  const nlohmann::json card = parsed->value("cardData", nlohmann::json());
  std::vector<std::string> licences = texts_at(card, "license");
  if (licences.empty()) {
    for (const std::string& tag : texts_at(*parsed, "tags")) {
      if (tag.starts_with(tag_prefix) && tag != tag_prefix)
        licences.push_back(tag.substr(tag_prefix.size()));
    }
  }
  if (const std::vector<std::string> names = texts_at(card, "license_name"); !names.empty())
    std::ranges::replace(licences, std::string("other"), names.front());
  std::erase(licences, "unknown");
  return licences;
}

}  // namespace mm
