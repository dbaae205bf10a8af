#pragma once

#include <span>
#include <vector>

#include "common/extents.h"
#include "common/sha256.h"
#include "server/policy/selection.h"

// Downloaders resume without If-Range, so only the mirror can keep them from appending the end of
// one version to the start of another. The mirror decides from its record of what it has sent.
namespace mm {

// A short hash of a text, the same in every build.
std::uint64_t fingerprint(std::string_view text);

// Names the bytes of a response, as far as they are known. The numbers are fingerprints.
struct ContentId {
  std::uint64_t fetch = 0;  // Bytes of one fetch pass or fail together.
  std::uint64_t etag = 0;
  std::uint64_t sha256 = 0;  // 0 until the bytes have passed.
  // True if no hash will be checked. Upstream's validator, from which the ETag is made, then
  // decides.
  bool trusts_etag = true;

  static ContentId of_file(const Sha256& sha256, std::string_view etag);
  static ContentId of_fetch(std::string_view name, std::string_view etag, HashTrust hash_trust,
                            const std::optional<Sha256>& passed);

  [[nodiscard]] bool is_same_as(const ContentId& other) const;
};

// What one client has been sent of one version. A client may have lost the end of any response.
struct Delivery {
  ContentId content;
  Extents ranges;           // Sent in 206 responses, until they add up to the file.
  std::uint64_t start = 0;  // Length of the longest unfinished 200. It may have gone unread.
  std::vector<ByteRange> under_way;         // Being sent now, or when the process was killed.
  std::optional<std::uint64_t> whole_size;  // Set once the whole file has been sent.
  std::optional<std::uint64_t> refused_at;  // Where the client's resume was refused.
  Time time;
  // What the client had of this version before it was sent another. These bytes could still be
  // mixed into a file, but no longer show that the client is downloading this version.
  Extents earlier;
  bool is_superseded = false;

  [[nodiscard]] bool is_unfinished() const { return !possibly_held().ranges().empty(); }
  // All of an unfinished download that the client may hold.
  [[nodiscard]] Extents possibly_held() const;
  // Marks that the client has been sent another version. Returns false if nothing changed.
  bool supersede();
  // Records the end of a response that was under way. `sent` is the part that went out.
  void note_end(ByteRange planned, ByteRange sent, bool is_range,
                std::optional<std::uint64_t> size);
};

struct RangeRequest {
  ContentId content;  // The bytes that the response would come from.
  std::uint64_t size = 0;
  ByteRange range;  // It may begin at or past the end.
  RangeForm form = RangeForm::open;
  bool names_etag = false;  // In If-Range or If-Match.
  Time time;

  [[nodiscard]] bool is_resume() const { return runs_on(form) && range.begin > 0; }
};

// Whether the range could complete a file of which the client has other bytes. `own` are this
// client's deliveries under the URL. `others` are anybody's, since a client's identity may change.
bool mixes_versions(const RangeRequest& request, std::span<const Delivery> own,
                    std::span<const Delivery> others);

}  // namespace mm
