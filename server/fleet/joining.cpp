#include "server/fleet/joining.h"

#include <fmt/format.h>

#include "common/crypto.h"
#include "common/on_exit.h"
#include "server/fleet/layout.h"
#include "server/mirror/map/mapping_record.h"
#include "server/store/added_mappings.h"
#include "server/store/membership.h"

namespace mm {
namespace {

Result<void> check_conditional_writes(Bucket& bucket) {
  const std::string name = layout::trial();
  const auto expect = [&](bool succeeds, std::string_view body,
                          const std::string& etag) -> Result<void> {
    const Result<bool> is_written = bucket.put_if(name, body, etag);
    if (!is_written && is_written.error().upstream_status != 501) return is_written.error();
    if (is_written && *is_written == succeeds) return {};
    return Error{Errc::bucket,
                 fmt::format("the store of {} does not honour conditional writes ({}), so nodes "
                             "could disagree on a hash",
                             bucket.name(), etag.empty() ? "If-None-Match" : "If-Match"),
                 "upgrade the store, or use one that does", 501};
  };
  MM_TRY(expect(true, "first", ""));
  const OnExit gc([&] { std::ignore = bucket.remove(name); });
  MM_TRY(expect(false, "second", ""));
  const Result<std::optional<Object>> first = bucket.head(name);
  if (!first) return first.error();
  const std::string etag = first->value_or(Object()).etag;
  Result<void> replaced = expect(true, "third", etag);
  if (!replaced && replaced.error().upstream_status == 501) {
    bucket.use_bare_etags();
    replaced = expect(true, "third", etag);
  }
  MM_TRY(replaced);
  return expect(false, "fourth", etag);
}

Result<std::string> agreed_text(Bucket& bucket, const std::string& name, const char* field,
                                const std::string& proposal) {
  const Result<layout::Document> document =
      layout::read_or_create(bucket, name, {{field, proposal}});
  if (!document) return document.error();
  if (document->text(field).empty()) return document->damaged();
  return document->text(field);
}

}  // namespace

NodeKeys node_keys_of(const Store& store, Role role, std::string admin_token, std::string secret) {
  const Result<std::string> kept = read_text(store.folder().fleet_key());
  return {role, std::move(admin_token), std::move(secret), kept ? std::string(trim(*kept)) : ""};
}

Result<void> keep_fleet_key(Store& store, const NodeKeys& node_keys, const std::string& key) {
  if (node_keys.role != Role::server || key.empty() || key == node_keys.fleet_key) return {};
  return replace_file(store.disk(), store.folder().fleet_key(), key + "\n", Readers::owner);
}

Result<JoinResult> join_fleet(Bucket& bucket, const NodeKeys& node_keys) {
  // First, so that nothing is written to a bucket of a newer format.
  const Result<std::optional<layout::Document>> manifest = layout::read(bucket, layout::manifest);
  if (!manifest) return manifest.error();
  if (bucket.is_read_only())
    return JoinResult{*manifest ? (*manifest)->text("id") : "", node_keys.secret};

  MM_TRY(check_conditional_writes(bucket));
  const Result<FleetKeys> keys = obtain_keys(bucket, node_keys);
  const Result<std::string> fleet =
      keys ? agreed_text(bucket, layout::manifest, "id", random_hex(16)) : keys.error();
  if (!fleet) return fleet.error();
  if (keys->secret.empty()) return JoinResult{*fleet, node_keys.secret};
  return JoinResult{*fleet, keys->secret, true, keys->fleet_key};
}

// The secret file is written last, so an interrupted call can be repeated.
Result<void> change_secret(Store& store, const MappingTable& map_file, const std::string& from,
                           const std::string& to) {
  const Secrets old_secrets(from);
  const Secrets new_secrets(to);
  MM_TRY(store.catalog().write(Durability::full, [&](Database& database) {
    const auto rename = [&](std::string_view url) {
      if (has_secret_query(url))
        membership::rename_key(database, old_secrets.redact(url), new_secrets.redact(url));
    };
    for (const auto& [url, mapping] : map_file.items()) rename(url);
    for (const std::string& record : added_mappings::all(database)) {
      const Result<Mapping> mapping = read_record(record, old_secrets);
      if (!mapping || !has_secrets(*mapping)) continue;
      rename(mapping->url.str());
      added_mappings::put(database, new_secrets.redact(mapping->url.str()),
                          record_of(*mapping, new_secrets), wall_time());
    }
  }));
  return replace_file(store.disk(), store.folder().secret(), to + "\n", Readers::owner);
}

}  // namespace mm
