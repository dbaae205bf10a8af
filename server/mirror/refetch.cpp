#include "server/mirror/refetch.h"

#include "server/mirror/reply.h"

namespace mm {

bool has_met_damage(const Visit& visit, const Ready& ready) {
  return ready.file && ready.file->is_damaged() && visit.client.status() != 0 &&
         !visit.client.finished();
}

Task<Result<void>> finish_from_new_copy(Stock& stock, Visit& visit, const Target& target,
                                        const Ready& damaged, const Headers& credentials,
                                        const std::string& audience) {
  const Version& version = damaged.entry.version;
  const Result<Entry> fetched = co_await stock.ensure_for(target, credentials);
  if (!fetched) {
    Error error = fetched.error();
    error.cause = "the stored file is damaged, and " + error.cause;
    co_return error;
  }
  const Result<Stock::Holding> held = co_await stock.look_here(target, audience);
  if (!held) co_return held.error();
  const std::shared_ptr<const Ready> ready = held->ready;
  if (!ready || !ready->file || ready->entry.version.sha256 != version.sha256) {
    co_return Error{Errc::broken_off,
                    "the stored file is damaged, and upstream now has another version",
                    "download it again from its start"};
  }
  const Description& about = version.description;
  const ByteRange range =
      select(visit.request.headers, {about.etag, about.last_modified, version.size}).range;
  const ByteRange rest{range.begin + visit.client.body_bytes(), range.end};
  visit.outcome = Outcome::miss;
  const bool sent = co_await visit.client.write(*ready->file, rest);
  if (sent) co_await visit.client.finish("");
  if (has_met_damage(visit, *ready)) co_return stored_file_damaged(*ready->file);
  co_return Result<void>();
}

}  // namespace mm
