#pragma once

#include <optional>
#include <string>

#include "server/mirror/visit.h"
#include "server/policy/selection.h"
#include "server/store/records.h"

namespace mm {

// A file that comes this quickly is checked first, so that a wrong source is skipped unseen.
inline constexpr Duration patience_for_verdict = 2s;

struct Ready;

// The fields that every response with this file has.
std::string fields_of(const Description& description, const std::optional<Sha256>& sha256,
                      Visibility visibility);

// Begins a 200, 206 or 304, marked with the visit's outcome. Any other selection is an error.
Result<void> begin_reply(Visit& visit, std::string_view fields, const Selection& selection,
                         std::optional<std::uint64_t> size);

// After a response with a file from that offset, however it has ended.
void end_reply(Visit& visit, std::uint64_t begin);

Task<Result<void>> send_stored(Visit& visit, const Ready& ready);
// The answer to a HEAD, for which the bytes need not be here.
Task<Result<void>> send_head(Visit& visit, const Version& version);

// For a version that records that there is no such file.
Error absence_of(const Version& version);

}  // namespace mm
