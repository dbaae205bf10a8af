#include "server/policy/resumption.h"

#include <algorithm>
#include <boost/crc.hpp>
#include <utility>

namespace mm {
namespace {

// How long a range is refused on mere suspicion.
constexpr Duration suspicion_lasts = 7 * 24h;
// Scattered reads beyond this many add nothing that could complete a file.
constexpr std::size_t most_ranges = 256;

// What shows that the client has been downloading the version that it would get now.
struct Evidence {
  Extents ranges;
  Extents earlier;  // Sent before the client got another version. It may still hold them.
  std::uint64_t start = 0;
  bool has_begun = false;  // The client has made a request without Range.
  bool has_had_all = false;
};

Evidence evidence_in(const RangeRequest& request, std::span<const Delivery> own) {
  Evidence found;
  for (const Delivery& delivery : own) {
    if (!delivery.content.is_same_as(request.content)) continue;
    found.ranges.add(delivery.ranges);
    found.earlier.add(delivery.earlier);
    for (const ByteRange range : delivery.under_way) {
      if (delivery.is_superseded) {
        found.earlier.add(range);
        continue;
      }
      if (range.size() < request.size) found.ranges.add(range);
      found.has_begun = found.has_begun || range.begin == 0;
    }
    found.start = std::max(found.start, delivery.start);
    found.has_begun = found.has_begun || delivery.start != 0;
    found.has_had_all = found.has_had_all || (delivery.whole_size && !delivery.is_superseded);
  }
  return found;
}

bool is_of_another_version(const RangeRequest& request, const Delivery& delivery) {
  const bool is_ruled_out = request.names_etag && delivery.content.etag != request.content.etag;
  return !is_ruled_out && !delivery.content.is_same_as(request.content);
}

bool is_recent(const RangeRequest& request, const Delivery& delivery) {
  return request.time < delivery.time + suspicion_lasts;
}

bool has_byte_before(const Extents& held, std::uint64_t offset) {
  return held.covers({offset - 1, offset});
}

bool completes(Extents held, const RangeRequest& request) {
  held.add(request.range);
  return held.covers({0, std::max(request.size, request.range.begin)});
}

// Some scripts send a plain request for the size and then resume. So a plain request counts as a
// fresh start only once the client has been refused, and has come back with another offset.
bool has_started_afresh(const RangeRequest& request, const Delivery& old,
                        const Evidence& evidence) {
  return old.refused_at && old.refused_at != request.range.begin &&
         evidence.start >= request.range.begin;
}

// Whether the request may be resuming `old`, a version that some client has had all or part of.
bool may_be_resumed(const RangeRequest& request, const Delivery& old, const Evidence& evidence) {
  const std::uint64_t offset = request.range.begin;
  if (old.whole_size == offset) return true;
  const bool has_begun =
      evidence.ranges.prefix() > 0 || (evidence.has_begun && request.form == RangeForm::open);
  return !has_begun && is_recent(request, old) &&
         (old.whole_size > offset || has_byte_before(old.possibly_held(), offset));
}

// Parts may come in any order, so only the part that would complete the file is refused.
bool fills_last_gap(const RangeRequest& request, std::span<const Delivery> unfinished,
                    const Evidence& evidence) {
  Extents held = evidence.ranges;
  held.add(evidence.earlier);
  Extents sent;
  for (const Delivery& old : unfinished) {
    if (!is_recent(request, old)) continue;
    held.add(old.possibly_held());
    sent.add(old.ranges);
    sent.add({0, old.start});
    sent.add(old.earlier);
  }
  // A client asks for bytes that it already has only to inspect the file, or to start again.
  const bool is_peek = request.form == RangeForm::suffix;
  const bool asks_again =
      sent.ranges().empty() || sent.covers(is_peek ? request.range.first(1) : request.range);
  if (asks_again && (is_peek || request.range.begin <= evidence.ranges.prefix())) return false;
  return completes(std::move(held), request);
}

}  // namespace

std::uint64_t fingerprint(std::string_view text) {
  // CRC-64/XZ. A chosen collision would only make its author's own downloads fail.
  boost::crc_optimal<64, 0x42F0E1EBA9EA3693, ~0ULL, ~0ULL, true, true> crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

ContentId ContentId::of_file(const Sha256& sha256, std::string_view etag) {
  const std::uint64_t hash = fingerprint(sha256.bytes());
  return {.fetch = hash, .etag = fingerprint(etag), .sha256 = hash};
}

ContentId ContentId::of_fetch(std::string_view name, std::string_view etag, HashTrust hash_trust,
                              const std::optional<Sha256>& passed) {
  if (passed) return of_file(*passed, etag);
  return {.fetch = fingerprint(name),
          .etag = fingerprint(etag),
          .trusts_etag = hash_trust == HashTrust::none};
}

bool ContentId::is_same_as(const ContentId& other) const {
  if (sha256 != 0 && other.sha256 != 0) return sha256 == other.sha256;
  return fetch == other.fetch || (trusts_etag && other.trusts_etag && etag == other.etag);
}

Extents Delivery::possibly_held() const {
  Extents held = ranges;
  held.add({0, start});
  held.add(earlier);
  for (const ByteRange range : under_way) held.add(range);
  return held;
}

bool Delivery::supersede() {
  if (is_superseded && start == 0 && ranges.ranges().empty()) return false;
  earlier.add(std::exchange(ranges, {}));
  earlier.add({0, std::exchange(start, 0)});
  is_superseded = true;
  return true;
}

void Delivery::note_end(ByteRange planned, ByteRange sent, bool is_range,
                        std::optional<std::uint64_t> size) {
  if (const auto place = std::ranges::find(under_way, planned); place != under_way.end())
    under_way.erase(place);
  if (size && sent == ByteRange{0, *size}) {
    whole_size = size;
    is_superseded = false;
    return;
  }
  if (!is_range) {
    start = std::max(start, sent.end);
    return;
  }
  if (ranges.ranges().size() < most_ranges || ranges.reach(sent.begin - 1) >= sent.begin)
    ranges.add(sent);
  // The ranges overestimate. Until the hash has passed, at least one byte has been withheld.
  const bool may_be_whole = content.sha256 != 0 || content.trusts_etag;
  if (may_be_whole && size && ranges.reach(start) >= *size && sent.end > start) {
    whole_size = size;
    is_superseded = false;
    ranges = {};
    start = 0;
  }
}

bool mixes_versions(const RangeRequest& request, std::span<const Delivery> own,
                    std::span<const Delivery> others) {
  const Evidence evidence = evidence_in(request, own);
  if (completes(evidence.ranges, request)) return false;
  // A 416 tells the client that its file is complete, and it has indeed had all of this version.
  if (request.range.begin == request.size && evidence.has_had_all) return false;

  std::vector<Delivery> unfinished;
  for (const Delivery& old : own) {
    if (!old.is_unfinished() || !is_of_another_version(request, old) ||
        has_started_afresh(request, old, evidence)) {
      continue;
    }
    if (request.is_resume() && has_byte_before(old.possibly_held(), request.range.begin))
      return true;
    unfinished.push_back(old);
  }
  if (!unfinished.empty() && fills_last_gap(request, unfinished, evidence)) return true;

  return request.is_resume() && std::ranges::any_of(others, [&](const Delivery& old) {
           return is_of_another_version(request, old) && may_be_resumed(request, old, evidence);
         });
}

}  // namespace mm
