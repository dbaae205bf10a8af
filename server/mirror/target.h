#pragma once

#include <optional>
#include <string>

#include "server/policy/routing.h"
#include "server/policy/secrets.h"
#include "server/store/records.h"

namespace mm {

// A file to mirror, however it was asked for. What it refers to must outlive it.
struct Target {
  const Url& url;
  std::string key;
  const Mapping* mapping = nullptr;
  const Rule* rule = nullptr;
  std::optional<Sha256> pin;
  Duration ttl = forever;
  Duration patience = 3s;   // How long upstream may be silent before a stale copy is served.
  bool has_sources = true;  // Without them, only a bucket can give it.

  [[nodiscard]] bool is_frozen() const { return mapping != nullptr; }
};

Target target_of(const Url& url, const Routing& routing, const Secrets& secrets);
Target target_of(const Mapping& mapping, const Secrets& secrets);

// The hash that the target's bytes must have, if one is known.
std::optional<Sha256> expected_hash(const Target& target, const Knowledge& known);

// Whether a version may be given out for the target, leaving its age aside.
bool is_usable(const Target& target, const Version& version, const std::optional<Sha256>& learned);

bool is_fresh(const Entry& entry, Duration ttl, Time now);

}  // namespace mm
