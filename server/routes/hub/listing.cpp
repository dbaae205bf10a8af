#include "server/routes/hub/listing.h"

#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "config/hub_path.h"
#include "server/policy/hub_site.h"

namespace mm::hub {
namespace {

using Json = nlohmann::json;

Error unusable(std::string_view what) {
  return {Errc::protocol, "the Hub's answer is not " + std::string(what),
          "check --hf-upstream, or try again later"};
}

std::string text_in(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

void remove_xet(Json& value, std::vector<std::string>& bypassing) {
  if (value.contains("xetHash")) {
    const Json size = value.value("size", Json());
    if (size.is_number_unsigned() && size > largest_without_xet) {
      bypassing.push_back(text_in(value, "path") + text_in(value, "rfilename"));
      return;
    }
    value.erase("xetHash");
  }
  if (!value.is_structured()) return;
  for (Json& member : value) remove_xet(member, bypassing);
}

}  // namespace

Result<std::string> commit_in(std::string_view description) {
  const Result<Json> parsed = parse_json(description);
  std::string commit = parsed ? text_in(*parsed, "sha") : "";
  if (!is_commit(commit)) return unusable("the description of a revision");
  return commit;
}

Result<std::vector<std::string>> files_in(std::string_view tree) {
  const Result<Json> parsed = parse_json(tree);
  if (!parsed || !parsed->is_array()) return unusable("a list of files");
  std::vector<std::string> files;
  for (const Json& entry : *parsed) {
    if (text_in(entry, "type") != "file") continue;
    const std::string& path = files.emplace_back(text_in(entry, "path"));
    if (path.empty() || path.size() > 2048 || ("/" + path + "/").find("/../") != path.npos) {
      return unusable("a list of files within the repository");
    }
  }
  return files;
}

Result<WithoutXet> without_xet(std::string_view listing) {
  if (!trim(listing).starts_with('{') && !trim(listing).starts_with('[')) return unusable("JSON");
  if (listing.find("xetHash") == std::string_view::npos) return WithoutXet{std::string(listing)};
  Result<Json> parsed = parse_json(listing);
  if (!parsed) return unusable("JSON");
  WithoutXet result;
  remove_xet(*parsed, result.bypassing);
  result.json = dump_json(*parsed);
  return result;
}

std::optional<std::string> next_page(const Headers& fields) {
  for (const Header& field : fields) {
    if (!iequals(field.name, "Link")) continue;
    // Not split at commas, which a cursor may hold.
    for (const std::string_view link : split(field.value, '<')) {
      const auto [target, parameters] = cut(link, '>');
      if (parameters.find("next") != std::string_view::npos) {
        return "?" + std::string(cut(target, '?').second);
      }
    }
  }
  return std::nullopt;
}

}  // namespace mm::hub
