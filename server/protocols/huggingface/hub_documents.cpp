// The Hub's JSON: the description of a revision, and the pages of its tree.
#include <fmt/format.h>

#include <algorithm>

#include "common/json.h"
#include "common/query.h"
#include "common/text.h"
#include "server/protocols/huggingface/hub.h"

namespace mm::huggingface {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_path_length = 2048;
constexpr std::string_view json_type = "application/json; charset=utf-8";

Error unusable(std::string_view what) {
  return {Errc::protocol, "the Hub's answer is not " + std::string(what),
          "check --hf-upstream, or try again later"};
}

std::string text_in(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

std::optional<std::uint64_t> size_in(const Json& object) {
  const auto found = object.find("size");
  if (found == object.end() || !found->is_number_unsigned()) return std::nullopt;
  return found->get<std::uint64_t>();
}

// A client that finds a Xet hash in a listing fetches that file by Xet, which costs more than a
// plain download. So only the files that are too large for that keep their hash.
void remove_xet(Json& value) {
  if (value.contains("xetHash") && size_in(value) <= largest_without_xet) value.erase("xetHash");
  if (!value.is_structured()) return;
  for (Json& member : value) remove_xet(member);
}

Result<void> remove_xet(std::string& text) {
  if (!trim(text).starts_with('{') && !trim(text).starts_with('[')) return unusable("JSON");
  if (text.find("xetHash") == npos) return {};
  Result<Json> parsed = parse_strict_json(text);
  if (!parsed) return unusable("JSON");
  remove_xet(*parsed);
  text = dump_json(*parsed);
  return {};
}

// The query, with its "?", that asks for the next page.
std::optional<std::string> next_query(const Headers& fields) {
  for (const Header& field : fields) {
    if (!iequals(field.name, "Link")) continue;
    // Not split at commas, which a cursor may hold.
    for (const std::string_view link : split(field.value, '<')) {
      const auto [target, parameters] = cut(link, '>');
      if (parameters.find("next") != npos) return "?" + std::string(cut(target, '?').second);
    }
  }
  return std::nullopt;
}

Error no_such_entry(const Resource& resource) {
  return {.code = Errc::upstream_refused,
          .cause = fmt::format("the listing of {} has no {}", resource.name(),
                               printable(resource.path())),
          .remedy = "check the URL",
          .upstream_status = 404,
          .headers = {{"X-Error-Code", "EntryNotFound"}, {"X-Repo-Commit", resource.revision}}};
}

// Whether the stored entries have all that these parameters ask for.
bool asks_for_plain_entries(std::string_view query) {
  return std::ranges::all_of(split(query, '&'), [](std::string_view parameter) {
    return iequals(parameter, "expand=false") || parameter.starts_with("recursive=") ||
           parameter.starts_with("paths=");
  });
}

std::vector<std::string_view> entries_under(const FileListing& listing, const std::string& folder,
                                            bool is_recursive) {
  const std::string prefix = folder.empty() ? "" : folder + "/";
  std::vector<std::string_view> found;
  auto at = listing.lower_bound(prefix);
  while (at != listing.end() && at->first.starts_with(prefix)) {
    const std::size_t slash = at->first.find('/', prefix.size());
    if (is_recursive || slash == npos) {
      found.emplace_back((at++)->second.text);
    } else {
      // '0' follows '/', so this steps over all that is in the subfolder.
      at = listing.lower_bound(at->first.substr(0, slash) + '0');
    }
  }
  return found;
}

}  // namespace

Result<std::string> Hub::commit_in(std::string_view description) const {
  const Result<Json> parsed = parse_strict_json(description);
  std::string commit = parsed ? text_in(*parsed, "sha") : "";
  if (!is_commit(commit)) return unusable("the description of a revision");
  return commit;
}

// A stranger gets a gated repository's listing with asterisks for its hashes.
bool Hub::is_masked(std::string_view document) const {
  return document.find('"' + std::string(64, '*') + '"') != npos;
}

Result<std::string> Hub::with_commits(std::string_view refs,
                                      const std::map<std::string, std::string>& commits) const {
  Result<Json> parsed = parse_strict_json(refs);
  if (!parsed || !parsed->is_object()) return unusable("a list of refs");
  Json& lists = *parsed;
  std::map<std::string, std::string> unlisted = commits;
  for (const char* kind : {"branches", "tags", "converts"}) {
    if (!lists[kind].is_array()) lists[kind] = Json::array();
    for (Json& ref : lists[kind]) {
      if (const auto pin = unlisted.extract(text_in(ref, "name")))
        ref["targetCommit"] = pin.mapped();
    }
  }
  for (const auto& [name, commit] : unlisted) {
    if (name.starts_with("refs/")) continue;
    lists["branches"].push_back(
        {{"name", name}, {"ref", "refs/heads/" + name}, {"targetCommit", commit}});
  }
  return dump_json(lists);
}

// Clients before 1.0 take the last segment of their endpoint for the type of a repository whose URL
// names none.
bool Hub::needs_adapting(const Url& url, const Headers& request) const {
  return request.get("User-Agent").find("hf_hub/0.") != npos &&
         (url.path() == "/api/repos/create" || moved_by(url));
}

std::string Hub::adapted(std::string body) const {
  Result<Json> parsed = parse_strict_json(body);
  if (!parsed) return body;
  for (const char* name : {"url", "commitUrl"}) {
    const Result<Url> url = Url::parse(text_in(*parsed, name));
    if (!url) continue;
    const std::string_view first = cut(url->path().substr(1), '/').first;
    if (first != "datasets" && first != "spaces")
      (*parsed)[name] = fmt::format("{}/models{}", url->origin(), url->path());
  }
  return dump_json(*parsed);
}

Result<void> Hub::add_page(FileListing& listing, std::string_view page) const {
  Result<Json> parsed = parse_strict_json(page);
  if (!parsed || !parsed->is_array()) return unusable("a list of files");
  for (Json& entry : *parsed) {
    const std::string xet_hash = text_in(entry, "xetHash");
    remove_xet(entry);
    const std::string path = text_in(entry, "path");
    if (path.empty() || path.size() > max_path_length || ("/" + path + "/").find("/../") != npos)
      return unusable("a list of files within the repository");
    listing[path] = {.is_file = text_in(entry, "type") == "file",
                     .id = text_in(entry, "oid"),
                     .size = size_in(entry),
                     .sha256 = Sha256::from_hex(text_in(entry.value("lfs", Json()), "oid")),
                     .text = dump_json(entry),
                     .transfer_id = xet_hash};
  }
  return {};
}

std::optional<Resource> Hub::next_page(const Resource& page, const Headers& fields) const {
  const std::optional<std::string> query = next_query(fields);
  if (!query) return std::nullopt;
  const Result<Url> url = page.url().resolve(*query);
  // An unusable link must not look like the last page. Repeat this page until the page limit is
  // hit.
  return url ? parse(*url).value_or(page) : page;
}

Result<Document> Hub::rewrite(const Resource& resource, Document document,
                              std::string_view endpoint) const {
  const Result<void> is_json = remove_xet(document.body);
  if (resource.kind == Resource::Kind::call) {
    // A renamed repository redirects to a path under the Hub's root, so prefix our endpoint.
    if (const std::string location(document.fields.get("Location")); location.starts_with('/'))
      document.fields.set("Location", std::string(endpoint) + location);
    return document;
  }
  if (!is_json) return is_json.error();

  Document reply{.status = 200, .body = std::move(document.body)};
  Headers& fields = reply.fields;
  fields.add("Content-Type", json_type);
  if (document.fields.has("X-Repo-Commit"))
    fields.add("X-Repo-Commit", document.fields.get("X-Repo-Commit"));
  // The client follows this link with its token, and takes the lack of one for the last page.
  if (const std::optional<std::string> query = next_query(document.fields)) {
    fields.add("Link",
               fmt::format("<{}{}{}>; rel=\"next\"", endpoint, resource.url().path(), *query));
  }
  return reply;
}

Result<std::optional<Document>> Hub::reply_from(const FileListing& listing,
                                                const Resource& resource,
                                                std::string_view body) const {
  const std::string_view operation = operation_of(resource);
  const std::string_view query = cut(resource.part, '?').second;
  const std::string path = resource.path();
  std::vector<std::string_view> entries;
  if (operation == "tree") {
    entries = entries_under(listing, path, query_value(query, "recursive") == "true");
    // Git has no empty folders.
    if (entries.empty() && !path.empty()) return no_such_entry(resource);
    if (!asks_for_plain_entries(query)) return std::nullopt;
  } else if (operation == "paths-info" && asks_for_plain_entries(body)) {
    for (const std::string& wanted : query_values(body, "paths")) {
      if (const auto at = listing.find(wanted); at != listing.end())
        entries.emplace_back(at->second.text);
    }
  } else if (operation == "resolve" && !listing.contains(path)) {
    return no_such_entry(resource);
  } else {
    return std::nullopt;
  }
  return std::optional(Document{
      .status = 200,
      .fields = {{"Content-Type", std::string(json_type)}, {"X-Repo-Commit", resource.revision}},
      .body = fmt::format("[{}]", fmt::join(entries, ","))});
}

}  // namespace mm::huggingface
