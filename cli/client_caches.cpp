#include "cli/client_caches.h"

#include <array>
#include <string_view>
#include <system_error>

#include "common/text.h"
#include "config/machine.h"

namespace mm::cli {
namespace {

struct ClientCache {
  std::string_view variable;
  std::string_view usual_place;  // Under the home folder. Needed only if something is kept.
  std::string_view kept;         // Entries other than downloads, separated by spaces.
};

constexpr auto client_caches = std::to_array<ClientCache>({
    // pooch has a folder here for each project, so only what tools have installed is kept.
    {"XDG_CACHE_HOME", ".cache",
     "Cypress bazel bazelisk ccache deno go-build modelmirror ms-playwright nix node node-gyp "
     "pre-commit puppeteer pypoetry rattler sccache selenium yarn"},
    {"HF_HOME", ".cache/huggingface", "token stored_tokens accelerate"},
    {"TORCH_HOME", ".cache/torch", "hub/trusted_list"},
    {"KERAS_HOME", ".keras", "keras.json"},
    {"TFDS_DATA_DIR", "tensorflow_datasets", "downloads/manual"},
    {"TEST_DATA_ROOT_PATH"},  // TVM
    {"TFHUB_CACHE_DIR"},
    {"KAGGLEHUB_CACHE"},
    {"MODELSCOPE_CACHE"},
    {"MXNET_HOME"},
    {"ONNX_HOME"},
    {"SCIKIT_LEARN_DATA"},
    {"TIKTOKEN_CACHE_DIR"},
    {"PIP_CACHE_DIR"},
    {"UV_CACHE_DIR"},
    {"npm_config_cache"},
});

// Each overrides a variable above. Some cause a warning, so they are set only if already set.
constexpr auto overriding_variables = std::to_array<std::string_view>(
    {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_ASSETS_CACHE", "HUGGINGFACE_ASSETS_CACHE",
     "HF_XET_CACHE", "HF_MODULES_CACHE", "HF_DATASETS_CACHE",
     "HF_DATASETS_DOWNLOADED_DATASETS_PATH", "HF_DATASETS_EXTRACTED_DATASETS_PATH",
     "TRANSFORMERS_CACHE", "PYTORCH_TRANSFORMERS_CACHE", "PYTORCH_PRETRAINED_BERT_CACHE",
     "SENTENCE_TRANSFORMERS_HOME", "NPM_CONFIG_CACHE"});

fs::path users_place(const ClientCache& cache) {
  const fs::path home = environment_variable("HOME");
  const std::string named = environment_variable(std::string(cache.variable));
  if (named.starts_with("~/")) return home / named.substr(2);
  if (!named.empty()) return named;
  const std::string shared = environment_variable("XDG_CACHE_HOME");
  const auto [first, rest] = cut(cache.usual_place, '/');
  return first == ".cache" && !shared.empty() ? fs::path(shared) / rest : home / cache.usual_place;
}

Result<void> make_cache(const ClientCache& cache, const fs::path& place) {
  std::error_code failure;
  fs::create_directories(place, failure);
  for (const std::string_view name : split(cache.kept, ' ')) {
    std::error_code absent;
    const fs::path own = fs::canonical(users_place(cache) / name, absent);
    if (absent) continue;
    if (!failure) fs::create_directories((place / name).parent_path(), failure);
    if (!failure) fs::create_symlink(own, place / name, failure);
  }
  if (failure) return disk_error(failure.value(), "create", place);
  return {};
}

}  // namespace

Result<std::vector<Variable>> empty_client_caches(const fs::path& folder) {
  std::vector<ClientCache> caches(client_caches.begin(), client_caches.end());
  for (const std::string_view name : overriding_variables) {
    if (!environment_variable(std::string(name)).empty()) caches.push_back({name});
  }
  std::vector<Variable> variables;
  for (const ClientCache& cache : caches) {
    const fs::path place = folder / cache.variable;
    MM_TRY(make_cache(cache, place));
    variables.push_back({std::string(cache.variable), place.string()});
  }
  return variables;
}

}  // namespace mm::cli
