#include "tests/store/faulty_disk.h"

#include <sqlite3.h>
#include <sys/stat.h>

#include <fstream>

namespace mm::test {
namespace {

ino_t inode_of(const fs::path& path) {
  struct stat info{};
  return ::stat(path.c_str(), &info) == 0 ? info.st_ino : 0;
}

Image::Entry entry_of(const File& file) {
  const FileStatus status = file.status().value();
  Image::Entry entry{std::string(status.size, '\0'), status.world_readable};
  file.read(0, entry.bytes).value();
  return entry;
}

bool is_catalog(const fs::path& path) { return path.filename().string().starts_with("catalog."); }

}  // namespace

// SQLite's own file layer, with its writes and syncs passing through the disk.
class FaultyDisk::Vfs {
 public:
  explicit Vfs(FaultyDisk& disk) : disk_(disk), real_(*sqlite3_vfs_find(nullptr)), vfs_(real_) {
    active = this;
    vfs_.zName = "faulty";
    vfs_.xOpen = open;
    sqlite3_vfs_register(&vfs_, 1);
  }
  Vfs(const Vfs&) = delete;
  ~Vfs() {
    sqlite3_vfs_unregister(&vfs_);
    sqlite3_vfs_register(&real_, 1);
  }

 private:
  // SQLite hands the table of methods back with every call, so the rest can ride along.
  struct Methods : sqlite3_io_methods {
    const sqlite3_io_methods* real;
    fs::path path;
  };

  static const Methods& of(sqlite3_file* file) {
    return *static_cast<const Methods*>(file->pMethods);
  }

  static int open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* out) {
    const int status = active->real_.xOpen(&active->real_, name, file, flags, out);
    if (status != SQLITE_OK || name == nullptr) return status;
    auto* methods = new Methods{*file->pMethods, file->pMethods, name};
    methods->xWrite = write;
    methods->xSync = sync;
    methods->xClose = close;
    file->pMethods = methods;
    return status;
  }

  static int write(sqlite3_file* file, const void* bytes, int count, sqlite3_int64 offset) {
    const std::scoped_lock lock(active->disk_.mutex_);
    // Not the header of a frame in the log, whose failure is that of the page which follows it.
    const int error = count > 24 ? active->disk_.next_change() : 0;
    if (error != 0) return error == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
    return of(file).real->xWrite(file, bytes, count, offset);
  }

  static int sync(sqlite3_file* file, int /*flags*/) {
    const std::scoped_lock lock(active->disk_.mutex_);
    if (active->disk_.next_change() != 0) return SQLITE_IOERR_FSYNC;
    active->disk_.note_synced(of(file).path);
    return SQLITE_OK;
  }

  static int close(sqlite3_file* file) {
    const std::unique_ptr<const Methods> methods(&of(file));
    file->pMethods = methods->real;
    return methods->real->xClose(file);
  }

  static inline Vfs* active = nullptr;
  FaultyDisk& disk_;
  sqlite3_vfs& real_;
  sqlite3_vfs vfs_;
};

void Image::write_to(const fs::path& folder) const {
  for (const auto& [name, entry] : files) {
    const fs::path path = folder / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << entry.bytes;
    fs::permissions(path, static_cast<fs::perms>(entry.is_public ? 0644 : 0600));
    fs::last_write_time(path, fs::file_time_type::clock::now() - 24h);
  }
}

FaultyDisk::FaultyDisk(fs::path folder)
    : folder_(std::move(folder)), vfs_(std::make_unique<Vfs>(*this)) {
  note_names_synced(folder_);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    entry.is_directory() ? note_names_synced(entry) : note_synced(entry);
  }
}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::before_each(Hook hook) {
  const std::scoped_lock lock(mutex_);
  hook_ = std::move(hook);
  changes_ = 0;
}

std::size_t FaultyDisk::changes() const {
  const std::scoped_lock lock(mutex_);
  return changes_;
}

int FaultyDisk::next_change() {
  const std::scoped_lock lock(mutex_);
  const std::size_t number = changes_++;
  return hook_ ? hook_(number) : 0;
}

