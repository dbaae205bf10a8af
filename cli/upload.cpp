#include "cli/upload.h"

#include <fmt/format.h>

#include "cli/part_file.h"
#include "cli/progress.h"
#include "server/policy/content_sniff.h"

namespace mm::cli {
namespace {

Result<void> check_content_kind(const File& file, std::uint64_t size, const Url& url) {
  std::string start(std::min<std::uint64_t>(size, sniff_size), '\0');
  MM_TRY(file.read(0, start));
  const BodyKind content = sniff(start, start.size() == size, "");
  if (content == BodyKind::lfs_pointer || (content == BodyKind::page && !has_page_name(url))) {
    return wrong_content_error(content, file.path().string());
  }
  return {};
}

}  // namespace

Result<Stored> upload(const AdminClient& admin, const fs::path& path, const Mapping& mapping) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) {
    return Error{Errc::invalid, path.string() + " is not a file", "check --file"};
  }
  const Result<File> file = File::open(path);
  const Result<FileStatus> status = file ? file->status() : file.error();
  const Result<Sha256> sha256 = status ? hash_of(*file) : status.error();
  if (!sha256) return sha256.error();
  if (!mapping.sha256) MM_TRY(check_content_kind(*file, status->size, mapping.url));
  if (mapping.sha256.value_or(*sha256) != *sha256) {
    return Error{Errc::wrong_bytes,
                 fmt::format("{} has the SHA-256 {}, not {}", path.string(), sha256->hex(),
                             mapping.sha256->hex()),
                 "check the file and the hash"};
  }
  Progress progress(path.filename().string());
  std::string block;
  std::uint64_t sent = 0;
  const auto next_block = [&]() -> Result<std::string_view> {
    progress.update(sent, status->size);
    block.resize(std::min(mib, status->size - sent));
    MM_TRY(file->read(std::exchange(sent, sent + block.size()), block));
    return std::string_view(block);
  };
  MM_TRY(admin.upload(*sha256, status->size, next_block));
  return Stored{*sha256, status->size};
}

Result<bool> has_blob(const AdminClient& admin, const Sha256& sha256) {
  bool has_begun = false;
  const Result<void> read = admin.read("/api/v1/blobs/" + sha256.hex(), [&](std::string_view) {
    has_begun = true;
    return Result<void>(Error{Errc::internal, "the first piece is enough"});
  });
  if (has_begun || read || read.error().code == Errc::not_found) return has_begun;
  return read.error();
}

}  // namespace mm::cli
