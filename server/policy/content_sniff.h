#pragma once

#include <cstdint>
#include <string_view>

#include "common/headers.h"
#include "common/url.h"

namespace mm {

// Hosts answer 200 with a quota page, a login form or a Git LFS pointer in place of the file.
enum class BodyKind : std::uint8_t { undecided, file, page, lfs_pointer };

constexpr std::size_t sniff_size = 2048;

// Decides as early as the first bytes allow, and always by sniff_size or the end.
BodyKind sniff(std::string_view start, bool is_all, std::string_view content_type);
// Like the above, for a body that may be encoded. `fields` are its response headers.
BodyKind sniff(std::string_view start, bool is_all, const Headers& fields);

// Whether someone who asks for this URL may well expect a page.
bool has_page_name(const Url& url);

Error wrong_content_error(BodyKind content, std::string_view source);

}  // namespace mm
