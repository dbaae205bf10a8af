// Goes through a file, and all that is packed in it, for formats and pickles.

#include <algorithm>

#include "common/json.h"
#include "common/text.h"
#include "common/units.h"
#include "server/formats/findings.h"
#include "server/formats/licence.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/pickle.h"
#include "server/formats/readers/unpacking.h"
#include "server/formats/readers/zip.h"

namespace mm::formats {
namespace {

constexpr int max_nesting = 8;
constexpr std::size_t max_reasons = 20;
constexpr int legacy_pickles = 5;

// What else says whether some bytes are a pickle.
enum class Likelihood : std::uint8_t { unlikely, open, certain };

struct Part {
  std::string place;  // Such as "layer/model.pt: archive/data.pkl". Empty for the file itself.
  std::string name;
  int depth = 0;
  bool is_of_pytorch = false;

  [[nodiscard]] Part member(const std::string& path) const {
    const std::string shown = printable(path.substr(0, 200));
    return {place.empty() ? shown : place + ": " + shown, path, depth + 1};
  }
};

class PartSource final : public ByteSource {
 public:
  PartSource(const ByteSource& whole, ByteRange range) : whole_(whole), range_(range) {}

  [[nodiscard]] std::uint64_t size() const override { return range_.size(); }
  [[nodiscard]] Result<void> read(std::uint64_t offset, std::span<char> into) const override {
    return whole_.read(range_.begin + offset, into);
  }

 private:
  const ByteSource& whole_;
  ByteRange range_;
};

bool is_archive(std::string_view head) {
  return is_zip(head) || tar_format.recognises(head) || packing_of(head) != Packing::none;
}

// 7-Zip, RAR, an empty zip file with more behind it, and the oldest joblib.
bool is_closed_archive(std::string_view head) {
  return head.starts_with("7z\xBC\xAF") || head.starts_with("Rar!\x1A\x07") ||
         (head.starts_with("PK\5\6") && head.find("PK\3\4") != npos) || head.starts_with("ZF0x");
}

const Format* format_of_start(std::string_view head) {
  for (const Format* format : all_formats()) {
    if (format != &onnx_format && format->recognises(head)) return format;
  }
  return nullptr;
}

std::string import_name(std::string_view global) {
  const auto [module, name] = cut(global, ' ');
  return printable(fmt::format("{}{}{}", module, name.find('.') == npos ? '.' : ':', name));
}

bool is_at_blank_end(Stream& stream) {
  const std::string_view rest = stream.peek(head_size);
  return rest.size() < head_size && rest.find_first_not_of(std::string_view("\0\r\n ", 4)) == npos;
}

class Search {
 public:
  Search(Findings& findings, Budget& budget) : findings_(findings), budget_(budget) {}

  void file(const ByteSource& source, const Part& part) {
    RangeStream stream(source, {0, source.size()}, budget_);
    guarded(part, [&] {
      if (part.depth > max_nesting) give_up("its archives are nested too deeply");
      const std::string head(stream.peek(head_size));
      if (is_zip(head)) {
        zip(source, part);
      } else if (packing_of(head) != Packing::none) {
        // The length of its header can look like zlib's signature.
        if (safetensors_format.recognises(head)) leaf(stream, part);
        packed(source, part, packing_of(head));
      } else {
        leaf(stream, part);
        RangeStream again(source, {0, source.size()}, budget_);
        if (tar_format.recognises(head)) tar(again, part);
      }
    });
  }

 private:
  static void note(std::vector<std::string>& reasons, const Part& part, const std::string& why) {
    const std::string reason = part.place.empty() ? why : part.place + ": " + why;
    if (reasons.size() < max_reasons && std::ranges::count(reasons, reason) == 0)
      reasons.push_back(reason);
  }

  void guarded(const Part& part, const std::function<void()>& search) {
    try {
      search();
    } catch (const Broken& end) {
      note(findings_.unsearched, part, printable(end.why));
    } catch (const GaveUp& end) {
      note(findings_.unsearched, part, printable(end.why));
    }
  }

  void member(Stream& stream, const Part& part) {
    if (is_archive(stream.peek(head_size))) {
      file(*copy_of(stream), part);
    } else {
      leaf(stream, part);
    }
  }

  void check_whole(const Stream& stream, const Part& part) {
    if (!stream.damage().empty()) note(findings_.unsearched, part, stream.damage());
  }

  void packed(const ByteSource& source, Part part, Packing packing) {
    ++part.depth;
    RangeStream input(source, {0, source.size()}, budget_);
    const std::unique_ptr<Stream> content = unpacked(input, packing);
    if (tar_format.recognises(content->peek(head_size))) {
      // The name of a tar archive's first member can be the start of a pickle.
      leaf(*content, part);
      RangeStream again(source, {0, source.size()}, budget_);
      tar(*unpacked(again, packing), part);
      return;
    }
    member(*content, part);
    // Raw weights may have zlib's two bytes by chance.
    if (packing != Packing::zlib) check_whole(*content, part);
  }

