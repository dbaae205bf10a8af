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

constexpr auto registry_paths = std::to_array<std::string_view>({
    "*://**:*/v2/**/manifests/*",
    "*://**:*/v2/**/blobs/sha256:*",
    "*://**:*/v2/**/referrers/sha256:*",
    "*://**:*/v2/**/tags/list",
});

// The note by which this built-in rule is told from the user's.
constexpr std::string_view guess_note = "a name with an extension is likely a file";

constexpr auto pages_and_indexes = std::to_array<std::string_view>({
    "*://api.*.*:*/**",
    "*://**/**/api/**",
    "*://**/**/simple/**",
    "*://**/**/*repodata*",
    "*://**/**/index.*",
    "*://**/**/10.*/**",  // A DOI.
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
  const auto add_all = [&](const std::vector<Rule>& rules) {
    std::ranges::copy(rules, std::back_inserter(map.rules));
  };
  add_all(preset_rules("models").value());
  add_all(git_rules("*://**:*"));
  for (const std::string_view pattern : registry_paths) add(pattern, Action::mirror);
  for (const std::string_view extension : model_extensions) {
    add(fmt::format("*://**/**/*.{}", extension), Action::mirror);
  }
  for (const std::string_view pattern : pages_and_indexes) add(pattern, Action::record);
  add("*://**/**/*.*", Action::mirror);
  map.rules.back().note = guess_note;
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

bool is_guess(const Rule& rule) { return rule.note == guess_note; }

bool is_built_in(const Rule& rule) {
  return std::ranges::find(pages_and_indexes, rule.match.str()) != pages_and_indexes.end();
}

const Rule* registry_rule_for(const Url& url) {
  static const UrlMap registries{.rules = preset_rules("packages").value()};
  return registries.rule_for(url);
}

std::string pass_pattern_for(const Url& url) {
  const Rule* registry = registry_rule_for(url);
  return registry != nullptr ? registry->match.str()
                             : fmt::format("{}{}", url.origin(), url.path());
}

}  // namespace mm
