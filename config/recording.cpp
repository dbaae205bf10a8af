#include "config/recording.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"
#include "config/presets.h"

namespace mm {
namespace {

constexpr auto model_extensions = std::to_array<std::string_view>(
    {"bin",   "caffemodel", "ckpt",    "engine",      "ggml",       "gguf",     "h5",
     "hdf5",  "joblib",     "keras",   "mindir",      "mindrecord", "mlmodel",  "msgpack",
     "nemo",  "npy",        "npz",     "onnx",        "ort",        "params",   "pb",
     "pbtxt", "pdiparams",  "pdmodel", "pdparams",    "pkl",        "prototxt", "pt",
     "pte",   "pth",        "rec",     "safetensors", "t7",         "tflite",   "tfrecord",
     "torch", "weights"});

constexpr auto pages_and_indexes = std::to_array<std::string_view>({
    "*://api.*.*:*/**",
    "*://**/**/api/**",
    "*://**/**/simple/**",
    "*://**/v2/",  // A container registry says here how to log in.
    "*://**/**/dists/**",
    "*://**/**/*repodata*",
    "*://**/**/index.*",
    "*://**/**/*.html",
    "*://**/**/*.htm",
    "*://**/**/*.php",
    "*://**/**/*.asp",
    "*://**/**/*.aspx",
    "*://**/**/*.jsp",
    "*://**/**/*.cgi",
    "https://github.com/*/*",
    "https://github.com/*/*/blob/**",
    "https://github.com/*/*/tree/**",
    "https://github.com/*/*/releases/tag/**",
});

UrlMap make_recording_map() {
  UrlMap map;
  const auto add = [&](std::string_view pattern, Action action) {
    map.rules.push_back({.match = Pattern::parse(pattern).value(), .action = action});
  };
  for (const std::string_view preset : {"models", "git", "packages"}) {
    std::ranges::copy(preset_rules(preset).value(), std::back_inserter(map.rules));
  }
  for (const std::string_view extension : model_extensions) {
    add(fmt::format("*://**/**/*.{}", extension), Action::mirror);
  }
  for (const std::string_view pattern : pages_and_indexes) add(pattern, Action::pass);
  add("*://**/**/*.*", Action::mirror);
  return map;
}

}  // namespace

bool has_model_name(const Url& url) {
  const std::string path = lower(url.path());
  const std::size_t dot = path.rfind('.');
  return dot != std::string::npos &&
         std::ranges::find(model_extensions, path.substr(dot + 1)) != model_extensions.end();
}

const UrlMap& recording_map() {
  static const UrlMap map = make_recording_map();
  return map;
}

bool is_binary_answer(const Headers& answer) {
  const std::string type = lower(trim(cut(answer.get("Content-Type"), ';').first));
  return istarts_with(answer.get("Content-Disposition"), "attachment") ||
         type.ends_with("/octet-stream") || type.ends_with("zip") || type.ends_with("/x-tar");
}

}  // namespace mm