  void tar(Stream& stream, const Part& part) {
    bool is_of_pytorch = false;
    walk_tar(stream, [&](const std::string& path, Stream& content) {
      Part inner = part.member(path);
      is_of_pytorch = is_of_pytorch || path == "sys_info" || path == "storages";
      inner.is_of_pytorch = is_of_pytorch && path.find_first_of("./") == npos;
      if (inner.is_of_pytorch) findings_.formats.try_emplace("pytorch-legacy", part.place);
      member(content, inner);
    });
    check_whole(stream, part);
  }

  void zip(const ByteSource& source, const Part& part) {
    const InspectOptions options;
    Reading reading(source, "", {}, options, budget_);
    std::vector<ZipEntry> entries;
    walk_zip(reading, [&](const ZipEntry& entry) {
      budget_.keep(sizeof entry + entry.name.size());
      entries.push_back(entry);
    });
    // PyTorch looks in the folder of the first entry, and ignores case.
    const std::string root = entries.empty() ? "" : lower(cut(entries[0].name, '/').first) + "/";
    const bool is_pytorch = std::ranges::any_of(
        entries, [&](const ZipEntry& entry) { return iequals(entry.name, root + "data.pkl"); });
    const bool is_npz = npz_format.recognises(reading.file.up_to(0, head_size));
    findings_.formats.try_emplace(is_pytorch ? "pytorch-zip" : is_npz ? "npz" : "zip", part.place);
    for (const ZipEntry& entry : entries) {
      const std::string name = lower(entry.name);
      // Storages are never unpickled, and are most of the file.
      const bool is_storage = is_pytorch && name.starts_with(root + "data/") &&
                              parse_number(name.substr(root.size() + 5));
      Part inner = part.member(entry.name);
      inner.is_of_pytorch = is_pytorch && name.starts_with(root) && name.ends_with(".pkl");
      if (!is_storage && !entry.data.empty()) zip_member(source, entry, inner);
    }
  }

  void zip_member(const ByteSource& source, const ZipEntry& entry, const Part& part) {
    if (entry.is_stored) {
      file(PartSource(source, entry.data), part);
      return;
    }
    guarded(part, [&] {
      if (!entry.is_deflated) give_up("it is encrypted, or packed in an unusual way");
      RangeStream input(source, entry.data, budget_);
      const std::unique_ptr<Stream> content = unpacked(input, Packing::deflate);
      member(*content, part);
      check_whole(*content, part);
    });
  }

  void leaf(Stream& stream, const Part& part) {
    const std::string head(stream.peek(head_size));
    if (head.empty()) return;
    if (is_closed_archive(head))
      note(findings_.unsearched, part, "this kind of archive is not opened");
    note_package_licence(stream, part);
    const Format* format = format_of_start(head);
    // ONNX has no real signature, so a member must also be named as one.
    if (!format && part.depth > 0 && has_suffix(part.name, ".onnx") && onnx_format.recognises(head))
      format = &onnx_format;
    if (format) findings_.formats.try_emplace(std::string(format->name), part.place);

    if (format == &pytorch_legacy_format) {
      legacy(stream, part);
    } else if (format == &npy_format) {
      array(stream, part);
    } else if (format) {
      pickles(stream, part, Likelihood::unlikely);
    } else {
      const bool is_promised = part.is_of_pytorch || promises_pickle(part.name);
      pickles(stream, part, is_promised ? Likelihood::certain : Likelihood::open);
    }
  }

  // Those of npm, conda and Python's source packages. inspect() finds a wheel's.
  void note_package_licence(Stream& stream, const Part& part) {
    if (!findings_.licence.empty() || part.depth == 0) return;
    if (part.name == "package/package.json" || part.name == "info/index.json") {
      const Json about = json_or_null(stream.peek(Window::block_size));
      findings_.licence = licence_in_metadata(about);
    } else if (cut(part.name, '/').second == "PKG-INFO") {
      findings_.licence = licence_in_package(stream.peek(Window::block_size));
    }
  }

  void legacy(Stream& stream, Part part) {
    part.is_of_pytorch = true;
    for (int count = 0; count < legacy_pickles; ++count) {
      if (!one_pickle(stream, part, Likelihood::certain).has_ended) return;
    }
    pickles(stream, part, Likelihood::unlikely);
  }

