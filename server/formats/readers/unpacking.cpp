#include "server/formats/readers/unpacking.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <exception>

#include "server/formats/readers/reading.h"

namespace mm::formats {
namespace {

constexpr std::string_view gzip_signature = "\x1F\x8B\x08";

class InflatedStream final : public Stream {
 public:
  InflatedStream(Stream& packed, Packing packing)
      : Stream(packed.budget()), packed_(packed), packing_(packing) {
    budget().spend(500);
    const int bits = packing == Packing::gzip ? 16 + MAX_WBITS : MAX_WBITS;
    if (inflateInit2(&state_, packing == Packing::deflate ? -bits : bits) != Z_OK)
      give_up("there is no memory to unpack it");
  }
  ~InflatedStream() override { inflateEnd(&state_); }

 private:
  std::size_t produce(std::span<char> into) override {
    state_.next_out = reinterpret_cast<Bytef*>(into.data());
    state_.avail_out = static_cast<uInt>(into.size());
    while (status_ == Z_OK && state_.avail_out > 0) {
      const std::string_view input = packed_.peek(4096);
      state_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
      state_.avail_in = static_cast<uInt>(input.size());
      status_ = inflate(&state_, Z_NO_FLUSH);
      budget().spend(packed_.take(input.size() - state_.avail_in).size() / 4);
      if (status_ == Z_STREAM_END && has_another_member()) status_ = inflateReset(&state_);
    }
    if (status_ != Z_OK && status_ != Z_STREAM_END)
      note_damage("its compressed data is cut off or damaged");
    return into.size() - state_.avail_out;
  }

  // Python passes over zeros between members.
  bool has_another_member() {
    if (packing_ != Packing::gzip) return false;
    while (packed_.peek(1).starts_with('\0')) packed_.take(1);
    return packed_.peek(gzip_signature.size()) == gzip_signature;
  }

  Stream& packed_;
  Packing packing_;
  z_stream state_{};
  int status_ = Z_OK;
};

// libarchive, reading from a Stream.
class ArchiveReader {
 public:
  explicit ArchiveReader(Stream& input) : input_(input) {
    input.budget().spend(2000);
    if (!handle_) give_up("there is no memory to unpack it");
  }

  [[nodiscard]] archive* get() const { return handle_.get(); }

  bool open() {
    return checked(archive_read_open2(get(), this, nullptr, read, skip, nullptr)) == 0;
  }

  // An exception cannot pass through libarchive, so it is thrown again here.
  template <class Status>
  [[nodiscard]] Status checked(Status status) const {
    if (thrown_) std::rethrow_exception(thrown_);
    return status;
  }

 private:
  static la_ssize_t read(archive* /*handle*/, void* data, const void** block) {
    auto& self = *static_cast<ArchiveReader*>(data);
    try {
      const std::string_view bytes = self.input_.take(16384);
      *block = bytes.data();
      return std::ssize(bytes);
    } catch (...) {
      self.thrown_ = std::current_exception();
      return -1;
    }
  }

  static la_int64_t skip(archive* /*handle*/, void* data, la_int64_t count) {
    auto& self = *static_cast<ArchiveReader*>(data);
    const std::uint64_t before = self.input_.position();
    try {
      self.input_.skip(static_cast<std::uint64_t>(count));
    } catch (...) {
      self.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
    return static_cast<la_int64_t>(self.input_.position() - before);
  }

  Stream& input_;
  std::exception_ptr thrown_;
  std::unique_ptr<archive, decltype(&archive_read_free)> handle_{archive_read_new(),
                                                                 archive_read_free};
};

// The data of a reader's current entry.
class EntryStream final : public Stream {
 public:
  EntryStream(std::shared_ptr<ArchiveReader> reader, Budget& given)
      : Stream(given), reader_(std::move(reader)) {}

 private:
  std::size_t produce(std::span<char> into) override {
    const la_ssize_t made =
        reader_->checked(archive_read_data(reader_->get(), into.data(), into.size()));
    if (made < 0) note_damage("its data is cut off or damaged");
    return made < 0 ? 0 : static_cast<std::size_t>(made);
  }

