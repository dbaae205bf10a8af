#pragma once

#include "common/sqlite.h"
#include "server/store/records.h"

// Which public versions the bucket has, and which are waiting to go there. Nothing is listed
// unless the data folder has joined a fleet.
namespace mm::upload_queue {

struct QueuedUpload {
  std::int64_t version_id = 0;
  Sha256 sha256;
  Time due_at;
};

// With `is_news`, an already uploaded version is queued too, so that its record is rewritten.
void queue(Database& database, const Version& version, bool is_news, Time now);
// For when the folder joins a fleet: queues each key's entry, and mapped keys' old versions.
void queue_all(Database& database, Time now);

// The next few, longest waiting first.
std::vector<QueuedUpload> due(Database& database, Time now);
std::uint64_t waiting(Database& database);
std::optional<QueuedUpload> find(Database& database, std::int64_t version_id);
// The ids of the versions that the bucket must have before a mapping is acknowledged.
std::vector<std::int64_t> current_of_key(Database& database, const std::string& key);
std::vector<std::int64_t> current_of_commit(Database& database, const std::string& commit);

struct UploadItem {
  Entry entry;
  bool is_current = false;
  bool is_kept = false;
  std::vector<std::string> scopes;  // The job scopes in which this version is the entry.
};

// These four ignore an upload that has been finished, or queued again, since due() returned it.
std::optional<UploadItem> upload_item_of(Database& database, const QueuedUpload& queued);
void finish(Database& database, const QueuedUpload& queued);
void postpone(Database& database, const QueuedUpload& queued, Time until);
void drop(Database& database, const QueuedUpload& queued);

// Makes postponed uploads due now, in case the clock has been set back.
void make_all_due(Database& database, Time now);

// Notes a version found in the bucket. `is_recorded` is false if its record needs updating.
void mark_uploaded(Database& database, std::int64_t version_id, bool is_recorded);
bool has_arrived(Database& database, std::int64_t version_id);
struct Uploaded {
  std::string key;
  Sha256 sha256;
  std::uint64_t size = 0;
};
std::vector<Uploaded> arrivals(Database& database);
// Call when the bucket turns out to lack this blob, so that a local copy may be the last again.
// True if the blob was marked as uploaded.
bool mark_not_uploaded(Database& database, const Sha256& sha256, Time now);

// The multipart upload that has been begun for a blob; empty for none.
std::string upload_of(Database& database, const Sha256& sha256);
void set_upload(Database& database, const Sha256& sha256, const std::string& id);

}  // namespace mm::upload_queue
