#include "config/import/import.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <set>

#include "common/text_encoding.h"
#include "config/fields.h"
#include "config/import/listing.h"
#include "config/map_text.h"
#include "config/mapping_json.h"

namespace mm {
namespace {

using Json = nlohmann::json;

std::string with_plain_line_ends(std::string text) {
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  // The end-of-file mark of old Windows tools.
  if (text.ends_with('\x1a')) text.pop_back();
  return text;
}

bool is_python(std::string_view file_name, std::string_view text) {
  return file_name.ends_with(".py") || text.starts_with("URL_MAP") ||
         text.find("\nURL_MAP") != std::string_view::npos;
}

Json value_of(const Listing::Item& item, std::string_view base) {
  if (item.sha256) return {{"sha256", item.sha256->hex()}};
  if (item.source.empty()) return Json::object();
  const bool is_under_base = !base.empty() && item.source.starts_with(fmt::format("{}/", base));
  return is_under_base ? "{BASE}" + item.source.substr(base.size()) : item.source;
}

// While the hook is on, the job asks for the sources themselves.
Json rules_for_hook(const Listing& listing, const std::string& base) {
  std::set<std::string> patterns;
  for (const Listing::Item& item : listing.items) {
    const Result<Url> source = Url::parse(item.source);
    if (!source || item.source == item.url) continue;
    const bool is_under_base = !base.empty() && source->str().starts_with(base + "/");
    patterns.insert(is_under_base ? base + "/**"
                                  : fmt::format("{}{}", source->origin(), source->path()));
  }
  Json rules = Json::array();
  for (const std::string& pattern : patterns) {
    if (Pattern::parse(pattern))
      rules.push_back({{"match", pattern}, {"action", "mirror"}, {"note", "For request_hook.py"}});
  }
  return rules;
}

Result<Imported> map_of(const Listing& listing, bool is_hook) {
  Imported imported{{{"version", 1}, {"mappings", Json::object()}}, listing.notes};
  const Result<Url> base_url = Url::parse(listing.base);
  const std::string base(base_url && base_url->query().empty() ? trim(base_url->str(), "/") : "");
  if (!base.empty()) imported.map["base"] = base;

  Json& mappings = imported.map["mappings"];
  std::map<std::string, const Listing::Item*> seen;
  for (const Listing::Item& item : listing.items) {
    const std::string place = fmt::format("line {}", item.line);
    const Result<Mapping> mapping = read_mapping(item.url, value_of(item, base), base);
    if (!mapping) return located(place, mapping.error());
    if (const Listing::Item* earlier = std::exchange(seen[mapping->url.str()], &item)) {
      const std::string repeat =
          fmt::format("{}: the URL of line {} has another value", place, earlier->line);
      const bool differs = value_of(*earlier, base) != value_of(item, base);
      if (differs && !listing.last_wins)
        return Error{Errc::invalid, repeat, "keep only one of them"};
      if (differs) imported.notes.push_back(repeat + "; the last one counts, as in Python");
      mappings.erase(earlier->url);
    }
    mappings[item.url] = value_of(item, base);
  }
  if (Json rules = is_hook ? rules_for_hook(listing, base) : Json(); !rules.empty())
    imported.map["rules"] = std::move(rules);
  return imported;
}

}  // namespace

Result<Imported> import_map(std::string_view file_name, std::string_view content,
                            std::string_view base) {
  const std::string text = with_plain_line_ends(as_utf8(content));
  if (text.find('\0') != std::string::npos) {
    return Error{Errc::invalid, "it holds a NUL byte, so it is not text", "save it as UTF-8"};
  }
  const bool is_hook = is_python(file_name, text);
  if (!is_hook && trim(text).starts_with('{')) {
    return Error{Errc::invalid, "it is JSON, and a JSON map needs no import",
                 "give it to --map as it is"};
  }
  if (!is_hook && trim(text).starts_with('[') && Json::accept(text)) {
    return Error{Errc::invalid, "it is a JSON list, which has no form that could be imported",
                 "turn it into lines of URL HASH or NAME HASH, such as with jq"};
  }
  const Result<Listing> listing =
      is_hook ? read_request_hook(text, base) : read_file_list(text, base);
  if (!listing) return listing.error();
  if (!is_hook && listing->items.empty()) {
    return Error{Errc::invalid, "it lists nothing",
                 "give a file with a URL or a hash on each line"};
  }
  Result<Imported> imported = map_of(*listing, is_hook);
  if (!imported || parse_url_map(map_text(imported->map))) return imported;
  // Sources that differ only in their query would share a path under the base.
  Listing without_base = *listing;
  without_base.base.clear();
  imported = map_of(without_base, is_hook);
  if (imported) MM_TRY(parse_url_map(map_text(imported->map)));
  return imported;
}

}  // namespace mm
