#include "config/presets.h"

#include <array>
#include <span>

#include <fmt/format.h>
#include <algorithm>
#include "config/fields.h"
#include "server/protocols/oci/names.h"

namespace mm {
namespace {

// Each names files only. Pages, APIs and package indexes on the same hosts change all the time.
constexpr auto model_homes = std::to_array<std::string_view>({
    // Hugging Face. Its clients need a repository's listings as well as its files.
    "https://huggingface.co/**/resolve/**",
    "https://huggingface.co/api/models/**",
    "https://huggingface.co/api/datasets/**",
    "https://huggingface.co/api/spaces/**",
    "https://huggingface.co/api/kernels/**",
    // GitHub. Without its query, a blob URL is a page.
    "https://github.com/*/*/raw/**",
    "https://github.com/*/*/blob/**?raw=true",
    "https://github.com/*/*/blob/**?raw=True",
    "https://github.com/*/*/blob/**?raw=1",
    "https://github.com/*/*/releases/download/**",
    "https://github.com/*/*/releases/latest/download/**",
    "https://github.com/*/*/zipball/**",
    "https://raw.githubusercontent.com/**",
    "https://media.githubusercontent.com/media/**",
    "https://gist.github.com/*/*/raw/**",
    "https://gist.githubusercontent.com/*/*/raw/**",
    // PyTorch. Its /whl is a package index.
    "*://download.pytorch.org/models/**",
    "*://download.pytorch.org/torchaudio/**",
    "*://download.pytorch.org/tutorial/**",
    "*://dl.fbaipublicfiles.com/**",
    "*://ossci-datasets.s3.amazonaws.com/**",
    "*://www.cs.toronto.edu/~kriz/*.tar.gz",
    "https://storage.googleapis.com/vit_models/**",
    // Whisper, CLIP and tiktoken.
    "https://openaipublic.azureedge.net/**",
    "https://openaipublic.blob.core.windows.net/**",
    // OpenMMLab, PaddlePaddle and scikit-learn.
    "*://download.openmmlab.com/**/*.pth",
    "https://paddle-model-ecology.bj.bcebos.com/**",
    "https://ndownloader.figshare.com/files/*",
    // Kaggle and ModelScope. These are the routes that give files.
    "https://www.kaggle.com/api/v1/models/**/download",
    "https://www.kaggle.com/api/v1/models/**/download/**",
    "https://modelscope.cn/api/v1/models/*/*/repo?*FilePath=*",
    "https://www.modelscope.cn/api/v1/models/*/*/repo?*FilePath=*",
    "https://www.modelscope.ai/api/v1/models/*/*/repo?*FilePath=*",
    // TensorFlow and Keras.
    "https://tfhub.dev/**?tf-hub-format=compressed",
    "https://www.kaggle.com/models/**?tf-hub-format=compressed",
    "*://storage.googleapis.com/mediapipe-assets/**",
    "*://download.tensorflow.org/**",
    "*://storage.googleapis.com/download.tensorflow.org/**",
    "*://storage.googleapis.com/tensorflow/keras-applications/**",
    "*://storage.googleapis.com/tensorflow/tf-keras-datasets/**",
    "*://storage.googleapis.com/keras-applications/**",
    "*://storage.googleapis.com/tfhub-modules/**",
    "*://storage.googleapis.com/tfhub-lite-models/**",
    "*://storage.googleapis.com/mediapipe-models/**",
    "*://storage.googleapis.com/mobilenet_v2/**",
    "*://storage.googleapis.com/mobilenet_v3/**",
    // OpenVINO. Its /simple is a package index.
    "https://storage.openvinotoolkit.org/repositories/open_model_zoo/**",
    "https://storage.openvinotoolkit.org/repositories/openvino_notebooks/**",
    "https://storage.openvinotoolkit.org/data/**",
    "https://download.01.org/opencv/**",
    // MindSpore.
    "https://download.mindspore.cn/model_zoo/**",
    "https://download.mindspore.cn/models/**",
    "https://download.mindspore.cn/toolkits/**",
    "https://download.mindspore.cn/vision/**",
    "https://download-mindspore.osinfra.cn/toolkits/**",
    // Zenodo. The last is the one route of its API that gives a file.
    "https://zenodo.org/record/*/files/**",
    "https://zenodo.org/records/*/files/**",
    "https://zenodo.org/api/records/*/files/**/content",
});

constexpr auto s3_hosts = std::to_array<std::string_view>({
    "https://s3.amazonaws.com/**",
    "https://s3.**.amazonaws.com/**",
    "https://**.s3.amazonaws.com/**",
    "https://**.s3.**.amazonaws.com/**",
});

constexpr auto git_hosts =
    std::to_array<std::string_view>({"github.com", "gitlab.com", "huggingface.co"});

// What git and Git LFS read, and the URLs that the mirror makes up for it.
constexpr auto git_reads = std::to_array<std::string_view>({
    "**/info/refs?service=git-upload-pack",
    "**/git-upload-pack",
    "**/modelmirror-refs",
    "**/modelmirror-pack/**",
    "**/objects/batch",
    "**/objects/sha256:*",
});

// The smart HTTP protocol and Git LFS's API, on any host.
constexpr auto git_paths = std::to_array<std::string_view>({
    "*://**/**/info/refs?service=git-*",
    "*://**/**/git-upload-pack",
    "*://**/**/git-receive-pack",
    "*://**/**/info/lfs/**",
});

constexpr auto package_registries = std::to_array<std::string_view>({
    "https://pypi.org/**",
    "https://pypi.python.org/**",
    "https://files.pythonhosted.org/**",
    "https://download.pytorch.org/whl/**",
    "https://conda.anaconda.org/**",
    "https://repo.anaconda.com/**",
    "https://registry.npmjs.org/**",
    "https://registry.yarnpkg.com/**",
    "https://crates.io/**",
    "https://index.crates.io/**",
    "https://static.crates.io/**",
    "https://static.rust-lang.org/**",
    "https://proxy.golang.org/**",
    "https://sum.golang.org/**",
    "https://repo.maven.apache.org/**",
    "https://repo1.maven.org/**",
    "https://plugins.gradle.org/**",
    "https://rubygems.org/**",
    "https://index.rubygems.org/**",
    "https://api.nuget.org/**",
    "*://deb.debian.org/**",
    "*://security.debian.org/**",
    "*://archive.ubuntu.com/**",
    "*://**.archive.ubuntu.com/**",
    "*://security.ubuntu.com/**",
    "*://ports.ubuntu.com/**",
    "*://dl-cdn.alpinelinux.org/**",
});

std::vector<Rule> rules_from(std::span<const std::string_view> patterns, Action action) {
  std::vector<Rule> rules;
  for (const std::string_view pattern : patterns) {
    rules.push_back({.match = Pattern::parse(pattern).value(), .action = action});
  }
  return rules;
}

}  // namespace

std::vector<Rule> git_rules(std::string_view origin) {
  std::vector<Rule> rules;
  rules.reserve(git_reads.size());
  for (const std::string_view path : git_reads)
    rules.push_back({.match = Pattern::parse(fmt::format("{}/{}", origin, path)).value()});
  return rules;
}

Result<std::vector<Rule>> preset_rules(std::string_view name) {
  if (name == "git") return rules_from(git_paths, Action::pass);
  if (name == "packages") return rules_from(package_registries, Action::pass);
  if (name == "models") {
    std::vector<Rule> rules = rules_from(model_homes, Action::mirror);
    // Jobs write to buckets, and one object has several URLs, so each read is confirmed.
    for (const std::string_view pattern : s3_hosts)
      rules.push_back({.match = Pattern::parse(pattern).value(), .ttl = 0s});
    for (const std::string_view host : oci::usual_registries())
      rules.push_back({.match = Pattern::parse(fmt::format("https://{}/v2/**", host)).value()});
    for (const std::string_view host : git_hosts)
      std::ranges::move(git_rules(fmt::format("https://{}", host)), std::back_inserter(rules));
    return rules;
  }
  return unknown_name("preset", name,
                      std::to_array<std::string_view>({"models", "git", "packages"}));
}

}  // namespace mm