  // The header is Python, which has many ways to say "object". So the data is always looked at.
  void array(Stream& stream, const Part& part) {
    const std::string_view head = stream.peek(head_size);
    if (head.size() < 12) return;
    const bool has_objects = head.substr(0, head.find('\n', 12)).find("'|O'") != npos;
    stream.skip(head[6] == 1 ? 10ULL + little_endian<std::uint16_t>(head.substr(8))
                             : 12ULL + little_endian<std::uint32_t>(head.substr(8)));
    pickles(stream, part, has_objects ? Likelihood::certain : Likelihood::unlikely);
  }

  // A loader may read several from one file.
  void pickles(Stream& stream, const Part& part, Likelihood likelihood) {
    bool has_had_one = false;
    while (true) {
      const Attempt attempt = one_pickle(stream, part, likelihood);
      if (has_had_one && !attempt.is_pickle && !attempt.has_ended)
        note(findings_.unread, part, "other data follows the pickle, and may hold more");
      has_had_one = has_had_one || attempt.is_pickle;
      if (!attempt.has_ended || is_at_blank_end(stream)) return;
      if (likelihood == Likelihood::certain) likelihood = Likelihood::open;
    }
  }

  struct Attempt {
    bool is_pickle = false;
    bool has_ended = false;
  };

  // Bytes without a signature count as a pickle once they would do what only a pickle does.
  Attempt one_pickle(Stream& stream, const Part& part, Likelihood likelihood) {
    budget_.spend(100);
    Attempt attempt{likelihood == Likelihood::certain ||
                    (likelihood == Likelihood::open && has_pickle_signature(stream.peek(3)))};
    std::set<std::string, std::less<>> globals;
    const PickleVisitor collect = [&](const PickleValue& value) {
      if (!value.is_global || globals.contains(value.text)) return;
      budget_.keep(256 + 4 * value.text.size() + part.place.size());
      globals.emplace(value.text);
    };
    PickleProgress progress;
    std::string failure;
    try {
      walk_pickle(stream, collect, progress);
      attempt.has_ended = true;
      const bool is_whole_file = likelihood == Likelihood::open && stream.peek(1).empty();
      attempt.is_pickle = attempt.is_pickle || progress.has_imported || is_whole_file;
    } catch (const Broken& end) {
      failure = end.why;
      attempt.is_pickle = attempt.is_pickle || (progress.has_imported && progress.has_acted);
    } catch (const GaveUp& end) {
      failure = end.why;
      attempt.is_pickle = attempt.is_pickle || progress.has_imported;
      if (!attempt.is_pickle) note(findings_.unsearched, part, end.why);
    }
    if (!attempt.is_pickle) return attempt;

    findings_.has_pickle = true;
    if (!part.is_of_pytorch) findings_.formats.try_emplace("pickle", part.place);
    for (const std::string& global : globals)
      findings_.imports.try_emplace(import_name(global), part.place);
    for (const std::string& why : {progress.hidden_import, failure}) {
      if (!why.empty()) note(findings_.unread, part, why);
    }
    return attempt;
  }

  Findings& findings_;
  Budget& budget_;
};

// A small archive must not be able to keep a thread busy for long.
Budget budget_for_search(std::uint64_t size, bool thorough) {
  const Budget quick = Budget::of(false);
  return thorough ? Budget{8 * quick.steps + 32 * size, 512 * mib} : quick;
}

}  // namespace

bool promises_pickle(std::string_view name) {
  // macOS puts a file's attributes beside it, under such a name.
  return has_suffix(name, ".pkl .pickle .joblib") &&
         !name.substr(name.rfind('/') + 1).starts_with("._");
}

Result<Findings> findings_in(const ByteSource& file, const std::string& name, bool thorough) {
  std::string head(std::min<std::uint64_t>(file.size(), head_size), '\0');
  MM_TRY(file.read(0, head));
  // inspect() would unpack all of it, for nothing that is wanted here.
  const Result<Report> report = gzip_format.recognises(head)
                                    ? Report{.format = "gzip"}
                                    : inspect(file, "", {}, {.thorough = thorough});
  if (!report) return report.error();
  Findings findings{.licence = report->facts.value("licence", "")};
  // Raw weights may start as ONNX does, but do not go on like it.
  if (report->format != "unknown" && (report->format != "onnx" || !report->find(Fault::broken))) {
    findings.format = report->format;
    findings.formats.emplace(report->format, "");
  }
  try {
    Budget budget = budget_for_search(file.size(), thorough);
    Search(findings, budget).file(file, {.name = name});
  } catch (const Unreadable& failure) {
    return failure.error;
  }
  const auto pickle = findings.formats.find("pickle");
  if (findings.format == "unknown" && pickle != findings.formats.end() && pickle->second.empty())
    findings.format = "pickle";
  return findings;
}

}  // namespace mm::formats
