#pragma once

#include <span>
#include <vector>

#include "common/extents.h"
#include "common/sha256.h"
#include "server/policy/selection.h"

// Downloaders resume without If-Range, so only the mirror can keep them from putting the end of one
// version on the start of another. It goes by what it has sent.
namespace mm {

// A short name for a text, the same in every build.
std::uint64_t fingerprint(std::string_view text);

// Names the bytes of a response, as far as they are known. The numbers are fingerprints.
struct ContentId {
  std::uint64_t fetch = 0;  // Bytes of one fetch pass or fail together.
  std::uint64_t etag = 0;
  std::uint64_t sha256 = 0;  // 0 until the bytes have passed.
  // Without a hash to come, upstream's validator is all there is, and the ETag is made from that.
  bool trusts_etag = true;

  static ContentId of_file(const Sha256& sha256, std::string_view etag);
  static ContentId of_fetch(std::string_view name, std::string_view etag, HashTrust hash_trust,
                            const std::optional<Sha256>& passed);

  [[nodiscard]] bool is_same_as(const ContentId& other) const;
};

// What one client has been sent of one version. A client may have lost the end of any response.
struct Delivery {
  ContentId content;
  Extents ranges;           // By 206 responses, until they add up to the file.
  std::uint64_t start = 0;  // By the longest 200 that did not finish. It may have gone unread.
  std::vector<ByteRange> under_way;         // Or was, when the process was killed.
  std::optional<std::uint64_t> whole_size;  // Once all of it has been sent.
  std::optional<std::uint64_t>
      refused_at;  // The client has been told that it holds this much of it.
  Time time;
  // Once the client has been sent another version, what it had of this one is still a danger, but
  // no longer shows that it is downloading this one.
  Extents earlier;
  bool is_superseded = false;

  [[nodiscard]] bool is_unfinished() const { return !possibly_held().ranges().empty(); }
  // All of an unfinished download that the client may hold.
  [[nodiscard]] Extents possibly_held() const;
  // False if that changes nothing.
  bool supersede();
  // A response that was under way has ended, with `sent` gone out.
  void note_end(ByteRange planned, ByteRange sent, bool is_range,
                std::optional<std::uint64_t> size);
};

struct RangeRequest {
  ContentId content;  // That it would be answered from.
  std::uint64_t size = 0;
  ByteRange range;  // It may begin at or past the end.
  RangeForm form = RangeForm::open;
  bool names_etag = false;  // In If-Range or If-Match.
  Time time;

  [[nodiscard]] bool is_resume() const { return runs_on(form) && range.begin > 0; }
};

// Whether the range could complete a file of which the client has other bytes. `own` are this
// client's deliveries under the URL. `others` are anybody's, since a client may change its looks.
bool mixes_versions(const RangeRequest& request, std::span<const Delivery> own,
                    std::span<const Delivery> others);

}  // namespace mm
