#include "server/mirror/serve/reply.h"

#include <fmt/format.h>

#include <fmt/compile.h>
#include "common/encoding.h"
#include "server/mirror/cache/memory_cache.h"
#include "server/mirror/serve/refetch.h"
#include "server/mirror/serve/resume_guard.h"
#include "server/policy/variance.h"

namespace mm {
namespace {

std::string_view cache_status_field(Outcome outcome) {
  switch (outcome) {
    case Outcome::hit: return "Cache-Status: modelmirror; hit\r\n";
    case Outcome::stale: return "Cache-Status: modelmirror; hit; detail=stale\r\n";
    case Outcome::revalidated: return "Cache-Status: modelmirror; fwd=stale; fwd-status=304\r\n";
    case Outcome::collapsed: return "Cache-Status: modelmirror; fwd=miss; collapsed\r\n";
    case Outcome::restored: return "Cache-Status: modelmirror; fwd=miss; detail=bucket\r\n";
    case Outcome::relayed: return "Cache-Status: modelmirror; fwd=miss; stored=?0\r\n";
    default: return "Cache-Status: modelmirror; fwd=miss\r\n";
  }
}

// A small file that is sent whole is not recorded, which keeps the commonest hit cheap. The
// catalog's history of the URL covers that case, except for a branch.
std::optional<ContentId> content_to_record(const RequestContext& context, const Entry& entry,
                                           const Selection& selection) {
  const Version& version = entry.version;
  if (selection.status == 200 && version.size <= 64 * kib && !entry.has_other_versions &&
      !context.snapshot)
    return std::nullopt;
  return ContentId::of_file(version.sha256, version.description.etag);
}

Error unmet(const Selection& selection, std::uint64_t size) {
  if (selection.status == 412) {
    return {Errc::precondition_failed, "the file is not the version that the request names",
            "ask again without If-Match and If-Unmodified-Since"};
  }
  return {.code = Errc::unsatisfiable,
          .cause = fmt::format("the file has only {} bytes", size),
          .remedy = "ask for a range within them",
          .headers = {{"Content-Range", fmt::format("bytes */{}", size)}}};
}

}  // namespace

std::string fields_of(const ResponseMeta& description, const std::optional<Sha256>& sha256,
                      Visibility visibility) {
  std::string fields;
  fields.reserve(512);
  const auto add = [&fields](std::string_view name, std::string_view value) {
    fields.append(name).append(": ").append(value).append("\r\n");
  };
  const Headers& kept = description.headers;
  for (const Header& field : kept) {
    if (field.name != variant_field) add(field.name, field.value);
  }
  if (!kept.has("Content-Type")) add("Content-Type", "application/octet-stream");
  if (!kept.has("ETag")) add("ETag", description.etag);
  add("Last-Modified", http_date(description.last_modified));
  add("Accept-Ranges", "bytes");
  if (sha256) {
    add("Repr-Digest", fmt::format("sha-256=:{}:", to_base64(sha256->bytes())));
    add("X-Checksum-Sha256", sha256->hex());
  }
  if (visibility == Visibility::accepted) add("Cache-Control", "private");
  // Mirror URLs share their origin with the admin API, so nothing in a file may run as a page.
  add("Content-Security-Policy", "sandbox");
  add("X-Content-Type-Options", "nosniff");
  return fields;
}

Selection select(const RequestContext& context, const ResponseMeta& description,
                 std::optional<std::uint64_t> size) {
  const Headers* locked = context.locked_fields;
  const std::string_view etag =
      locked != nullptr && locked->has("ETag") ? locked->get("ETag") : description.etag;
  return select(context.request.headers, {etag, description.last_modified, size});
}

bool is_checked_first(const RequestContext& context, HashTrust hash_trust, bool verify_first) {
  // A child mirror is told the hash, and gives up on a parent that keeps it waiting.
  if (hash_trust == HashTrust::own_hash) return !verifies_for_itself(context.request.headers);
  return verify_first && hash_trust == HashTrust::announced_hash;
}

bool mixes_versions(const RequestContext& context, const ContentId& content,
                    const Selection& selection, std::optional<std::uint64_t> size) {
  return context.guarded != nullptr && size &&
         context.guarded->mixes_versions(content, selection, *size);
}

std::optional<ExpectedHead> expected_head(const Request& request, const Selection& selection,
                                          std::optional<std::uint64_t> size) {
  if (!size) return ExpectedHead{range_in(request.headers).empty() ? 200 : 206};
  if (selection.range.empty()) return std::nullopt;
  return ExpectedHead{selection.status, selection.range.size()};
}

Result<void> begin_reply(RequestContext& context, const std::optional<ContentId>& content,
                         std::string_view fields, const Selection& selection,
                         std::optional<std::uint64_t> size) {
  context.file_size = size;
  if (content && context.guarded != nullptr)
    MM_TRY(context.guarded->begin(*content, selection, size));
  if (selection.status >= 400) return unmet(selection, size.value_or(0));
  std::string with_locked;
  if (context.locked_fields != nullptr) {
    Headers all = Headers::parse(fields);
    for (const Header& field : *context.locked_fields) all.set(field.name, field.value);
    fields = with_locked = all.wire();
  }
  ResponseHead head{.status = selection.status, .fields = fields, .length = size};
  fmt::memory_buffer more;
  more.append(cache_status_field(context.outcome));
  more.append(context.more_fields);
  if (context.checked_at) {
    const Duration age = std::max(wall_time() - *context.checked_at, 0ms);
    fmt::format_to(fmt::appender(more), FMT_COMPILE("Age: {}\r\n"), age / 1s);
  }
  if (selection.status == 206) {
    const ContentRange range{selection.range, size.value_or(0)};
    fmt::format_to(fmt::appender(more), "Content-Range: {}\r\n", range.str());
    head.length = selection.range.size();
  }
  head.more_fields = {more.data(), more.size()};
  context.client.begin(head);
  return {};
}

bool is_about_request(const Error& error) {
  return error.code == Errc::unsatisfiable || error.code == Errc::precondition_failed ||
         error.code == Errc::mixed_versions;
}

Error absence_of(const Version& version) {
  return {Errc::upstream_refused, "upstream has said that there is no " + version.key,
          "check the URL", version.description.status, version.description.headers};
}

Task<Result<void>> send_head(RequestContext& context, const Version& version) {
  const ResponseMeta& about = version.description;
  const std::string fields = fields_of(about, version.sha256, version.visibility);
  Result<void> begun = begin_reply(context, std::nullopt, fields,
                                   select(context, about, version.size), version.size);
  context.sha256 = version.sha256;
  if (begun) co_await context.client.finish("");
  co_return begun;
}

Task<Result<void>> send_stored(RequestContext& context, const OpenEntry& open_entry) {
  const Version& version = open_entry.entry.version;
  if (version.description.status != 200) co_return absence_of(version);
  const bool is_copy = context.outcome == Outcome::hit || context.outcome == Outcome::stale;
  if (is_copy && open_entry.entry.checked_at > Entry::overwritten)
    context.checked_at = open_entry.entry.checked_at;
  const Selection selection = select(context, version.description, version.size);
  Result<void> begun = begin_reply(context, content_to_record(context, open_entry.entry, selection),
                                   open_entry.record->fields, selection, version.size);
  if (!begun) co_return begun;

  context.sha256 = version.sha256;
  const ByteRange range = selection.range;
  if (!open_entry.file) {
    co_await context.client.finish(
        std::string_view(open_entry.body).substr(range.begin, range.size()));
  } else {
    const bool sent = co_await context.client.write(*open_entry.file, range);
    if (sent) co_await context.client.finish("");
  }
  if (has_met_damage(context, open_entry)) co_return stored_file_damaged(*open_entry.file);
  co_return begun;
}

}  // namespace mm
