#pragma once

#include <functional>

#include "cli/admin_client.h"

namespace mm::cli {

// "HEX" or "sha256:HEX".
std::optional<Sha256> as_hash(std::string_view text);

struct Download {
  std::string what;  // A URL, or a hash that the mirror has.
  fs::path file;
  std::optional<Sha256> sha256;
  // May refuse the whole file before it gets its name.
  std::function<Result<void>(const fs::path& whole)> check;
};

struct Downloaded {
  Sha256 sha256;
  std::uint64_t size = 0;
  std::uint64_t received = 0;  // In this run.
  bool was_complete = false;
};

struct DownloadRoute;

// Fetches through the mirror that was named or that runs on the data folder, and else directly.
class Downloader {
 public:
  // With `needs_mirror`, as for a hash, starts an in-process mirror if none is running.
  static Result<Downloader> open(const Arguments& arguments, bool needs_mirror = false);

  // Resumes a partial file and skips a complete one. `file` changes only once all checks have
  // passed. An error keeps upstream's status, so 404 can be told from an outage.
  [[nodiscard]] Result<Downloaded> fetch(Download download) const;
  [[nodiscard]] Result<DownloadRoute> route_for(const Download& download) const;
  // Null if it fetches directly.
  [[nodiscard]] const AdminClient* mirror() const { return mirror_ ? &*mirror_ : nullptr; }

 private:
  [[nodiscard]] Result<Url> address_of(const Download& download) const;

  std::optional<AdminClient> mirror_;
  Settings settings_;
};

}  // namespace mm::cli
