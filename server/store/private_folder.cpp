#include "server/store/private_folder.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "common/crypto.h"
#include "common/encoding.h"
#include "common/text.h"
#include "config/machine.h"
#include "server/store/folder_locks.h"

namespace mm {
namespace {

constexpr std::string_view id_file = "private.id";
constexpr std::string_view owner_file = "data-folder";
constexpr std::size_t id_bytes = 16;

// The data folder is untrusted, so the id that it holds must not lead outside a root.
std::string private_id_of(const fs::path& data_folder) {
  const Result<std::string> text = read_text(data_folder / id_file);
  const std::string id(text ? trim(*text) : "");
  return id.size() == 2 * id_bytes && from_hex(id) ? id : "";
}

std::vector<fs::path> roots_outside(const fs::path& data_folder, const PrivateRoots& roots) {
  std::vector<fs::path> all = roots.lasting;
  all.insert(all.end(), roots.temporary.begin(), roots.temporary.end());
  std::erase_if(all, [&](const fs::path& root) { return lies_in(root, data_folder); });
  return all;
}

// Anyone can take a name in /tmp.
bool is_users_own_folder(const fs::path& path) {
  std::error_code error;
  return fs::is_directory(fs::symlink_status(path, error)) && is_owned_by_user(path);
}

Result<void> make_root(Disk& disk, const fs::path& root) {
  MM_TRY(disk.make_directories(root));
  if (!is_users_own_folder(root)) return disk_error(EPERM, "use", root);
  if (::chmod(root.c_str(), 0700) != 0) return disk_error(errno, "set the mode of", root);
  return {};
}

// Some runners give each job a new HOME. The link that leads to an earlier job's private folder is
// not in the data folder, which is untrusted.
fs::path link_in(const fs::path& root, const std::string& id) { return root / (id + ".link"); }

std::optional<fs::path> linked_folder(const fs::path& data_folder, const std::string& id,
                                      const PrivateRoots& roots) {
  for (const fs::path& root : roots.temporary) {
    std::error_code error;
    fs::path folder = fs::read_symlink(link_in(root, id), error);
    if (error || lies_in(root, data_folder) || !is_users_own_folder(root) ||
        !is_users_own_folder(folder))
      continue;
    const Result<std::string> owner = read_text(folder / owner_file);
    if (owner && *owner == fs::weakly_canonical(data_folder, error)) return folder;
  }
  return std::nullopt;
}

}  // namespace

// Not under ~/.cache or the default data folder, which are what CI systems are told to keep.
PrivateRoots PrivateRoots::from_environment() {
  PrivateRoots roots;
  const fs::path state = environment_variable("XDG_STATE_HOME");
  if (state.is_absolute()) roots.lasting.push_back(state / "modelmirror");
  // Under sudo, HOME may be another user's, who would be locked out of what we made there.
  const fs::path home = environment_variable("HOME");
  if (home.is_absolute() && is_owned_by_user(home / ""))
    roots.lasting.push_back(home / ".local/state/modelmirror");
  for (const fs::path& temporary : {fs::path(environment_variable("TMPDIR")), fs::path("/tmp")}) {
    if (temporary.is_absolute())
      roots.temporary.push_back(temporary / fmt::format("modelmirror-private-{}", ::geteuid()));
  }
  return roots;
}

std::optional<fs::path> PrivateFolder::find(const fs::path& data_folder,
                                            const PrivateRoots& roots) {
  const std::string id = private_id_of(data_folder);
  if (id.empty()) return std::nullopt;
  for (const fs::path& root : roots_outside(data_folder, roots)) {
    if (is_users_own_folder(root) && is_users_own_folder(root / id)) return root / id;
  }
  return linked_folder(data_folder, id, roots);
}

Result<PrivateFolder> PrivateFolder::claim(Disk& disk, const fs::path& data_folder,
                                           const PrivateRoots& roots) {
  std::string id = private_id_of(data_folder);
  Result<std::string> secret = Error();
  if (const std::optional<fs::path> found = find(data_folder, roots)) {
    Result<PrivateFolder> folder = claim_at(disk, data_folder, *found);
    if (folder) return folder;
    // A copy of this data folder is using the private folder, so this copy gets a new one.
    if (folder.error().code == Errc::conflict) id.clear();
    secret = read_text(*found / "secret.key");
  }
  if (id.empty()) id = random_hex(id_bytes);

  std::string cause = "every place for it is in the data folder";
  for (const fs::path& root : roots_outside(data_folder, roots)) {
    const Result<void> made = make_root(disk, root);
    Result<PrivateFolder> folder = made ? claim_at(disk, data_folder, root / id) : made.error();
    if (!folder) {
      cause = folder.error().cause;
      continue;
    }
    if (secret) MM_TRY(replace_file(disk, folder->path() / "secret.key", *secret, Readers::owner));
    if (id != private_id_of(data_folder))
      MM_TRY(replace_file(disk, data_folder / id_file, id + "\n", Readers::everyone));
    return folder;
  }
  return Error{
      Errc::disk, "there is no folder for keys and private files: " + cause,
      "set XDG_STATE_HOME to a folder that this user can write to, outside the data folder"};
}

Result<PrivateFolder> PrivateFolder::claim_at(Disk& disk, const fs::path& data_folder,
                                              const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) {
    MM_TRY(disk.make_directories(path));
    MM_TRY(disk.sync_directory(path.parent_path()));
  }
  const std::string owner = fs::weakly_canonical(data_folder, error);
  if (const Result<std::string> noted = read_text(path / owner_file); !noted || *noted != owner) {
    const Result<File> alone = lock_folder(disk, path, FolderUse::exclusive);
    if (!alone) return alone.error();
    MM_TRY(replace_file(disk, path / owner_file, owner, Readers::owner));
  }
  Result<File> lock = lock_folder(disk, path, FolderUse::shared);
  if (!lock) return lock.error();
  return PrivateFolder(path, std::move(*lock));
}

void PrivateFolder::leave_link(const PrivateRoots& roots) const {
  Disk disk;
  if (roots.temporary.empty() || !make_root(disk, roots.temporary.back())) return;
  const fs::path& root = roots.temporary.back();
  std::error_code ignored;
  for (const fs::directory_entry& link : fs::directory_iterator(root, ignored)) {
    if (link.is_symlink(ignored) && !link.exists(ignored)) fs::remove(link.path(), ignored);
  }
  fs::create_directory_symlink(path_, link_in(root, path_.filename()), ignored);
}

void PrivateFolder::remove_orphaned_files() const {
  Disk disk;
  std::error_code error;
  for (fs::directory_iterator other(path_.parent_path(), error); !error && other != end(other);
       other.increment(error)) {
    const fs::path& path = other->path();
    std::error_code ignored;
    if (other->is_symlink(ignored) || !fs::exists(path / "blobs", ignored)) continue;
    const Result<std::string> owner = read_text(path / owner_file);
    if (!owner || private_id_of(*owner) == path.filename()) continue;
    const Result<File> lock = lock_folder(disk, path, FolderUse::exclusive);
    if (!lock) continue;
    for (const char* files : {"fills", "damaged", "blobs"}) fs::remove_all(path / files, ignored);
  }
}

bool is_owned_by_user(const fs::path& path) {
  struct stat info{};
  return ::stat(path.c_str(), &info) == 0 && info.st_uid == ::geteuid();
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  std::error_code error;
  const fs::path relative = fs::relative(path, folder, error);
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace mm
