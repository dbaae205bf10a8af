#include "server/policy/body_info.h"

#include <fmt/format.h>

#include "common/text.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

// A date has whole seconds and clocks differ, so it is a strong validator only once it is a minute
// old (RFC 7232 2.2.2).
bool is_strong_date(const Headers& headers) {
  const std::optional<Time> modified = parse_http_date(headers.get("Last-Modified"));
  const std::optional<Time> date = parse_http_date(headers.get("Date"));
  return modified && date && *date - *modified >= 60s;
}

Validators validators_of(const UpstreamResponse& answer) {
  const Headers& headers = answer.head.headers;
  Validators validators{.etag = std::string(headers.get("ETag")),
                        .last_modified = std::string(headers.get("Last-Modified")),
                        .encoding = lower(headers.get("Content-Encoding")),
                        .checksum = protocol_for(answer.asked).checksum(answer)};
  if (validators.encoding == "identity") validators.encoding.clear();
  validators.strong =
      validators.etag.empty() ? is_strong_date(headers) : is_strong_etag(validators.etag);
  return validators;
}

Error unusable(const UpstreamResponse& answer, std::string_view what) {
  return {Errc::protocol, fmt::format("{} sent {}", without_query(answer.url), what),
          "map the URL to another source"};
}

bool could_be_same(const Validators& a, const Validators& b) {
  const bool other_size = a.size && b.size && *a.size != *b.size;
  const bool other_hash =
      a.checksum && b.checksum && a.checksum->algorithm == b.checksum->algorithm &&
      a.checksum->is_git_id == b.checksum->is_git_id && a.checksum->digest != b.checksum->digest;
  return !other_size && !other_hash && a.encoding == b.encoding;
}

bool same_validators(const Validators& a, const Validators& b) {
  const bool one_lacks_date = a.last_modified.empty() || b.last_modified.empty();
  return a.source == b.source && a.etag == b.etag &&
         (a.last_modified == b.last_modified || (one_lacks_date && !a.etag.empty()));
}

}  // namespace

bool is_strong_etag(std::string_view etag) { return !etag.empty() && !istarts_with(etag, "W/"); }

Result<BodyInfo> body_info_of(const UpstreamResponse& answer, std::string_view source) {
  const int status = answer.head.status;
  const Headers& headers = answer.head.headers;
  if (status != 200 && status != 203 && status != 206) return failure_of(answer);
  const Result<std::optional<std::uint64_t>> length = body_length(headers);
  if (!length) return length.error();
  const bool chunked = headers.has("Transfer-Encoding");
  if (chunked && (headers.count("Transfer-Encoding") > 1 ||
                  !iequals(headers.get("Transfer-Encoding"), "chunked"))) {
    return unusable(answer, "a Transfer-Encoding that was not asked for");
  }

  BodyInfo body_info{.validators = validators_of(answer),
                     .range = {0, length->value_or(open_end)},
                     .framed = chunked || length->has_value(),
                     .accepts_ranges = status == 206 || headers.lists("Accept-Ranges", "bytes")};
  body_info.validators.source = source;
  body_info.validators.size = *length;
  const bool is_empty_file =
      status == 200 && *length == 0U && headers.get("Content-Range").ends_with("/0");
  if (is_empty_file || (status != 206 && !headers.has("Content-Range"))) return body_info;

  const std::optional<ContentRange> part = ContentRange::parse(headers.get("Content-Range"));
  if (!part || length->value_or(part->range.size()) != part->range.size()) {
    return unusable(answer, "part of a file without saying which");
  }
  body_info.range = part->range;
  body_info.whole = part->range.size() == part->file_size;
  body_info.validators.size = part->file_size;
  return body_info;
}

std::optional<Validators> announced_by(const UpstreamResponse& redirect, std::string_view source) {
  const Protocol& protocol = protocol_for(redirect.asked);
  const std::optional<Announcement> announced = protocol.announcement(redirect);
  if (!announced) return std::nullopt;
  Validators validators{.source = std::string(source),
                        .size = announced->size,
                        .etag = announced->etag,
                        .checksum = protocol.checksum(redirect)};
  if (!validators.announced_sha256()) return std::nullopt;
  return validators;
}

Headers range_fields(const Validators& held, bool hash_known, std::string_view source,
                     ByteRange range) {
  if (range == ByteRange{0, open_end}) return {};
  Headers fields{{"Range", range_field(range)}};
  if (!hash_known && held.source == source && is_strong_etag(held.etag))
    fields.add("If-Range", held.etag);
  return fields;
}

bool rejects_range(const Error& error) {
  const int status = error.upstream_status;
  return status == 0 || status == 304 || status == 412 || status == 416 || status == 501;
}

Error partial_only(std::string_view source) {
  return {Errc::protocol, fmt::format("{} sent part of the file when asked for all", source),
          "map the URL to another source, or pin its sha256"};
}

bool can_join(const Validators& validators, bool hash_known) {
  return hash_known || validators.strong || validators.checksum;
}

ResumeAction join(const Validators& held, bool hash_known, ByteRange asked,
                  const BodyInfo& body_info) {
  const bool asked_for_whole = asked == ByteRange{0, open_end};
  const bool possible = could_be_same(held, body_info.validators);
  const bool certain =
      possible &&
      (hash_known || (can_join(held, false) && same_validators(held, body_info.validators)));
  if (!body_info.whole) {
    return certain && body_info.range.begin <= asked.begin ? ResumeAction::add
                                                           : ResumeAction::ask_for_whole;
  }
  if (asked_for_whole) {
    if (!possible) return ResumeAction::start_over;
    return certain ? ResumeAction::add : ResumeAction::reread;
  }
  // Some servers send the range that was asked for and label it as the whole file.
  return possible && held.size && body_info.validators.size ? ResumeAction::reread
                                                            : ResumeAction::ask_for_whole;
}

}  // namespace mm
