#include "server/store/data_folder.h"

#include <spdlog/spdlog.h>

#include <array>

#include <fmt/format.h>
#include "common/crypto.h"
#include "common/on_exit.h"
#include "common/text.h"

namespace mm {
namespace {

constexpr std::string_view secret_name = "secret.key";
constexpr std::string_view token_name = "admin.token";
constexpr std::string_view ca_key_name = "ca.key";
constexpr std::string_view ca_roots_name = "ca.pem";
constexpr std::string_view fleet_key_name = "fleet.key";
constexpr std::array key_names{ca_roots_name, ca_key_name, token_name, fleet_key_name, secret_name};
constexpr std::string_view server_mark = "server.keys";

constexpr const char* server_lease = "server";

bool is_there(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

// Version 0.1.0 left no mark, and its commands wrote the same keys as its server. So there only a
// job shows that the folder is not a server's, unless it runs as another user or a service's own.
bool belongs_to_server(const fs::path& folder, Role role, const PrivateRoots& roots) {
  if (role == Role::server || is_there(folder / server_mark)) return true;
  if (!is_there(folder / secret_name)) return false;
  if (role == Role::command && (is_there(folder / ca_key_name) || is_there(folder / token_name)))
    return true;
  const bool is_home = !roots.lasting.empty() && lies_in(roots.lasting.front(), folder);
  return is_home || !is_owned_by_user(folder / secret_name);
}

Result<void> move_key(Disk& disk, const fs::path& from, const fs::path& to) {
  const Result<std::string> text = read_text(from);
  if (!text) return text.error();
  MM_TRY(replace_file(disk, to, *text,
                      to.filename() == ca_roots_name ? Readers::everyone : Readers::owner));
  return disk.remove(from);
}

Result<void> copy_synced(Disk& disk, const fs::path& from, const fs::path& to) {
  const Result<File> source = File::open(from);
  const Result<FileStatus> status = source ? source->status() : source.error();
  const Result<File> copy = status ? disk.open_to_write(to) : status.error();
  if (!copy) return copy.error();
  std::string bytes;
  for (ByteRange rest{0, status->size}; !rest.empty(); rest.begin += bytes.size()) {
    bytes.resize(rest.first(mib).size());
    MM_TRY(source->read(rest.begin, bytes));
    MM_TRY(disk.write(*copy, rest.begin, bytes));
  }
  if (status->world_readable) MM_TRY(disk.make_world_readable(*copy));
  return disk.sync(*copy);
}

}  // namespace

fs::path FileArea::name_of(const Sha256& sha256) {
  const std::string hex = sha256.hex();
  return "blobs/sha256/" + hex.substr(0, 2) + "/" + hex;
}

DataFolder::DataFolder(fs::path path, std::unique_ptr<FolderLocks> locks, Role role)
    : locks_(std::move(locks)), role_(role), areas_{{std::move(path)}} {}

Result<DataFolder> DataFolder::claim(Disk& disk, const fs::path& path, Role role,
                                     const PrivateRoots& roots) {
  MM_TRY(disk.make_directories(path));
  Result<std::unique_ptr<FolderLocks>> locks = FolderLocks::open(disk, path);
  if (!locks) return locks.error();
  DataFolder folder(path, std::move(*locks), role);
  const std::scoped_lock setting_up(folder.locks().setup);
  folder.has_running_server_ = folder.locks().is_leased_elsewhere(server_lease);
  if (folder.has_running_server_ && role != Role::job) {
    return Error{
        Errc::conflict,
        fmt::format("the data folder {} is in use by another modelmirror serve", path.string()),
        "stop that one, or choose another --data-dir"};
  }
  if (role == Role::server) folder.server_lease_ = folder.locks().try_lease(server_lease);
  folder.is_servers_ = folder.has_running_server_ || belongs_to_server(path, role, roots);
  MM_TRY(folder.claim_private_folder(disk, roots));
  for (const FileArea& area : folder.areas_) {
    MM_TRY(disk.make_directories(area.blobs()));
    MM_TRY(disk.make_directories(area.fills()));
    MM_TRY(disk.sync_directory(area.blobs().parent_path()));
    MM_TRY(disk.sync_directory(area.root));
  }
  return folder;
}

Result<void> DataFolder::claim_private_folder(Disk& disk, PrivateRoots roots) {
  if (!PrivateFolder::find(path(), roots)) {
    // A running server would not find the files in a new private folder.
    if (role_ == Role::server || has_running_server_) return {};
    // What a command fetches for a server must outlast the command.
    if (role_ == Role::command && is_servers_) roots.temporary.clear();
  }
  Result<PrivateFolder> claimed = PrivateFolder::claim(disk, path(), roots);
  if (claimed) {
    areas_.push_back({claimed->path()});
    private_ = std::move(*claimed);
    roots_ = std::move(roots);
    return {};
  }
  // A folder that already holds its secret exposes nothing more by holding private files.
  if (!is_there(path() / secret_name)) return claimed.error();
  is_servers_ = true;
  return {};
}

Result<void> DataFolder::place_keys(Disk& disk) const {
  const fs::path& outside = areas_.back().root;
  for (const std::string_view name : key_names) {
    const bool is_inside = is_there(path() / name);
    if (role_ == Role::server && !is_inside && is_there(outside / name))
      MM_TRY(move_key(disk, outside / name, path() / name));
    if (is_servers_ || !is_inside) continue;
    MM_TRY(move_key(disk, path() / name, outside / name));
    spdlog::info("{} has been moved out of the data folder, to {}", name, outside.string());
  }
  if (role_ != Role::server || is_there(path() / server_mark)) return {};
  const Result<void> marked = replace_file(
      disk, path() / server_mark,
      "A server keeps its keys in this folder. Never put it in a CI cache.\n", Readers::everyone);
  // A server must start on a full disk too.
  if (!marked) spdlog::warn("{}", marked.error().message());
  return {};
}

fs::path DataFolder::key_file(std::string_view name) const {
  const fs::path inside = path() / name;
  return role_ == Role::server || is_there(inside) ? inside : areas_.back().root / name;
}

fs::path DataFolder::secret() const { return key_file(secret_name); }

fs::path DataFolder::fleet_key() const { return key_file(fleet_key_name); }
fs::path DataFolder::admin_token() const { return key_file(token_name); }

fs::path DataFolder::ca_folder() const { return key_file(ca_key_name).parent_path(); }

fs::path DataFolder::admin_token_file(const fs::path& folder) {
  if (is_there(folder / token_name)) return folder / token_name;
  return PrivateFolder::find(folder, PrivateRoots::from_environment()).value_or(folder) /
         token_name;
}

const FileArea& DataFolder::area_for_private_files() const {
  return role_ == Role::server || has_running_server_ ? main() : areas_.back();
}

const FileArea& DataFolder::area_of(const fs::path& file) const {
  return file.native().starts_with((areas_.back().root / "").native()) ? areas_.back() : main();
}

fs::path DataFolder::locate(const fs::path& name) const {
  const bool is_outside = private_ && is_there(private_->path() / name);
  return (is_outside ? areas_.back() : main()).root / name;
}

Result<void> DataFolder::move(Disk& disk, const fs::path& from, const fs::path& to) const {
  Result<void> renamed = disk.rename(from, to);
  if (renamed || &area_of(from) == &area_of(to)) return renamed;
  // Copy into fills/, where files left by a crash are removed.
  const fs::path copy = area_of(to).fills() / random_hex(12);
  const OnExit clear_away([&] { std::ignore = disk.remove(copy); });
  MM_TRY(copy_synced(disk, from, copy));
  MM_TRY(disk.rename(copy, to));
  MM_TRY(disk.sync_directory(to.parent_path()));
  return disk.remove(from);
}

void DataFolder::prepare_for_private_files() const {
  if (!private_) return;
  private_->remove_orphaned_files();
  private_->leave_link(roots_);
}

Result<std::string> keep_secret(Disk& disk, const fs::path& file) {
  const Result<std::string> kept = read_text(file);
  if (kept && !trim(*kept).empty()) return std::string(trim(*kept));
  if (!kept && kept.error().code != Errc::not_found) return kept.error();
  std::string secret = random_hex(32);
  MM_TRY(replace_file(disk, file, secret + "\n", Readers::owner));
  return secret;
}

}  // namespace mm
