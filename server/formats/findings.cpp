#include "server/formats/findings.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"

namespace mm::formats {
namespace {

std::set<std::string, std::less<>> make_usual_imports() {
  std::set<std::string, std::less<>> all;
  const auto add = [&](std::string_view modules, std::string_view names) {
    for (const std::string_view module : split(modules, ' ')) {
      for (const std::string_view name : split(names, ' '))
        all.insert(fmt::format("{}.{}", module, name));
    }
  };
  add("builtins __builtin__", "bytearray bytes complex frozenset set slice");
  add("collections", "Counter OrderedDict");
  add("_codecs", "encode");
  add("numpy", "dtype ndarray");
  add("numpy.core.multiarray numpy._core.multiarray", "_reconstruct scalar");
  add("numpy.core.numeric numpy._core.numeric", "_frombuffer");
  add("torch._utils",
      "_rebuild_meta_tensor_no_storage _rebuild_parameter _rebuild_qtensor _rebuild_sparse_tensor "
      "_rebuild_tensor _rebuild_tensor_v2 _rebuild_tensor_v3");
  add("torch",
      "BFloat16Storage BoolStorage ByteStorage CharStorage ComplexDoubleStorage "
      "ComplexFloatStorage DoubleStorage FloatStorage HalfStorage IntStorage LongStorage "
      "QInt32Storage QInt8Storage QUInt8Storage ShortStorage Size Tensor bfloat16 bool complex128 "
      "complex64 device float16 float32 float64 float8_e4m3fn float8_e5m2 int16 int32 int64 int8 "
      "per_channel_affine per_tensor_affine qint32 qint8 quint8 uint16 uint32 uint64 uint8");
  add("torch.nn.parameter", "Parameter");
  add("torch.serialization", "_get_layout");
  add("torch.storage", "UntypedStorage");
  return all;
}

}  // namespace

bool is_usual_import(std::string_view name) {
  static const std::set<std::string, std::less<>> usual = make_usual_imports();
  return usual.contains(name);
}

std::vector<std::string> Findings::unusual_imports() const {
  std::vector<std::string> names;
  for (const auto& [name, place] : imports) {
    if (!is_usual_import(name)) names.push_back(name);
  }
  return names;
}

Json to_json(const Findings& findings) {
  return {{"format", findings.format},   {"licence", findings.licence},
          {"formats", findings.formats}, {"has_pickle", findings.has_pickle},
          {"imports", findings.imports}, {"unusual_imports", findings.unusual_imports()},
          {"unread", findings.unread},   {"unsearched", findings.unsearched}};
}

Findings findings_from(const Json& json) {
  Findings findings;
  json.at("format").get_to(findings.format);
  json.at("licence").get_to(findings.licence);
  json.at("formats").get_to(findings.formats);
  json.at("has_pickle").get_to(findings.has_pickle);
  json.at("imports").get_to(findings.imports);
  json.at("unread").get_to(findings.unread);
  json.at("unsearched").get_to(findings.unsearched);
  return findings;
}

}  // namespace mm::formats