Result<void> FaultyDisk::attempt(const fs::path& path) {
  if (const int error = next_change(); error != 0) return disk_error(error, "change", path);
  return {};
}

ino_t FaultyDisk::pin(const fs::path& path) {
  const ino_t inode = inode_of(path);
  if (!pinned_.contains(inode)) pinned_.emplace(inode, File::open(path).value());
  return inode;
}

void FaultyDisk::note_synced(const fs::path& path) {
  const ino_t inode = pin(path);
  synced_files_[inode] = entry_of(pinned_.at(inode));
}

void FaultyDisk::note_names_synced(const fs::path& folder) {
  std::map<fs::path, ino_t> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_catalog(entry)) names[entry] = entry.is_directory() ? 0 : pin(entry);
  }
  synced_names_[folder] = std::move(names);
}

Image::Entry FaultyDisk::synced(ino_t inode) const {
  const auto found = synced_files_.find(inode);
  return found == synced_files_.end() ? Image::Entry() : found->second;
}

void FaultyDisk::add_synced_names(const fs::path& folder, Image& image) const {
  const auto names = synced_names_.find(folder);
  if (names == synced_names_.end()) return;
  for (const auto& [path, inode] : names->second) {
    if (inode == 0) {
      add_synced_names(path, image);
    } else {
      image.files[path.lexically_relative(folder_)] = synced(inode);
    }
  }
}

Image FaultyDisk::after(Crash crash) const {
  const std::scoped_lock lock(mutex_);
  const bool keeps_names = crash == Crash::process || crash == Crash::names_ahead;
  Image image;
  if (!keeps_names) add_synced_names(folder_, image);
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder_)) {
    const fs::path& path = entry.path();
    // SQLite syncs the names of its own files, and rebuilds its index of the log.
    if (entry.is_directory() || !(keeps_names || is_catalog(path))) continue;
    if (path.extension() == ".sqlite-shm") continue;
    const bool keeps_bytes = crash == Crash::process || crash == Crash::catalog_ahead;
    image.files[path.lexically_relative(folder_)] =
        keeps_bytes ? entry_of(File::open(path).value()) : synced(inode_of(path));
  }
  return image;
}

Result<File> FaultyDisk::open_to_write(const fs::path& path) {
  MM_TRY(attempt(path));
  return Disk::open_to_write(path);
}

Result<void> FaultyDisk::write(const File& file, std::uint64_t offset, std::string_view bytes) {
  Result<void> allowed = attempt(file.path());
  // A write that fails may have done some of its work.
  MM_TRY(Disk::write(file, offset, allowed ? bytes : bytes.substr(0, bytes.size() / 2)));
  return allowed;
}

Result<void> FaultyDisk::reserve(const File& file, std::uint64_t size) {
  MM_TRY(attempt(file.path()));
  return Disk::reserve(file, size);
}

Result<void> FaultyDisk::make_world_readable(const File& file) {
  MM_TRY(attempt(file.path()));
  return Disk::make_world_readable(file);
}

Result<void> FaultyDisk::sync(const File& file) {
  const std::scoped_lock lock(mutex_);
  MM_TRY(attempt(file.path()));
  note_synced(file.path());
  return {};
}

Result<void> FaultyDisk::make_directories(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  MM_TRY(attempt(path));
  return Disk::make_directories(path);
}

Result<void> FaultyDisk::rename(const fs::path& from, const fs::path& to) {
  const std::scoped_lock lock(mutex_);
  MM_TRY(attempt(from));
  return Disk::rename(from, to);
}

Result<void> FaultyDisk::remove(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  MM_TRY(attempt(path));
  return Disk::remove(path);
}

Result<void> FaultyDisk::sync_directory(const fs::path& path) {
  const std::scoped_lock lock(mutex_);
  MM_TRY(attempt(path));
  if (!fs::exists(path)) return disk_error(ENOENT, "open", path);
  note_names_synced(path);
  return {};
}

Result<DiskSpace> FaultyDisk::space(const fs::path& path) {
  MM_TRY(attempt(path));
  return DiskSpace{.capacity = 1ULL << 40U, .available = 1ULL << 39U};
}

}  // namespace mm::test
