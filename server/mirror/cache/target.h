#pragma once

#include <optional>
#include <string>

#include "server/policy/routing.h"
#include "server/policy/secrets.h"
#include "server/store/records.h"

namespace mm {

// A file to mirror, however it was requested. The URL, mapping and rule must outlive the Target.
struct Target {
  const Url& url;
  std::string key;
  const Mapping* mapping = nullptr;
  const Rule* rule = nullptr;
  std::optional<Sha256> pin;
  Duration ttl = forever;
  Duration timeout = 3s;    // How long upstream may be silent before a stale copy is served.
  bool has_sources = true;  // If false, only a bucket can supply the file.
  // Jobs with different maps share a store, so an entry that depends on a job's map is kept under a
  // scope named after the pin or the sources. Empty for the URL's own bytes, and for a server's
  // map.
  std::string scope;
  bool is_for_one_job = false;
  bool is_variant = false;         // `scope` also names the request fields that choose the file.
  bool needs_credentials = false;  // What anonymous clients get is known to be of no use.
  bool may_pass = false;           // The caller passes the request on after Errc::needs_client.
  bool must_exist =
      false;  // Upstream must have it under this URL. Equal bytes from elsewhere do not do.
  bool heeds_refusal = false;  // A stale copy does not stand in for a file that upstream refuses.
  bool trusts_ranges = false;  // The client itself sees to it that its ranges are of one version.

  [[nodiscard]] EntryKey entry(const std::string& auth_scope = "") const {
    return {key, auth_scope, scope};
  }
  [[nodiscard]] bool is_frozen() const { return mapping != nullptr; }
};

Target target_of(const Url& url, const Routing& routing, const Secrets& secrets);
Target target_of(const Mapping& mapping, const Secrets& secrets);

// Whether a scope's entries are simply what their sources sent, and so may serve another scope.
bool is_shareable(std::string_view scope);

// "/https/host/path"
std::string path_on_mirror(const Url& url);
// Both take a version's `source`. is_by_hash() is true if the bytes were already in the store.
bool is_by_hash(std::string_view source);
bool is_through_parent(std::string_view source, const Url& url);

// False if the URL itself names its bytes, as a commit does.
bool can_change(const Target& target);

// The hash that the target's bytes must have, if one is known.
std::optional<Sha256> expected_hash(const Target& target, const KeyRecord& known);

// Whether a version may be served for the target, ignoring its age.
bool is_usable(const Target& target, const Version& version, const std::optional<Sha256>& learned);

bool is_fresh(const Entry& entry, Duration ttl, Time now);

}  // namespace mm