  std::shared_ptr<ArchiveReader> reader_;
};

int support(archive* handle, Packing packing) {
  switch (packing) {
    case Packing::bzip2: return archive_read_support_filter_bzip2(handle);
    case Packing::xz: return archive_read_support_filter_xz(handle);
    case Packing::lzma: return archive_read_support_filter_lzma(handle);
    case Packing::lz4: return archive_read_support_filter_lz4(handle);
    default: return archive_read_support_filter_zstd(handle);
  }
}

bool is_lzma(std::string_view head) {
  constexpr std::size_t header_size = 13;
  if (head.size() <= header_size || head[0] != ']' || head[header_size] != '\0') return false;
  const auto dictionary = little_endian<std::uint32_t>(head.substr(1));
  const bool has_no_size = little_endian<std::uint64_t>(head.substr(5)) == UINT64_MAX;
  return dictionary % 65536 == 0 && (has_no_size || std::has_single_bit(dictionary));
}

}  // namespace

Packing packing_of(std::string_view head) {
  if (head.starts_with(gzip_signature)) return Packing::gzip;
  if (head.starts_with("\xFD\x37zXZ")) return Packing::xz;
  if (head.starts_with("\x04\x22\x4D\x18")) return Packing::lz4;
  if (head.starts_with("\x28\xB5\x2F\xFD")) return Packing::zstd;
  if (head.size() >= 10 && head.starts_with("BZh") && head.substr(4, 6) == "1AY&SY")
    return Packing::bzip2;
  if (is_lzma(head)) return Packing::lzma;
  const bool is_zlib = head.size() > 2 && head[0] == 'x' &&
                       std::string_view("\x01\x5E\x9C\xDA").find(head[1]) != std::string_view::npos;
  return is_zlib ? Packing::zlib : Packing::none;
}

std::unique_ptr<Stream> unpacked(Stream& packed, Packing packing) {
  if (packing == Packing::deflate || packing == Packing::zlib || packing == Packing::gzip)
    return std::make_unique<InflatedStream>(packed, packing);
  const auto reader = std::make_shared<ArchiveReader>(packed);
  // With any other status, libarchive would run a program to unpack it.
  if (support(reader->get(), packing) != ARCHIVE_OK) give_up("this build cannot unpack it");
  archive_read_support_format_raw(reader->get());
  archive_read_support_format_empty(reader->get());
  archive_entry* entry = nullptr;
  const bool is_open = reader->open() && archive_filter_count(reader->get()) > 1;
  const int status =
      is_open ? reader->checked(archive_read_next_header(reader->get(), &entry)) : ARCHIVE_FATAL;
  if (status == ARCHIVE_EOF) {
    static const SharedSource nothing = source_of(std::string());
    return std::make_unique<RangeStream>(*nothing, ByteRange(), packed.budget());
  }
  if (status != ARCHIVE_OK) give_up("its compressed data is cut off or damaged");
  return std::make_unique<EntryStream>(reader, packed.budget());
}

void walk_tar(Stream& archive,
              const std::function<void(const std::string& path, Stream& member)>& visit) {
  const auto reader = std::make_shared<ArchiveReader>(archive);
  archive_read_support_format_tar(reader->get());
  int status = reader->open() ? ARCHIVE_OK : ARCHIVE_FATAL;
  // A warning is about a name that the locale cannot spell.
  while (status == ARCHIVE_OK || status == ARCHIVE_WARN) {
    archive.budget().spend(150);
    archive_entry* entry = nullptr;
    status = reader->checked(archive_read_next_header(reader->get(), &entry));
    if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || archive_entry_size(entry) <= 0)
      continue;
    const char* path = archive_entry_pathname(entry);
    EntryStream member(reader, archive.budget());
    visit(path != nullptr ? excerpt(path) : "?", member);
  }
  if (status != ARCHIVE_EOF) give_up("the tar archive is cut off or damaged");
}

}  // namespace mm::formats
