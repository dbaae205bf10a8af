#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/clock.h"
#include "config/mapping.h"
#include "server/policy/selector.h"

namespace mm {

// Names the rule in a refusal that the job's map did not ask for, and which so fails the job.
constexpr std::string_view policy_field = "Modelmirror-Policy";

// An operator's order to refuse something to every job, whatever its map says.
struct Ban {
  Selector subject;
  std::string reason;
  Time time;
  std::set<Sha256> hashes;  // These are refused under any URL.

  [[nodiscard]] Error denial() const;
};

class Bans {
 public:
  Bans() = default;
  explicit Bans(std::vector<Ban> bans);

  [[nodiscard]] bool empty() const { return bans_.empty(); }
  [[nodiscard]] bool has_hashes() const { return !by_hash_.empty(); }
  [[nodiscard]] const std::vector<Ban>& all() const { return bans_; }

  // The ban that refuses this key or these bytes, or null.
  [[nodiscard]] const Ban* find(std::string_view key, const std::optional<Sha256>& sha256) const;
  // The ban on a mapping's URL, its pin or one of its origins, or null.
  [[nodiscard]] const Ban* find(const Mapping& mapping) const;
  [[nodiscard]] bool reaches(const Url& authority) const;

 private:
  std::vector<Ban> bans_;
  std::map<Sha256, std::size_t> by_hash_;
};

// Bytes that a key has had, or is pinned to.
struct KnownFile {
  std::string key;
  Sha256 sha256;
  std::optional<std::uint64_t> size;
  bool is_mapped = false;
  std::vector<Url> redirects;  // See redirects_in().
};

bool covers_any(const Selector& subject, const std::vector<Url>& urls);

// What a ban does to one file of its subject.
struct BannedFile {
  Sha256 sha256;
  std::optional<std::uint64_t> size;
  std::set<std::string> keys;
  std::set<std::string> other_keys;  // Those with the same bytes that the subject does not cover.
  bool is_mapped_elsewhere = false;
  bool is_refused_by_hash = false;

  [[nodiscard]] bool is_removed() const { return is_refused_by_hash || other_keys.empty(); }
};

// Unrelated models have licences, tokenizers and base layers in common. So of a model's files, only
// the weights, and the other large files that nothing else is known to have, are refused by hash.
// A file that another mapping keeps may be that model's last copy, so it always stays.
std::vector<BannedFile> files_to_ban(const Selector& subject, const std::vector<KnownFile>& known);

}  // namespace mm
