#include "server/policy/bans.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "common/text.h"
#include "common/units.h"

namespace mm {
namespace {

// Below this size, a file with the name of weights may be one that many models have.
constexpr std::uint64_t least_weights_size = 64 * kib;
constexpr std::uint64_t least_large_size = 1 * mib;

bool has_ending(std::string_view key, std::span<const std::string_view> endings) {
  const std::string path = lower(cut(key, '?').first);
  return std::ranges::any_of(endings, [&](auto ending) { return path.ends_with(ending); });
}

bool has_name_of_weights(std::string_view key) {
  static constexpr auto endings = std::to_array<std::string_view>(
      {".bin", ".ckpt", ".gguf", ".h5", ".joblib", ".keras", ".msgpack", ".npz", ".onnx", ".pb",
       ".pkl", ".pt", ".pth", ".safetensors", ".tflite"});
  return has_ending(key, endings);
}

bool has_name_of_vocabulary(std::string_view key) {
  static constexpr auto endings =
      std::to_array<std::string_view>({".json", ".model", ".tiktoken", ".txt"});
  return has_ending(key, endings);
}

bool identifies_model(const BannedFile& file) {
  if (file.is_mapped_elsewhere) return false;
  if (std::ranges::any_of(file.keys, has_name_of_weights))
    return file.size.value_or(least_weights_size) >= least_weights_size;
  return file.other_keys.empty() && file.size.value_or(0) >= least_large_size &&
         std::ranges::none_of(file.keys, has_name_of_vocabulary);
}

}  // namespace

Error Ban::denial() const {
  return {.code = Errc::denied,
          .cause = fmt::format("the mirror's operator has banned {}{}{}", subject.name(),
                               reason.empty() ? "" : ": ", reason),
          .remedy = "use another file, or have the ban lifted with: modelmirror unban",
          .headers = {{std::string(policy_field), "ban"}}};
}

Bans::Bans(std::vector<Ban> bans) : bans_(std::move(bans)) {
  for (std::size_t at = 0; at < bans_.size(); ++at) {
    for (const Sha256& sha256 : bans_[at].hashes) by_hash_.emplace(sha256, at);
  }
}

const Ban* Bans::find(std::string_view key, const std::optional<Sha256>& sha256) const {
  if (bans_.empty()) return nullptr;
  if (const Result<Url> url = Url::parse(key)) {
    const KnownName known = known_name_of(*url);
    const auto ban = std::ranges::find_if(
        bans_, [&](const Ban& each) { return each.subject.covers(*url, known); });
    if (ban != bans_.end()) return &*ban;
  }
  const auto found = sha256 ? by_hash_.find(*sha256) : by_hash_.end();
  return found != by_hash_.end() ? &bans_[found->second] : nullptr;
}

const Ban* Bans::find(const Mapping& mapping) const {
  for (const Url& source : origins_of(mapping)) {
    if (const Ban* ban = find(source.str(), std::nullopt)) return ban;
  }
  return find(mapping.url.str(), mapping.sha256);
}

bool Bans::reaches(const Url& authority) const {
  return std::ranges::any_of(bans_, [&](const Ban& ban) { return ban.subject.reaches(authority); });
}

bool covers_any(const Selector& subject, const std::vector<Url>& urls) {
  return std::ranges::any_of(urls, [&](const Url& url) { return subject.covers(url.str()); });
}

std::vector<BannedFile> files_to_ban(const Selector& subject, const std::vector<KnownFile>& known) {
  std::map<Sha256, BannedFile> files;
  if (const std::optional<Sha256>& hash = subject.hash()) files[*hash].sha256 = *hash;
  for (const KnownFile& file : known) {
    if (subject.covers(file.key) || covers_any(subject, file.redirects))
      files[file.sha256].keys.insert(file.key);
  }
  for (const KnownFile& file : known) {
    const auto found = files.find(file.sha256);
    if (found == files.end()) continue;
    BannedFile& banned = found->second;
    banned.sha256 = file.sha256;
    if (file.size) banned.size = file.size;
    if (file.key.empty() || banned.keys.contains(file.key)) continue;
    banned.other_keys.insert(file.key);
    banned.is_mapped_elsewhere = banned.is_mapped_elsewhere || file.is_mapped;
  }
  std::vector<BannedFile> all;
  all.reserve(files.size());
  for (auto& [sha256, file] : files) {
    file.is_refused_by_hash =
        subject.hash() || (subject.is_one_file() ? file.size != 0U : identifies_model(file));
    all.push_back(std::move(file));
  }
  return all;
}

}  // namespace mm
