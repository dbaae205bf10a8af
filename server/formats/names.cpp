#include "server/formats/names.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/encoding.h"
#include "common/text.h"

namespace mm::formats {
namespace {

constexpr std::size_t max_name_length = 1024;
constexpr std::uint64_t max_shards = 10'000;

std::string_view stem_of(std::string_view name) { return name.substr(0, name.rfind('.')); }

// "x.onnx" for "x.onnx_data", "x.onnx.data" and "x.onnx_data_1".
std::optional<std::string> onnx_model_in(std::string_view name) {
  const std::size_t at = std::min(name.rfind(".onnx_"), name.rfind(".onnx.data"));
  if (at == std::string_view::npos) return std::nullopt;
  return std::string(name.substr(0, at)) + ".onnx";
}

}  // namespace

std::optional<std::string> safe_name(std::string_view name) {
  const auto is_forbidden = [](unsigned char c) { return c < 0x20 || c == 0x7F || c == '\\'; };
  // A colon alone is no scheme: PyTorch exports weights to files such as "onnx::MatMul_12".
  if (name.size() > max_name_length || name.starts_with('/') ||
      name.find(":/") != std::string_view::npos || std::ranges::any_of(name, is_forbidden)) {
    return std::nullopt;
  }
  std::string safe;
  while (!name.empty()) {
    const auto [part, rest] = cut(name, '/');
    name = rest;
    if (part == "..") return std::nullopt;
    if (!part.empty() && part != ".") safe.append(safe.empty() ? "" : "/").append(part);
  }
  if (safe.empty()) return std::nullopt;
  return safe;
}

std::string file_name_of(const Url& url) {
  const std::string path = percent_decode(url.path());
  return path.substr(path.rfind('/') + 1);
}

Result<Url> url_beside(const Url& url, std::string_view name) {
  const std::string_view folder = url.path().substr(0, url.path().rfind('/') + 1);
  return Url::parse(fmt::format("{}{}{}{}{}", url.origin(), folder,
                                percent_encode(name, "/:@!$&'()*+,;="),
                                url.query().empty() ? "" : "?", url.query()));
}

bool is_mindrecord_name(std::string_view name) {
  return has_suffix(name.substr(0, name.find_last_not_of("0123456789") + 1), ".mindrecord .mr");
}

bool may_belong_to_set(std::string_view name) {
  // MindRecord files often have no extension at all.
  return name.find('.') == std::string_view::npos || is_mindrecord_name(name) ||
         has_suffix(name, ".xml .bin .onnx .data .weights .db .index.json") ||
         onnx_model_in(name) || ShardName::parse(name);
}

std::vector<std::string> companions_by_name(std::string_view name) {
  std::vector<std::string> names;
  if (const std::optional<ShardName> shard = ShardName::parse(name)) {
    for (std::uint64_t number = 1; number <= shard->count; ++number) {
      if (number != shard->number) names.push_back(shard->sibling(number));
    }
    if (!has_suffix(name, ".gguf")) names.push_back(shard->index());
  } else if (const std::optional<std::string> model = onnx_model_in(name)) {
    names = {*model};
  } else if (has_suffix(name, ".xml")) {
    names = {with_extension(name, ".bin")};
  } else if (has_suffix(name, ".bin")) {
    names = {with_extension(name, ".xml"), with_extension(name, ".onnx")};
  } else if (has_suffix(name, ".data .weights")) {
    names = {with_extension(name, ".onnx")};
  } else if (has_suffix(name, ".db")) {
    names = {std::string(stem_of(name))};
  } else if (is_mindrecord_name(name)) {
    names = {std::string(name) + ".db"};
  }
  std::erase_if(names, [](const std::string& each) { return safe_name(each) != each; });
  return names;
}

std::optional<ShardName> ShardName::parse(std::string_view name) {
  if (!has_suffix(name, ".safetensors .gguf .bin")) return std::nullopt;
  const std::string_view stem = stem_of(name);
  const std::size_t of = stem.rfind("-of-");
  if (of == std::string_view::npos || of == 0) return std::nullopt;
  const std::size_t dash = stem.rfind('-', of - 1);
  if (dash == std::string_view::npos) return std::nullopt;

  const std::string_view number_text = stem.substr(dash + 1, of - dash - 1);
  const std::string_view count_text = stem.substr(of + 4);
  const std::uint64_t number = parse_number(number_text).value_or(0);
  const std::uint64_t count = parse_number(count_text).value_or(0);
  if (number == 0 || number > count || count > max_shards) return std::nullopt;
  return ShardName{.prefix = std::string(stem.substr(0, dash)),
                   .number = number,
                   .count = count,
                   .extension = std::string(name.substr(stem.size())),
                   .number_width = number_text.starts_with('0') ? number_text.size() : 1,
                   .count_width = count_text.size()};
}

std::string ShardName::sibling(std::uint64_t other) const {
  return fmt::format("{}-{:0{}}-of-{:0{}}{}", prefix, other, number_width, count, count_width,
                     extension);
}

bool has_suffix(std::string_view name, std::string_view suffixes) {
  return std::ranges::any_of(split(suffixes, ' '), [&](std::string_view suffix) {
    return name.size() > suffix.size() && iequals(name.substr(name.size() - suffix.size()), suffix);
  });
}

std::string with_extension(std::string_view name, std::string_view extension) {
  return std::string(stem_of(name)).append(extension);
}

}  // namespace mm::formats
