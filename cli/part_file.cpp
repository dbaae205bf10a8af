#include "cli/part_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/crypto.h"

namespace mm::cli {
namespace {

bool still_has_name(const File& file) {
  struct stat opened{};
  struct stat named{};
  return ::fstat(file.fd(), &opened) == 0 && ::stat(file.path().c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

Result<Sha256> hash_of(const File& file) {
  const Result<FileStatus> status = file.status();
  if (!status) return status.error();
  Hasher hasher(Algorithm::sha256);
  MM_TRY(file.for_each_block({0, status->size}, std::bind_front(&Hasher::update, &hasher)));
  return hasher.sha256();
}

Result<PartFile> PartFile::open(const fs::path& destination) {
  std::error_code absent;
  // Renaming over a device such as /dev/null would replace it.
  if (fs::exists(destination, absent) && !fs::is_regular_file(destination, absent)) {
    return Error{Errc::invalid, destination.string() + " is not a regular file",
                 "name a file to write"};
  }
  if (destination.has_parent_path()) MM_TRY(Disk().make_directories(destination.parent_path()));
  const fs::path path = fs::path(destination) += ".part";
  while (true) {
    File file(Fd(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)), path);
    if (file.fd() < 0) return disk_error(errno, "create", path);
    ::flock(file.fd(), LOCK_EX);
    if (!still_has_name(file)) continue;
    const Result<FileStatus> status = file.status();
    if (!status) return status.error();
    return PartFile(std::move(file), destination, status->size);
  }
}

PartFile::~PartFile() {
  if (file_.fd() < 0 || is_published_ || size_ != 0) return;
  std::ignore = disk_.remove(label_file());
  std::ignore = disk_.remove(file_.path());
}

Result<void> PartFile::append(std::string_view bytes) {
  MM_TRY(disk_.write(file_, size_, bytes));
  size_ += bytes.size();
  return {};
}

Result<void> PartFile::restart(std::string_view label) {
  if (::ftruncate(file_.fd(), 0) != 0) return disk_error(errno, "empty", file_.path());
  size_ = 0;
  if (label.empty()) return disk_.remove(label_file());
  return replace_file(disk_, label_file(), label, Readers::owner);
}

std::string PartFile::label() const {
  const Result<std::string> text = read_text(label_file());
  return text ? *text : "";
}

Result<void> PartFile::publish() {
  MM_TRY(disk_.sync(file_));
  MM_TRY(disk_.remove(label_file()));
  MM_TRY(disk_.rename(file_.path(), destination_));
  is_published_ = true;
  return disk_.sync_directory(destination_.has_parent_path() ? destination_.parent_path() : ".");
}

}  // namespace mm::cli
