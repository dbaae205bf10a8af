#include "server/fleet/url_record.h"

namespace mm {
namespace {

using layout::Json;

Json json_of(const UrlRecord::Item& item) {
  const Version& version = item.entry.version;
  const ResponseMeta& about = version.description;
  Json json = {{"sha256", version.sha256.hex()},
               {"size", version.size},
               {"kept", item.is_kept},
               {"checked_at", item.entry.checked_at.time_since_epoch().count()},
               {"status", about.status},
               {"etag", about.etag},
               {"last_modified", about.last_modified.time_since_epoch().count()},
               {"headers", about.headers.wire()},
               {"source", about.source},
               {"upstream_etag", about.upstream_etag},
               {"upstream_last_modified", about.upstream_last_modified}};
  if (!item.scope.empty()) json["scope"] = item.scope;
  return json;
}

// Throws if a field is missing or wrong.
UrlRecord::Item item_in(const Json& json, const std::string& key) {
  const auto text = [&](const char* name) { return json.at(name).get<std::string>(); };
  const auto time = [&](const char* name) {
    return Time(Duration(json.at(name).get<std::int64_t>()));
  };
  Headers headers = Headers::parse(text("headers")).end_to_end();
  headers.remove("Content-Length");
  const Version version{.key = key,
                        .sha256 = Sha256::from_hex(text("sha256")).value(),
                        .size = json.at("size").get<std::uint64_t>(),
                        .description = {.status = json.at("status").get<int>(),
                                        .etag = text("etag"),
                                        .last_modified = time("last_modified"),
                                        .headers = headers,
                                        .source = text("source"),
                                        .upstream_etag = text("upstream_etag"),
                                        .upstream_last_modified = text("upstream_last_modified")}};
  return {{version, time("checked_at")}, json.at("kept").get<bool>(), json.value("scope", "")};
}

// For a record that has no item with a scope.
bool take_unscoped(UrlRecord& record, const upload_queue::UploadItem& upload_item) {
  using Item = UrlRecord::Item;
  std::vector<Item>& items = record.items;
  const Item* const present = record.find(upload_item.entry.version.sha256);
  // The node that checked upstream most recently decides the current version.
  const bool leads =
      items.empty() ||
      (upload_item.is_current && upload_item.entry.checked_at > items.front().entry.checked_at);
  const bool is_kept = upload_item.is_kept || (present != nullptr && present->is_kept);
  const bool needs_keeping = is_kept && (present == nullptr || !present->is_kept);
  if (!needs_keeping && (!leads || (present != nullptr && present == items.data()))) return false;

  // A listed version keeps its metadata, since clients have been given that ETag.
  Item item{present != nullptr ? present->entry : upload_item.entry, is_kept};
  if (leads) item.entry.checked_at = upload_item.entry.checked_at;
  const bool goes_first = leads || present == items.data();
  if (present != nullptr) items.erase(items.begin() + (present - items.data()));
  if (goes_first && !items.empty() && !items.front().is_kept) {
    record.replaced = items.front().entry.version.sha256;
    items.erase(items.begin());
  }
  items.insert(goes_first ? items.begin() : items.end(), std::move(item));
  return true;
}

}  // namespace

Result<UrlRecord> UrlRecord::parse(const layout::Document& document) {
  UrlRecord record{.replaced = Sha256::from_hex(document.text("replaced"))};
  try {
    for (const Json& item : document.json.at("versions"))
      record.items.push_back(item_in(item, document.text("url")));
  } catch (const Json::exception&) {
    return document.damaged();
  } catch (const std::bad_optional_access&) {
    return document.damaged();
  }
  return record;
}

std::string UrlRecord::text() const {
  Json document = {{"url", items.front().entry.version.key}};
  for (const Item& item : items) document["versions"].push_back(json_of(item));
  if (replaced) document["replaced"] = replaced->hex();
  return layout::text_of(std::move(document));
}

const UrlRecord::Item* UrlRecord::find(const std::optional<Sha256>& sha256,
                                       const std::string& scope) const {
  auto found = std::ranges::find_if(items, [&](const Item& item) {
    return sha256 ? item.entry.version.sha256 == sha256 : item.scope == scope;
  });
  if (found == items.end() && !sha256) found = std::ranges::find(items, "", &Item::scope);
  return found == items.end() ? nullptr : &*found;
}

bool UrlRecord::take(const upload_queue::UploadItem& upload_item) {
  const auto first_scoped =
      std::ranges::find_if(items, [](const Item& item) { return !item.scope.empty(); });
  std::vector<Item> scoped(first_scoped, items.end());
  items.erase(first_scoped, items.end());

  bool has_learned =
      (upload_item.is_current || upload_item.scopes.empty()) && take_unscoped(*this, upload_item);
  for (const std::string& scope : upload_item.scopes) {
    const auto is_same = [&](const Item& item) {
      return item.scope == scope && item.entry.version.sha256 == upload_item.entry.version.sha256;
    };
    if (std::ranges::any_of(scoped, is_same)) continue;
    scoped.push_back({upload_item.entry, true, scope});
    has_learned = true;
  }
  items.insert(items.end(), scoped.begin(), scoped.end());
  return has_learned;
}

Result<UrlRecord> read_url_record(Bucket& bucket, const std::string& key) {
  const Result<std::optional<layout::Document>> document =
      layout::read(bucket, layout::record(key));
  if (!document) return document.error();
  if (!*document) return UrlRecord();
  if ((*document)->text("url") != key) return (*document)->damaged();
  return UrlRecord::parse(**document);
}

Result<void> add_to_url_record(Bucket& bucket, const upload_queue::UploadItem& upload_item) {
  const std::string name = layout::record(upload_item.entry.version.key);
  for (int race = 0; race < layout::max_races; ++race) {
    const Result<std::optional<layout::Document>> document = layout::read(bucket, name);
    if (!document) return document.error();
    Result<UrlRecord> record = *document ? UrlRecord::parse(**document) : UrlRecord();
    if (!record) return record.error();
    if (!record->take(upload_item)) return {};
    const Result<bool> is_written =
        bucket.put_if(name, record->text(), *document ? (*document)->etag : "");
    if (!is_written) return is_written.error();
    if (*is_written) return {};
  }
  return layout::contended(name);
}

}  // namespace mm
