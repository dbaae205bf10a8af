#include "cli/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include "common/units.h"

namespace mm::cli {
namespace {

std::string_view problem_of(archive* tar) {
  const char* const text = archive_error_string(tar);
  return text != nullptr ? text : "it ends too early";
}

Result<void> written(archive* tar, bool is_done) {
  if (is_done) return {};
  return Error{Errc::disk, fmt::format("cannot write the bundle: {}", problem_of(tar)),
               "check that its disk has room"};
}

Error damaged(archive* tar) {
  return {Errc::unprocessable, fmt::format("the bundle is damaged or no tar: {}", problem_of(tar)),
          "copy it again, or make it with: modelmirror bundle export"};
}

}  // namespace

TarWriter::TarWriter(const File& file) : archive_(archive_write_new(), archive_write_free) {
  archive_write_set_format_pax_restricted(archive_.get());
  archive_write_open_fd(archive_.get(), file.fd());
}

Result<void> TarWriter::begin(const std::string& name, std::uint64_t size) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  return written(archive_.get(), archive_write_header(archive_.get(), entry.get()) == ARCHIVE_OK);
}

Result<void> TarWriter::write(std::string_view bytes) {
  return written(archive_.get(), archive_write_data(archive_.get(), bytes.data(), bytes.size()) ==
                                     std::ssize(bytes));
}

Result<void> TarWriter::finish() {
  return written(archive_.get(), archive_write_close(archive_.get()) == ARCHIVE_OK);
}

TarReader::TarReader(const File& file)
    : archive_(archive_read_new(), archive_read_free), buffer_(256 * kib, '\0') {
  archive_read_support_format_tar(archive_.get());
  archive_read_support_filter_gzip(archive_.get());
  archive_read_support_filter_xz(archive_.get());
  archive_read_support_filter_zstd(archive_.get());
  is_open_ = archive_read_open_fd(archive_.get(), file.fd(), buffer_.size()) == ARCHIVE_OK;
}

Result<std::optional<TarReader::Member>> TarReader::next() {
  while (is_open_) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) break;
    const char* const name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || name == nullptr) continue;
    return std::optional(Member{fs::path(name).lexically_normal(),
                                static_cast<std::uint64_t>(archive_entry_size(entry))});
  }
  return damaged(archive_.get());
}

Result<std::string_view> TarReader::read() {
  const la_ssize_t count = archive_read_data(archive_.get(), buffer_.data(), buffer_.size());
  if (count < 0) return damaged(archive_.get());
  return std::string_view(buffer_.data(), count);
}

}  // namespace mm::cli
