#include "server/formats/readers/formats.h"

namespace mm::formats {
namespace {

constexpr std::string_view hdf5_signature = "\x89HDF\r\n\x1A\n";

// It may follow a user block of 512 bytes, or of that doubled any number of times.
template <class Read>
std::optional<std::uint64_t> find_superblock(std::uint64_t size, Read read) {
  for (std::uint64_t at = 0; at < size; at = at == 0 ? 512 : 2 * at) {
    if (read(at) == hdf5_signature) return at;
  }
  return std::nullopt;
}

bool is_hdf5(std::string_view head) {
  // In a tar file, the first member starts where a user block would end.
  if (!head.starts_with(hdf5_signature) && tar_format.recognises(head)) return false;
  const auto read = [&](std::uint64_t at) { return head.substr(at, hdf5_signature.size()); };
  return find_superblock(head.size(), read).has_value();
}

void read_hdf5(Reading& reading) {
  Window& file = reading.file;
  const auto start = find_superblock(
      file.size(), [&](std::uint64_t at) { return file.up_to(at, hdf5_signature.size()); });
  if (!start) broken("it has no HDF5 signature");
  const unsigned version = file.number<std::uint8_t>(*start + 8);
  reading.report.facts["superblock_version"] = version;
  if (version > 3) give_up("superblock version {} is not known", version);
  const unsigned width = file.number<std::uint8_t>(*start + (version < 2 ? 13 : 9));
  if (width != 2 && width != 4 && width != 8) give_up("addresses of {} bytes are not read", width);

  const auto address = [&](unsigned index) {
    const std::uint64_t first = *start + (version < 2 ? 24 + 4 * version : 12);
    std::string bytes(file.view(first + index * width, width));
    if (bytes.find_first_not_of('\xFF') == std::string::npos) return open_end;  // Undefined.
    bytes.resize(8);
    return little_endian<std::uint64_t>(bytes);
  };
  const std::uint64_t end = address(2);
  reading.report.facts["stored_eof"] = end;
  if (end == open_end || (version < 2 && address(3) != open_end)) {
    give_up("it may be one of a family of files, so its length is not known");
  }
  file.require(0, end, "the HDF5 file");
}

}  // namespace

const Format hdf5_format{"hdf5", ".h5 .hdf5 .hdf .he5 .keras", ".h5 .hdf5", is_hdf5, read_hdf5};

}  // namespace mm::formats
