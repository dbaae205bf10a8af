#pragma once

#include "config/recorded_reply.h"

namespace mm {

// A reply's body is in the map if it is short text. Any other is in a folder beside the map, where
// it does not fill a diff. These calls block.

std::filesystem::path reply_folder_of(const std::filesystem::path& map_file);

// Whether a JSON string can hold these bytes unchanged.
bool is_utf8_text(const std::string& bytes);

// Fails unless the bytes have the reply's hash.
Result<std::string> body_of(const RecordedReply& reply);

// Puts the reply's body into `folder`, unless it belongs in the map.
Result<void> move_body_to(const std::filesystem::path& folder, RecordedReply& reply);
Result<void> write_reply_file(const std::filesystem::path& folder, std::string_view body);
Result<void> copy_bodies_to(const std::filesystem::path& folder, const Replies& replies);

// Deletes the bodies in `folder` that none of the replies has.
void remove_unused_bodies(const std::filesystem::path& folder, const Replies& replies);

}  // namespace mm
