#include "common/text.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/pickle.h"
#include "server/formats/readers/shards.h"
#include "server/formats/readers/zip.h"

namespace mm::formats {
namespace {

constexpr std::string_view pytorch_suffixes = ".pt .pth .ptl .bin .ckpt .pkl .tar .zip .model";

// A flaw before the pickle's end may be a version that is not known, so only a cut is certain.
void read_pickle(Cursor& cursor, const PickleVisitor& visit) {
  Window& file = cursor.file();
  RangeStream stream(file.source(), {cursor.position(), cursor.position() + cursor.left()},
                     file.budget());
  PickleProgress progress;
  try {
    walk_pickle(stream, visit, progress);
  } catch (const Broken& end) {
    if (end.why.starts_with("cut off")) throw;
    throw GaveUp{end.why};
  }
  cursor.take(stream.position());
}

// What the pickle of a checkpoint refers to. A storage is the tuple ("storage", class, key, …).
class References {
 public:
  void read(Reading& reading, Cursor& cursor) {
    read_pickle(cursor, [&](const PickleValue& value) {
      if (value.is_global && globals_.emplace(value.text).second) {
        reading.keep(256 + 4 * value.text.size());
      }
      if (!value.is_global && !storage_class_.empty()) {
        reading.keep(128 + value.text.size() + storage_class_.size());
        classes_.emplace(value.text, storage_class_);
      }
      storage_class_ = value.is_global && after_marker_ ? value.text : "";
      after_marker_ = !value.is_global && value.text == "storage";
    });
    reading.report.facts["pickle_globals"] = globals_;
  }

  // The bytes in one element of a storage.
  std::uint64_t width_of(const std::string& key) const {
    static const TextMap<std::uint64_t> widths = {
        {"DoubleStorage", 8},       {"FloatStorage", 4},          {"HalfStorage", 2},
        {"BFloat16Storage", 2},     {"LongStorage", 8},           {"IntStorage", 4},
        {"ShortStorage", 2},        {"CharStorage", 1},           {"ByteStorage", 1},
        {"BoolStorage", 1},         {"QInt8Storage", 1},          {"QUInt8Storage", 1},
        {"ComplexFloatStorage", 8}, {"ComplexDoubleStorage", 16}, {"QInt32Storage", 4}};
    const auto known = classes_.find(key);
    const auto width =
        known == classes_.end() ? widths.end() : widths.find(cut(known->second, ' ').second);
    if (width == widths.end()) give_up("the element size of storage {} is not known", key);
    return width->second;
  }

 private:
  std::set<std::string> globals_;
  std::map<std::string, std::string> classes_;
  bool after_marker_ = false;
  std::string storage_class_;
};

bool is_legacy(std::string_view head) {
  return head.starts_with("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19\x2E");
}

// Five pickles (magic, protocol, system, the object, the keys of its storages), then the storages.
void read_legacy(Reading& reading) {
  Cursor cursor(reading.file);
  for (int skipped = 0; skipped < 3; ++skipped) read_pickle(cursor, [](const PickleValue&) {});
  References references;
  references.read(reading, cursor);
  std::vector<std::string> keys;
  read_pickle(cursor, [&](const PickleValue& key) {
    reading.keep(128 + key.text.size());
    keys.emplace_back(key.text);
  });
  Json& facts = reading.report.facts;
  facts.update({{"pickles_end", cursor.position()}, {"storages", keys.size()}});
  for (const std::string& key : keys) {
    const auto elements = cursor.number<std::uint64_t>();
    const std::uint64_t width = references.width_of(key);
    if (elements > cursor.left() / width) broken("cut off: storage {} ends early", key);
    cursor.take(elements * width);
  }
  check_shards_beside(reading);
}

bool is_pytorch_zip(std::string_view head) {
  const std::string_view inner = cut(first_entry_name(head), '/').second;
  return inner == "data.pkl" || inner == "version" || inner == "byteorder" ||
         (inner.starts_with("data/") && parse_number(inner.substr(5)));
}

void read_pytorch_zip(Reading& reading) {
  std::optional<ByteRange> pickle;
  walk_zip(reading, [&](const ZipEntry& entry) {
    if (entry.is_stored && cut(entry.name, '/').second == "data.pkl") pickle = entry.data;
  });
  try {
    Cursor cursor(reading.file, pickle.value_or(ByteRange()));
    if (pickle) References().read(reading, cursor);
  } catch (const Broken& end) {
    reading.doubt("data.pkl: " + end.why);  // The archive is whole, and may not be PyTorch's.
  }
  check_shards_beside(reading);
}

}  // namespace

const Format pytorch_legacy_format{"pytorch-legacy", pytorch_suffixes, "", is_legacy, read_legacy};
const Format pytorch_zip_format{"pytorch-zip", pytorch_suffixes, "", is_pytorch_zip,
                                read_pytorch_zip};

}  // namespace mm::formats
