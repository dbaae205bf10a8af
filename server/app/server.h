#pragma once

#include <memory>
#include <string>

#include "common/result.h"
#include "config/settings.h"

namespace mm {

class Disk;
class JobLog;
class Recorder;
struct UrlMap;

struct ServerOptions {
  int access_log = -1;           // A descriptor, or -1 for no log.
  Disk* disk = nullptr;          // For tests, in place of the real one.
  JobLog* job_log = nullptr;     // For `run`. It must outlive the server.
  Recorder* recorder = nullptr;  // For `run --lock`. So must this.
};

// A running mirror: all the parts, wired together.
class Server {
 public:
  static Result<std::unique_ptr<Server>> start(Settings settings, ServerOptions options);
  // Lets running responses finish, for as long as --drain-timeout allows.
  ~Server();

  // The file in which a running server leaves its URL, for commands on the same data folder.
  static std::filesystem::path url_file(const std::filesystem::path& data_dir) {
    return data_dir / "server.url";
  }

  // With the port and the admin token that are really in use.
  [[nodiscard]] const Settings& settings() const;
  // The URL at which this machine reaches the server.
  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::string trusted_roots() const;
  void reload_map();
  // For `run --lock`, whose server does not have the lock as its map. Blocks.
  void keep_files_of(const std::filesystem::path& file, const UrlMap& lock);
  // For `run`, once its command has ended.
  void stop_prefetching();

 private:
  class Parts;
  explicit Server(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace mm
