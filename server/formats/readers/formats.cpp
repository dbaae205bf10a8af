#include "server/formats/readers/formats.h"

#include <array>

#include "server/formats/names.h"

namespace mm::formats {
namespace {

const Format* format_by_content(std::string_view head, std::string_view name) {
  // ONNX has no real signature, so raw weights may have it by chance.
  const bool may_be_raw = has_suffix(name, ".bin .data .onnx_data .weights");
  for (const Format* format : all_formats()) {
    if (format->recognises(head) && (format != &onnx_format || !may_be_raw)) return format;
  }
  return nullptr;
}

const Format* format_by_name(std::string_view name) {
  for (const Format* format : all_formats()) {
    if (has_suffix(name, format->sole_suffixes)) return format;
  }
  return nullptr;
}

}  // namespace

std::span<const Format* const> all_formats() {
  static const std::array formats = {&lfs_pointer_format,
                                     &gguf_format,
                                     &npy_format,
                                     &hdf5_format,
                                     &mindrecord_index_format,
                                     &sqlite_format,
                                     &pytorch_zip_format,
                                     &npz_format,
                                     &zip_format,
                                     &pytorch_legacy_format,
                                     &tflite_format,
                                     &mindrecord_format,
                                     &safetensors_format,
                                     &tar_format,
                                     &gzip_format,
                                     &shard_index_format,
                                     &openvino_format,
                                     &web_page_format,
                                     &onnx_format};
  return formats;
}

void read_any(Reading& reading) {
  const Format* format = format_by_content(reading.file.up_to(0, head_size), reading.name);
  reading.report.claimed = format != nullptr && has_suffix(reading.name, format->suffixes);
  if (!format) format = format_by_name(reading.name);
  if (!format) give_up("its format is not known");
  reading.report.format = format->name;
  if (reading.file.size() == 0) broken("the file is empty");
  format->read(reading);
}

}  // namespace mm::formats
