#include "server/policy/selection.h"

#include "common/text.h"

namespace mm {
namespace {

bool lists_etag(const Headers& request, std::string_view field, std::string_view etag, bool weak) {
  return std::ranges::any_of(request.list(field), [&](std::string_view member) {
    if (weak && member.starts_with("W/")) member.remove_prefix(2);
    return member == "*" || member == etag;
  });
}

bool precondition_fails(const Headers& request, const Representation& file) {
  if (request.has("If-Match")) return !lists_etag(request, "If-Match", file.etag, false);
  const std::optional<Time> since = parse_http_date(request.get("If-Unmodified-Since"));
  return since && file.last_modified > *since;
}

bool client_has_it(const Headers& request, const Representation& file) {
  if (request.has("If-None-Match")) return lists_etag(request, "If-None-Match", file.etag, true);
  const std::optional<Time> since = parse_http_date(request.get("If-Modified-Since"));
  return since && file.last_modified <= *since;
}

bool range_applies(const Headers& request, const Representation& file) {
  if (!request.has("If-Range")) return true;
  const std::string_view validator = request.get("If-Range");
  return validator == file.etag || parse_http_date(validator) == file.last_modified;
}

bool is_condition_or_range(const Header& field) {
  return istarts_with(field.name, "If-") || iequals(field.name, "Range") ||
         iequals(field.name, "x-ms-range");
}

}  // namespace

Selection select(const Headers& request, const Representation& file) {
  const Selection whole{200, {0, file.size.value_or(open_end)}};
  if (std::ranges::none_of(request, is_condition_or_range)) return whole;
  if (precondition_fails(request, file)) return {412};
  if (client_has_it(request, file)) return {304};
  if (!file.size || !range_applies(request, file)) return whole;
  const std::optional<ByteRange> range = select_range(range_in(request), *file.size);
  if (!range) return whole;
  return range->empty() ? Selection{416} : Selection{206, *range};
}

RangeForm range_form(const Headers& request, std::uint64_t size) {
  const std::optional<RangeSpec> spec = RangeSpec::parse(range_in(request));
  if (!spec) return RangeForm::none;
  if (!spec->first) return RangeForm::suffix;
  if (!spec->last) return RangeForm::open;
  return *spec->last < size ? RangeForm::bounded : RangeForm::past_end;
}

bool holds_back(HashTrust hash_trust, RangeForm form, ByteRange range, std::uint64_t size,
                std::uint64_t arrived) {
  if (hash_trust == HashTrust::own_hash) return true;
  if (range.end != size) return false;
  if (hash_trust == HashTrust::announced_hash && runs_on(form)) return true;
  // A range that starts within the arrived bytes is a resume. One further on reads an index.
  return range.begin <= arrived && (form != RangeForm::suffix || range.begin == 0);
}

ByteRange releasable(const Extents& released, ByteRange piece, std::uint64_t size) {
  if (!released.covers({0, piece.begin}) || !released.covers({piece.end, size})) return piece;
  const std::vector<ByteRange> unsent = released.holes(piece);
  return {piece.begin, unsent.empty() ? piece.begin : unsent.back().end - 1};
}

bool verifies_for_itself(const Headers& request) {
  return request.get("User-Agent").starts_with("modelmirror/");
}

}  // namespace mm
