#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats {

// How much of a file's start is enough to recognise it.
constexpr std::size_t head_size = 4096;

// A format joins by defining one of these, and by a place in all_formats().
struct Format {
  std::string_view name;
  std::string_view suffixes;       // The names that claim it, separated by spaces.
  std::string_view sole_suffixes;  // Those among them that can mean nothing else.
  bool (*recognises)(std::string_view head);
  void (*read)(Reading& reading);
};

extern const Format lfs_pointer_format;
extern const Format gguf_format;
extern const Format npy_format;
extern const Format hdf5_format;
extern const Format mindrecord_index_format;
extern const Format sqlite_format;
extern const Format pytorch_zip_format;
extern const Format npz_format;
extern const Format zip_format;
extern const Format pytorch_legacy_format;
extern const Format tflite_format;
extern const Format mindrecord_format;
extern const Format safetensors_format;
extern const Format shard_index_format;
extern const Format gzip_format;
extern const Format tar_format;
extern const Format openvino_format;
extern const Format web_page_format;
extern const Format onnx_format;

// In the order in which they are tried, the surest signature first.
std::span<const Format* const> all_formats();

// Reads a file as whatever it turns out to be.
void read_any(Reading& reading);

// "a Git LFS pointer", "a web page" or "an error message", if that stands in for raw weights.
std::optional<std::string_view> impostor_in(Window& file);

}  // namespace mm::formats
