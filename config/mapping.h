#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <memory>
#include <span>
#include "common/headers.h"
#include "common/sha256.h"
#include "common/url.h"

namespace mm {

struct RecordedReply;

// Makes a mapping stand for a whole revision of a repository; see snapshot.h.
struct Snapshot {
  std::string commit;
  std::vector<std::string> include;

  bool operator==(const Snapshot&) const = default;
};

// Makes a mapping stand for a reply, whose body is its file; see reply_mapping.h.
struct MappedReply : std::shared_ptr<const RecordedReply> {
  bool operator==(const MappedReply& other) const;
};

// One URL that keeps giving the same bytes.
struct Mapping {
  Url url;
  std::optional<Sha256> sha256;
  std::optional<std::uint64_t> size;
  std::vector<Url> sources;  // Empty when the URL is its own source.
  std::string path;          // Under /files, decoded and with no leading slash; may be empty.
  std::string note;
  std::optional<Snapshot> snapshot;
  // From one job's map, so what it fetches is kept apart from other jobs'. See Target::scope.
  bool is_scoped = false;
  std::string accept;  // Sent to the sources, for a host that chooses the file by that field.
  Headers headers;     // Sent with the file, wherever its bytes have come from.
  MappedReply reply;

  [[nodiscard]] std::span<const Url> sources_or_url() const {
    return sources.empty() ? std::span(&url, 1) : std::span(sources);
  }
  bool operator==(const Mapping&) const = default;
};

// Its sources, and where its link is known to lead.
std::vector<Url> origins_of(const Mapping& mapping);

}  // namespace mm
