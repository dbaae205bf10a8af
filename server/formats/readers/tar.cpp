#include <charconv>
#include <numeric>

#include "common/text.h"
#include "server/formats/readers/formats.h"

namespace mm::formats {
namespace {

constexpr std::uint64_t tar_block = 512;

bool is_tar(std::string_view head) { return head.size() >= 262 && head.substr(257, 5) == "ustar"; }

// Octal, or big-endian after a set top bit.
std::optional<std::uint64_t> parse_field(std::string_view field) {
  if (field.starts_with('\x80')) return big_endian(field.substr(1));
  field = trim(cut(trim(field), '\0').first);
  std::uint64_t value = 0;
  const char* end = field.data() + field.size();
  if (std::from_chars(std::to_address(field.begin()), end, value, 8).ptr != end)
    return std::nullopt;
  return value;
}

// Some old writers summed signed bytes.
template <class Byte>
bool has_checksum(std::string header) {
  const std::optional<std::uint64_t> stated = parse_field(std::string_view(header).substr(148, 8));
  header.replace(148, 8, 8, ' ');
  const auto add = [](std::uint64_t sum, char byte) { return sum + static_cast<Byte>(byte); };
  return stated == std::accumulate(header.begin(), header.end(), std::uint64_t{0}, add);
}

// What an extended header says of the next entry.
struct Overrides {
  std::optional<std::uint64_t> size;
  std::string path;

  // Each record is "LENGTH key=value\n".
  void read_pax(std::string_view records) {
    while (!records.empty()) {
      const std::uint64_t length = parse_number(cut(records, ' ').first).value_or(0);
      if (length == 0 || length > records.size()) give_up("an extended header cannot be read");
      const auto [key, value] = cut(cut(records.substr(0, length - 1), ' ').second, '=');
      if (key == "size") size = parse_number(value);
      if (key == "path") path = excerpt(value);
      records.remove_prefix(length);
    }
  }
};

std::string path_in(std::string_view header) {
  const std::string_view name = cut(header.substr(0, 100), '\0').first;
  const std::string_view prefix =
      header[262] == '\0' ? cut(header.substr(345, 155), '\0').first : "";
  return prefix.empty() ? std::string(name) : fmt::format("{}/{}", prefix, name);
}

void read_tar(Reading& reading) {
  Window& file = reading.file;
  Overrides next;
  for (Cursor cursor(file); cursor.left() > 0;) {
    file.budget().spend(150);
    const std::string header = file.text(cursor.take(tar_block));
    if (header.find_first_not_of('\0') == std::string::npos) return;
    const std::optional<std::uint64_t> stated =
        parse_field(std::string_view(header).substr(124, 12));
    if (!stated || !(has_checksum<unsigned char>(header) || has_checksum<signed char>(header))) {
      broken("damaged: there is no header at offset {}", cursor.position() - tar_block);
    }
    const char kind = header[156];
    if (kind == 'M' || (kind == 'S' && header[482] != 0)) {
      give_up("entries that are sparse or span volumes are not read");
    }
    const bool is_extension = std::string_view("xXgLK").find(kind) != std::string_view::npos;
    const bool has_data = kind < '1' || kind > '6';
    const std::uint64_t size = is_extension ? *stated : has_data ? next.size.value_or(*stated) : 0;
    const std::string path = next.path.empty() ? path_in(header) : next.path;
    file.require(cursor.position(), size, "the entry " + path);
    const ByteRange data = cursor.take(size);
    cursor.take((tar_block - size % tar_block) % tar_block);
    if (kind == 'x' || kind == 'X') next.read_pax(file.text(data));
    if (kind == 'L') next.path = cut(file.excerpt(data), '\0').first;
    if (is_extension) continue;
    add_entry(reading, path, size);
    next = {};
  }
  reading.doubt("it has no end marker, so it may be cut off between two entries");
}

}  // namespace

const Format tar_format{"tar", ".tar .nemo", "", is_tar, read_tar};

}  // namespace mm::formats
