#include "cli/map_file.h"

#include <sys/file.h>

#include "cli/part_file.h"
#include "config/fields.h"
#include "config/url_map.h"

namespace mm::cli {

Result<fs::path> map_file_of(const Arguments& arguments, std::string_view positional) {
  if (arguments.has(positional)) return fs::path(arguments.one(positional));
  if (arguments.has("--map")) return fs::path(arguments.one("--map"));
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();
  return settings->map_file.empty() ? "url_map.json" : settings->map_file;
}

Result<void> write_file(const fs::path& file, std::string_view text) {
  std::error_code absent;
  const fs::path real = fs::is_symlink(file, absent) ? fs::weakly_canonical(file, absent) : file;
  Result<PartFile> part = PartFile::open(real);
  if (!part) return part.error();
  if (const fs::file_status status = fs::status(real, absent); fs::exists(status)) {
    fs::permissions(part->file().path(), status.permissions(), absent);
  }
  MM_TRY(part->restart(""));
  MM_TRY(part->append(text));
  return part->publish();
}

Result<void> edit_file(const fs::path& file, const Edit& edit) {
  // The file itself is replaced, so the lock is on its folder.
  const Result<File> folder = File::open(file.has_parent_path() ? file.parent_path() : ".");
  if (folder) ::flock(folder->fd(), LOCK_EX);
  std::error_code absent;
  const Result<std::string> before =
      fs::exists(file, absent) ? read_text_file(file, max_map_size) : std::string();
  if (!before) return before.error();
  const Result<std::string> after = edit(*before);
  if (!after) return located(file.string(), after.error());
  return *after == *before ? Result<void>() : write_file(file, *after);
}

Result<void> write_result(const Arguments& arguments, std::string_view text) {
  const std::string file = arguments.one(output_parameter.name);
  if (!file.empty() && file != "-") return write_file(file, text);
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return {};
  return disk_error(errno, "write", "standard output");
}

}  // namespace mm::cli
