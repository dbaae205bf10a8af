#include "common/temporary_folder.h"

#include <cerrno>
#include <cstdlib>

namespace mm {

Result<TemporaryFolder> TemporaryFolder::make() {
  std::error_code error;
  const fs::path parent = fs::temp_directory_path(error);
  std::string path = error ? "" : fs::absolute(parent) / "modelmirror.XXXXXX";
  if (error || ::mkdtemp(path.data()) == nullptr) {
    return Error{Errc::disk,
                 disk_error(error ? error.value() : errno, "create", "a temporary folder").cause,
                 "set TMPDIR to a folder"};
  }
  return TemporaryFolder(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace mm
