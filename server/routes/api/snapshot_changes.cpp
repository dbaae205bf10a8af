#include "server/routes/api/snapshot_changes.h"

#include <map>

#include "common/json.h"
#include "config/hub_path.h"
#include "server/mirror/target.h"
#include "server/policy/credentials.h"
#include "server/routes/hub/document.h"
#include "server/routes/hub/listing.h"

namespace mm::api {
namespace {

struct TreeFile {
  Json id;
  Json size;
  Json sha256;  // Only large files are listed with theirs.

  bool operator==(const TreeFile&) const = default;
};
using Tree = std::map<std::string, TreeFile>;

bool add_tree_page(Tree& tree, std::string_view text) {
  const Result<Json> page = parse_json(text);
  if (!page || !page->is_array()) return false;
  for (const Json& entry : *page) {
    if (!entry.is_object() || entry.value("type", Json()) != "file") continue;
    const Json path = entry.value("path", Json());
    const Json lfs = entry.value("lfs", Json());
    const Json hash = lfs.is_object() ? lfs.value("oid", Json()) : Json();
    if (!path.is_string()) return false;
    tree[path.get<std::string>()] = {
        entry.value("oid", Json()), entry.value("size", Json()),
        hash.is_string() ? hash_json(Sha256::from_hex(hash.get<std::string>())) : Json()};
  }
  return true;
}

Task<std::optional<Tree>> read_tree(const Services& services, const Mapping& snapshot) {
  Tree tree;
  Result<Url> url = HubPath::of(snapshot.url)->at(snapshot.snapshot->commit).tree().url();
  for (int count = 0; count < hub::max_pages && url; ++count) {
    const Request request{.headers = own_credentials(*url, services.settings.upstream)};
    const Target target = target_of(*url, Routing(), services.secrets);
    const Result<hub::Document> page = co_await hub::read_document(services, request, target);
    if (!page) break;
    const bool is_read = co_await services.disk.run(add_tree_page, tree, page->body);
    if (!is_read) break;
    const std::optional<std::string> query = hub::next_page(page->fields);
    if (!query) co_return tree;
    url = url->resolve(*query);
  }
  co_return std::nullopt;
}

Json tree_changes(const Tree& before, const Tree& after) {
  std::map<std::string, Json> changes;
  for (const auto& [path, file] : before) {
    if (!after.contains(path)) changes[path] = {{"change", "removed"}};
  }
  for (const auto& [path, file] : after) {
    const auto old = before.find(path);
    if (old != before.end() && old->second == file) continue;
    changes[path] = {{"change", old == before.end() ? "added" : "changed"},
                     {"size", file.size},
                     {"sha256", file.sha256}};
  }
  Json items = Json::array();
  for (auto& [path, change] : changes) {
    change["path"] = path;
    items.push_back(std::move(change));
  }
  return items;
}

}  // namespace

Task<Json> changed_files(const Services& services, const Mapping& before, const Mapping& after) {
  const std::optional<Tree> old_tree = co_await read_tree(services, before);
  if (!old_tree) co_return Json();
  const std::optional<Tree> new_tree = co_await read_tree(services, after);
  if (!new_tree) co_return Json();
  co_return co_await services.disk.run(tree_changes, *old_tree, *new_tree);
}

}  // namespace mm::api
