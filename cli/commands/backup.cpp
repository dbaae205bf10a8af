#include <fmt/format.h>

#include "cli/admin_client.h"
#include "cli/commands/commands.h"
#include "common/crypto.h"
#include "common/disk.h"
#include "common/on_exit.h"

namespace mm::cli {
namespace {

constexpr std::string_view sqlite_signature = "SQLite format 3";

Result<fs::path> destination(const std::string& given) {
  if (given.empty()) return Error{Errc::invalid, "FILE is empty", "name the file to write"};
  std::error_code ignored;
  fs::path file = given;
  if (given.ends_with('/') || fs::is_directory(file, ignored)) file /= "catalog.sqlite";
  file = fs::weakly_canonical(fs::absolute(file), ignored);
  const fs::path folder = file.parent_path();
  if (file.filename().string().starts_with("catalog.sqlite") &&
      fs::exists(folder / "lock", ignored) && fs::exists(folder / "blobs", ignored)) {
    return Error{Errc::invalid, file.string() + " belongs to a data folder's own catalog",
                 "write the backup somewhere else"};
  }
  if (fs::exists(file, ignored) && !fs::is_regular_file(file, ignored)) {
    return Error{Errc::invalid, file.string() + " is not a regular file", "name one"};
  }
  return file;
}

// An in-process server would create an empty catalog, which would replace the needed backup.
Result<void> check_has_catalog(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  const fs::path catalog = settings->data_dir / "catalog.sqlite";
  std::error_code error;
  const bool is_lost =
      fs::exists(settings->data_dir / "blobs", error) && !fs::exists(catalog, error);
  if (!is_lost || error || !named_server(arguments).empty()) return {};
  return Error{Errc::not_found, catalog.string() + " is missing", "put the last backup there"};
}

// An earlier backup is replaced only by one that is whole and durable.
Result<std::uint64_t> save_catalog(const AdminClient& admin, const fs::path& target) {
  Disk disk;
  MM_TRY(disk.make_directories(target.parent_path()));
  const fs::path draft = fs::path(target) += "." + random_hex(4);
  const Result<File> file = disk.open_to_write(draft);
  if (!file) return file.error();
  const OnExit clear_away([&] { std::ignore = disk.remove(draft); });

  std::uint64_t size = 0;
  MM_TRY(admin.read("/api/v1/backup", [&](std::string_view piece) {
    return disk.write(*file, std::exchange(size, size + piece.size()), piece);
  }));
  std::string start(sqlite_signature.size(), '\0');
  if (!file->read(0, start) || start != sqlite_signature) {
    return Error{Errc::protocol, "the server's answer is not a catalog", "check --server"};
  }
  MM_TRY(disk.sync(*file));
  MM_TRY(disk.rename(draft, target));
  MM_TRY(disk.sync_directory(target.parent_path()));
  return size;
}

Result<Exit> back_up(const Arguments& arguments) {
  const Result<fs::path> target = destination(arguments.one("FILE"));
  if (!target) return target.error();
  MM_TRY(check_has_catalog(arguments));
  const Result<AdminClient> admin = connect_to_existing(arguments);
  if (!admin) return admin.error();
  const Result<std::uint64_t> size = save_catalog(*admin, *target);
  if (!size) return size.error();
  if (arguments.wants_json()) {
    print_json({{"file", target->string()}, {"size", *size}});
  } else {
    print_line(fmt::format("Wrote {}, {}", target->string(), format_size(*size)));
  }
  return Exit::success;
}

}  // namespace

Command backup_command() {
  return {.name = "backup",
          .summary = "Copy the catalog, also while the server runs",
          .example = "modelmirror backup /backups/catalog.sqlite",
          .scope = Scope::client,
          .parameters = {{"FILE", "", "The file to write, or a folder for catalog.sqlite", true}},
          .run = back_up};
}

}  // namespace mm::cli
