#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/clock.h"
#include "common/headers.h"
#include "common/sha256.h"

namespace mm {

// The key that stands for a blob itself, whatever URLs have it.
inline std::string blob_key(const Sha256& sha256) { return "sha256:" + sha256.hex(); }

// Who may read a version. The numbers are stored.
enum class Visibility : std::uint8_t {
  everyone = 0,
  link_holders = 1,  // Its URL has a secret in it, so it is not offered by hash.
  accepted = 2,      // Only those whose own credentials upstream has accepted.
};

// The response metadata of a version, known from its first byte on.
struct ResponseMeta {
  int status = 200;
  std::string etag;  // The ETag that we send to clients.
  Time last_modified;
  Headers headers;
  std::string source;
  std::string upstream_etag;
  std::string upstream_last_modified;
};

// Bytes that a key has had.
struct Version {
  std::int64_t id = 0;
  std::string key;
  Sha256 sha256;
  std::uint64_t size = 0;
  Visibility visibility = Visibility::everyone;
  ResponseMeta description;
  Time fetched_at;
};

struct EntryKey {
  std::string key;         // The normal URL, with its secrets redacted.
  std::string auth_scope;  // A keyed hash of credentials; empty for public entries.
  std::string scope;       // Empty unless one job's map decides the bytes; see Target::scope.

  // Tells apart the entries of one key.
  [[nodiscard]] std::string partition() const { return auth_scope + scope; }
  bool operator==(const EntryKey&) const = default;
};

// The version that an auth scope gets for a key.
struct Entry {
  Version version;
  Time checked_at;                  // When upstream last confirmed it.
  bool is_in_set = false;           // The file has companions, or is a companion.
  bool has_other_versions = false;  // The key has had other bytes, which a client may hold.

  // The `checked_at` of an entry whose URL a client has written to since.
  static constexpr Time overwritten{Duration(1)};
  [[nodiscard]] bool is_overwritten() const { return checked_at == overwritten; }
};

// All that the catalog has on an EntryKey.
struct KeyRecord {
  std::optional<Entry> entry;
  std::optional<Sha256> learned;
  std::optional<Time> latest_date;  // The last Last-Modified that any version of the key has had.
};

// What storing a version does to its key's learned hash.
enum class HashPolicy : std::uint8_t { none, if_first, replace };

struct NewVersion {
  std::string auth_scope;
  Version version;
  HashPolicy hash_policy = HashPolicy::none;
  std::optional<Time> checked_at;  // Unset means now.
  std::string scope;
};

struct AccessRecord {
  std::int64_t version_id = 0;
  std::uint64_t hits = 0;
  Time at;
};

// One page of a list.
struct PageRequest {
  std::string key;    // Only items of this key, unless empty.
  std::string after;  // The last page's cursor.
  std::size_t limit = 100;
};

}  // namespace mm
