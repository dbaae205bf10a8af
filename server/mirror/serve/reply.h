#pragma once

#include <optional>
#include <string>

#include "server/mirror/serve/request_context.h"
#include "server/policy/resumption.h"
#include "server/store/records.h"

namespace mm {

struct OpenEntry;

// The fields that every response with this file has.
std::string fields_of(const ResponseMeta& description, const std::optional<Sha256>& sha256,
                      Visibility visibility);

// Applies the request's conditions and range to a file with this description.
Selection select(const RequestContext& context, const ResponseMeta& description,
                 std::optional<std::uint64_t> size);

// Whether this client gets no body byte before the file's hash has passed.
bool is_checked_first(const RequestContext& context, HashTrust hash_trust, bool verify_first);
// Whether begin_reply() would refuse this range of these bytes.
bool mixes_versions(const RequestContext& context, const ContentId& content,
                    const Selection& selection, std::optional<std::uint64_t> size);
// The status and length that begin_reply() is going to send, if all goes well.
std::optional<ExpectedHead> expected_head(const Request& request, const Selection& selection,
                                          std::optional<std::uint64_t> size);

// Begins a 200, 206 or 304, marked with the request's outcome. Any other selection is an error, as
// is a range that would mix versions. Without `content`, ResumeGuard does not record the response.
Result<void> begin_reply(RequestContext& context, const std::optional<ContentId>& content,
                         std::string_view fields, const Selection& selection,
                         std::optional<std::uint64_t> size);

Task<Result<void>> send_stored(RequestContext& context, const OpenEntry& open_entry);
// Answers a HEAD from metadata alone; the bytes need not be stored locally.
Task<Result<void>> send_head(RequestContext& context, const Version& version);

// Whether the error lies in the request's range or conditions, so that no other source could help.
bool is_about_request(const Error& error);
// The error to send for a version that records that upstream has no such file.
Error absence_of(const Version& version);

}  // namespace mm
