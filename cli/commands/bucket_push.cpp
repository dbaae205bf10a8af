#include <fmt/format.h>

#include <thread>

#include "cli/admin_client.h"
#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "config/option_values.h"

namespace mm::cli {
namespace {

constexpr Duration timeout_for_failures = 10s;
constexpr Duration pause_between_notes = 5s;

// The mirror does the uploading, as it would anyway. Returns its status once the queue is empty.
Result<Json> wait_for_uploads(const AdminClient& admin, const Settings& settings) {
  Instant last_well = now();
  for (Instant last_note = now();; std::this_thread::sleep_for(100ms)) {
    Result<Json> status = admin.call("GET", "/status");
    if (!status) return status;
    const Json bucket = status->value("bucket", Json());
    const std::optional<BucketPath>& named = settings.bucket.path;
    if (bucket.is_null() || bucket.at("read_only") == true ||
        (named && bucket.at("name") != name_of(*named))) {
      return invalid("the mirror has no bucket to write to, or has another",
                     admin.embedded_server() != nullptr
                         ? "name one with --bucket"
                         : "stop it first, or restart it with that --bucket");
    }
    const std::string error =
        text_of(bucket, bucket.at("error").is_null() ? "upload_error" : "error");
    if (error.empty() && bucket.at("uploads_waiting") == 0) return status;
    if (error.empty()) last_well = now();
    if (now() > last_well + timeout_for_failures)
      return Error{Errc::bucket, error, "this goes on where it stopped when it is run again"};
    if (now() > last_note + pause_between_notes) {
      print_note(text_of(bucket, "uploads_waiting") + " to go");
      last_note = now();
    }
  }
}

Result<Exit> push(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  const Result<AdminClient> admin = settings ? connect_to_existing(arguments) : settings.error();
  Result<Json> status = admin ? wait_for_uploads(*admin, *settings) : admin.error();
  // The disk may be about to be discarded, so earlier uploads are verified too.
  if (status) status = admin->call("POST", "/verify/bucket");
  if (status) status = wait_for_uploads(*admin, *settings);
  if (!status) return status.error();
  if (arguments.wants_json()) {
    print_json(status->at("bucket"));
  } else {
    print_line(fmt::format("{} has the mappings and the public files of {}",
                           text_of(status->at("bucket"), "name"),
                           text_of(status->at("store"), "folder")));
  }
  return Exit::success;
}

}  // namespace

Command bucket_push_command() {
  return {
      .name = "bucket push",
      .summary =
          "Move a data folder into a bucket, or wait until a node has uploaded all that it has",
      .example =
          "modelmirror bucket push --data-dir /var/lib/modelmirror --bucket s3://ci-models/mirror",
      .scope = Scope::client,
      .run = push};
}

}  // namespace mm::cli
