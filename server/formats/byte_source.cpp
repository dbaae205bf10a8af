#include "server/formats/byte_source.h"

namespace mm::formats {
namespace {

class FileSource : public ByteSource {
 public:
  FileSource(File file, std::uint64_t size) : file_(std::move(file)), size_(size) {}

  std::uint64_t size() const override { return size_; }
  Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    return file_.read(offset, into);
  }

 private:
  File file_;
  std::uint64_t size_;
};

class TextSource : public ByteSource {
 public:
  explicit TextSource(std::string bytes) : bytes_(std::move(bytes)) {}

  std::uint64_t size() const override { return bytes_.size(); }
  Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    bytes_.copy(into.data(), into.size(), offset);
    return {};
  }

 private:
  std::string bytes_;
};

}  // namespace

SharedSource source_of(std::string bytes) { return std::make_shared<TextSource>(std::move(bytes)); }

Result<SharedSource> source_of(const File& file, std::uint64_t size) {
  Result<File> copy = file.duplicate();
  if (!copy) return copy.error();
  return std::make_shared<FileSource>(std::move(*copy), size);
}

Result<SharedSource> open_source(const fs::path& path) {
  // Looked at first, since opening a pipe would wait for its writer.
  std::error_code unknown;
  const fs::file_status kind = fs::status(path, unknown);
  if (fs::exists(kind) && !fs::is_regular_file(kind)) {
    return Error{Errc::invalid, path.string() + " is not a regular file", "name a file"};
  }
  Result<File> file = File::open(path);
  if (!file) return file.error();
  const Result<FileStatus> status = file->status();
  if (!status) return status.error();
  return std::make_shared<FileSource>(std::move(*file), status->size);
}

OpenCompanion companions_in(const fs::path& folder) {
  return [folder](const std::string& name) -> Result<SharedSource> {
    Result<SharedSource> source = open_source(folder / name);
    if (source) return source;
    const Errc code = source.error().code;
    if (code == Errc::not_found || code == Errc::invalid) return SharedSource();
    return source;
  };
}

}  // namespace mm::formats
