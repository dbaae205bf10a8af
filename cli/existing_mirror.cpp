#include "cli/existing_mirror.h"

namespace mm::cli {

Result<AdminClient> connect_to_existing(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  const bool is_named = !named_server(arguments).empty();
  const fs::path& folder = settings->data_dir;
  // Any other error is better told by whatever opens the folder.
  std::error_code error;
  if (!is_named && !fs::exists(folder / "blobs", error) && !error &&
      !fs::exists(folder / "catalog.sqlite", error)) {
    return Error{Errc::not_found, folder.string() + " is not a data folder",
                 "name the mirror with --data-dir or --server"};
  }
  return AdminClient::connect(arguments);
}

}  // namespace mm::cli
