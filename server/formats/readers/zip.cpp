#include "server/formats/readers/zip.h"

#include "common/text.h"
#include "server/formats/licence.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/inflater.h"
#include "server/formats/readers/npy.h"

namespace mm::formats {
namespace {

constexpr std::string_view local_signature = "PK\3\4";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::uint64_t local_size = 30;
constexpr std::uint64_t end_size = 22;
constexpr std::uint64_t locator_size = 20;

std::uint64_t find_end_record(Window& file) {
  const std::uint64_t from = file.size() - std::min(file.size(), end_size + UINT16_MAX);
  const std::string_view tail = file.view(from, file.size() - from);
  const std::size_t at = tail.size() < end_size ? std::string_view::npos
                                                : tail.rfind(end_signature, tail.size() - end_size);
  if (at == std::string_view::npos) broken("cut off: the zip file has no end record");
  return from + at;
}

ByteRange find_directory(Window& file) {
  std::uint64_t end = find_end_record(file);
  std::uint64_t disk = file.number<std::uint16_t>(end + 4);
  std::uint64_t size = file.number<std::uint32_t>(end + 12);
  std::uint64_t offset = file.number<std::uint32_t>(end + 16);
  if (end >= locator_size && file.view(end - locator_size, 4) == "PK\6\7") {
    end = file.number<std::uint64_t>(end - locator_size + 8);
    if (file.up_to(end, 4) != "PK\6\6") give_up("its Zip64 record is not where it should be");
    disk = file.number<std::uint32_t>(end + 16);
    size = file.number<std::uint64_t>(end + 40);
    offset = file.number<std::uint64_t>(end + 48);
  }
  if (disk != 0) give_up("it is the last of several zip files");
  // Unzippers allow for bytes in front. It may also be the end of an archive within a cut one.
  if (offset > end || end - offset != size) give_up("its directory is not where it says");
  return {offset, end};
}

// A field that is all ones has its real value in the Zip64 extra, in this order.
void widen(Cursor extras, std::initializer_list<std::uint64_t*> fields) {
  while (extras.left() >= 4) {
    const auto id = extras.number<std::uint16_t>();
    const std::uint64_t size = extras.number<std::uint16_t>();
    Cursor extra(extras.file(), extras.take(std::min(size, extras.left())));
    for (std::uint64_t* field : fields) {
      if (id == 1 && *field == UINT32_MAX) *field = extra.number<std::uint64_t>();
    }
  }
}

// `contents` is a second window, so that the two ends of the file do not evict each other.
ZipEntry read_entry(Cursor& directory, Window& contents) {
  Window& file = directory.file();
  const std::uint64_t at = directory.take(46).begin;
  if (file.view(at, 4) != "PK\1\2") broken("damaged: there is no zip entry at offset {}", at);
  const bool is_encrypted = (file.number<std::uint16_t>(at + 8) & 1) != 0;
  const auto method = file.number<std::uint16_t>(at + 10);
  std::uint64_t packed = file.number<std::uint32_t>(at + 20);
  std::uint64_t local = file.number<std::uint32_t>(at + 42);
  ZipEntry entry{.name = file.text(directory.take(file.number<std::uint16_t>(at + 28))),
                 .is_stored = !is_encrypted && method == 0,
                 .is_deflated = !is_encrypted && method == Z_DEFLATED,
                 .size = file.number<std::uint32_t>(at + 24)};
  widen(Cursor(file, directory.take(file.number<std::uint16_t>(at + 30))),
        {&entry.size, &packed, &local});
  directory.take(file.number<std::uint16_t>(at + 32));

  if (contents.up_to(local, 4) != local_signature) {
    broken("damaged: the entry {} is not where the directory says", entry.name);
  }
  const std::uint64_t data = local + local_size + contents.number<std::uint16_t>(local + 26) +
                             contents.number<std::uint16_t>(local + 28);
  contents.require(data, packed, "the entry " + entry.name);
  entry.data = {data, data + packed};
  return entry;
}

void read_package_licence(Reading& reading, const ZipEntry& entry) {
  Window contents(reading.file.source(), reading.file.budget());
  std::string fields;
  try {
    if (entry.is_stored) fields = contents.text(entry.data.first(Window::block_size));
    if (entry.is_deflated)
      fields = Inflater(contents, entry.data, Inflater::Wrapper::none).read(Window::block_size);
  } catch (const Broken& end) {
    reading.doubt(entry.name + ": " + end.why);
  }
  const std::string licence = licence_in_package(fields);
  if (!licence.empty()) reading.report.facts["licence"] = licence;
}

void read_zip(Reading& reading) {
  walk_zip(reading, [&](const ZipEntry& entry) {
    const auto [folder, inner] = cut(entry.name, '/');
    if (folder.ends_with(".dist-info") && inner == "METADATA") read_package_licence(reading, entry);
  });
}

bool is_npz(std::string_view head) { return first_entry_name(head).ends_with(".npy"); }

Tensor read_array(Reading& reading, Window& contents, const ZipEntry& entry) {
  if (entry.is_stored) {
    const std::string_view head =
        contents.view(entry.data.begin, entry.data.first(npy_head_size).size());
    Tensor array = read_npy_header(reading, head, entry.data.size());
    array.offset += entry.data.begin;
    return array;
  }
  Inflater inflater(contents, entry.data, Inflater::Wrapper::none);
  Tensor array = read_npy_header(reading, inflater.read(npy_head_size), entry.size);
  array.encoding = Encoding::opaque;
  array.offset = entry.data.begin;
  array.size = entry.data.size();
  return array;
}

// An odd member does not make the archive a broken one.
void read_npz(Reading& reading) {
  Window contents(reading.file.source(), reading.file.budget());
  walk_zip(reading, [&](const ZipEntry& entry) {
    if (entry.name.starts_with("__MACOSX/")) return;  // Resource forks, named like their files.
    if (!entry.name.ends_with(".npy") || !(entry.is_stored || entry.is_deflated)) return;
    try {
      Tensor array = read_array(reading, contents, entry);
      array.name = entry.name.substr(0, entry.name.size() - 4);
      reading.add(std::move(array));
    } catch (const Broken& end) {
      const bool is_npz_by_name = reading.name.ends_with(".npz");
      reading.note(is_npz_by_name ? Fault::broken : Fault::doubt, entry.name + ": " + end.why);
    }
  });
  make_names_unique(reading);
}

}  // namespace

bool is_zip(std::string_view head) { return head.starts_with(local_signature); }

std::string_view first_entry_name(std::string_view head) {
  if (!is_zip(head) || head.size() < local_size) return {};
  return head.substr(local_size, little_endian<std::uint16_t>(head.substr(26)));
}

void walk_zip(Reading& reading, const std::function<void(const ZipEntry&)>& visit) {
  Window contents(reading.file.source(), reading.file.budget());
  for (Cursor directory(reading.file, find_directory(reading.file)); directory.left() > 0;) {
    reading.file.budget().spend(50);
    const ZipEntry entry = read_entry(directory, contents);
    add_entry(reading, entry.name, entry.size);
    visit(entry);
  }
}

const Format npz_format{"npz", ".npz .zip", ".npz", is_npz, read_npz};
const Format zip_format{"zip", ".zip .npz .pt .pth .ptl .pt2 .keras .mar .whl .jar", ".zip", is_zip,
                        read_zip};

}  // namespace mm::formats
