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

// `is_news` has the record written again for a version that has gone already.
void queue(Database& database, const Version& version, bool is_news, Time now);
// What is stored, when the folder joins: each key's entry, and the history of mapped ones.
void queue_all(Database& database, Time now);

// The next few, longest waiting first.
std::vector<QueuedUpload> due(Database& database, Time now);
std::uint64_t waiting(Database& database);

struct UploadItem {
  Entry entry;
  bool is_current = false;
  bool is_kept = false;
  std::vector<std::string> scopes;  // Those of jobs' own maps in which it is the entry.
};

// These pass over a queued upload that has been finished, or queued again, since it was found due.
std::optional<UploadItem> upload_item_of(Database& database, const QueuedUpload& queued);
void finish(Database& database, const QueuedUpload& queued);
void postpone(Database& database, const QueuedUpload& queued, Time until);
void drop(Database& database, const QueuedUpload& queued);

// In case the clock has been set back.
void hurry(Database& database, Time now);

// For a version that was found there. `is_recorded` is false if its record has more to learn.
void note_arrived(Database& database, std::int64_t version_id, bool is_recorded);
bool has_arrived(Database& database, std::int64_t version_id);
struct Arrival {
  std::string key;
  Sha256 sha256;
  std::uint64_t size = 0;
};
std::vector<Arrival> arrivals(Database& database);
// The bucket has turned out to lack these bytes, so any copy here is the last again.
// Whether it was thought to have them.
bool doubt(Database& database, const Sha256& sha256, Time now);

// The multipart upload that has been begun for a blob; empty for none.
std::string upload_of(Database& database, const Sha256& sha256);
void set_upload(Database& database, const Sha256& sha256, const std::string& id);

}  // namespace mm::upload_queue
