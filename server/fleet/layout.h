#pragma once

#include <nlohmann/json.hpp>

#include "common/sha256.h"
#include "server/bucket/bucket.h"

// The names of the objects in a fleet's bucket; docs/bucket.md says what each holds.
namespace mm::layout {

using Json = nlohmann::json;

inline const std::string manifest = "fleet.json";
inline const std::string collection = "gc.json";
inline const std::string blobs = "blobs/sha256/";
inline const std::string records = "urls/";
inline const std::string claims = "claims/";
inline const std::string ledger_snapshot = "ledger/snapshot.json";
// Read-only nodes need nothing under private/, and can decrypt nothing there.
inline const std::string secret = "private/secret.json";
inline const std::string cas = "private/ca/";

std::string blob(const Sha256& sha256);
std::optional<Sha256> hash_of_blob(const std::string& name);
std::string record(std::string_view key);
std::string claim(std::string_view key);
std::string ledger_entry(std::uint64_t position);
std::string ca(std::string_view id);
std::string trial();

// Every object but a blob is a document: a JSON object that gives the version of its format.
std::string text_of(Json document, int version = 1);
// The format version of the documents under private/ whose secrets are encrypted.
constexpr int sealed_version = 2;

struct Document {
  std::string name;
  Json json;
  std::string etag;
  Duration age{};

  // Empty if the field is missing or is not a string.
  [[nodiscard]] std::string text(const char* field) const;
  [[nodiscard]] Error damaged() const;
};
Result<std::optional<Document>> read(Bucket& bucket, const std::string& name,
                                     int latest_version = 1);
// Returns the stored document, first creating it from `proposal` if there is none.
Result<Document> read_or_create(Bucket& bucket, const std::string& name, const Json& proposal);

// contended() is the error for a compare-and-swap that has lost `max_races` times.
constexpr int max_races = 50;
Error contended(const std::string& name);

}  // namespace mm::layout
