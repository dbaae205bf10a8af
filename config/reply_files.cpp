#include "config/reply_files.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <set>

#include "common/disk.h"
#include "common/json.h"
#include "config/fields.h"

namespace mm {
namespace {

constexpr std::uint64_t largest_inline_body = 2 * kib;

}  // namespace

fs::path reply_folder_of(const fs::path& map_file) { return map_file.string() + ".replies"; }

bool is_utf8_text(const std::string& bytes) {
  const Result<nlohmann::json> again = parse_strict_json(dump_json(bytes));
  return again && *again == bytes;
}

Result<std::string> body_of(const RecordedReply& reply) {
  if (reply.text) return *reply.text;
  Result<std::string> body = read_text_file(reply.file, max_reply_size);
  if (body && Sha256::of(*body) == reply.sha256) return body;
  return Error{Errc::wrong_bytes,
               body ? reply.file.string() + " does not have the hash that the map gives"
                    : body.error().cause,
               "keep that folder beside the map, and commit it unchanged"};
}

Result<void> write_reply_file(const fs::path& folder, std::string_view body) {
  Disk disk;
  if (std::error_code absent; !fs::exists(folder / ".gitattributes", absent)) {
    MM_TRY(disk.make_directories(folder));
    // Git must not change a body's line ends.
    MM_TRY(replace_file(disk, folder / ".gitattributes", "* -text linguist-generated\n",
                        Readers::everyone));
  }
  return replace_file(disk, folder / Sha256::of(body).hex(), body, Readers::everyone);
}

Result<void> move_body_to(const fs::path& folder, RecordedReply& reply) {
  if (!reply.text || (reply.size <= largest_inline_body && is_utf8_text(*reply.text))) return {};
  MM_TRY(write_reply_file(folder, *reply.text));
  reply.text.reset();
  reply.file = folder / reply.sha256.hex();
  return {};
}

Result<void> copy_bodies_to(const fs::path& folder, const Replies& replies) {
  for (const auto& [name, reply] : replies) {
    if (reply.text) continue;
    const Result<std::string> body = body_of(reply);
    if (!body) return body.error();
    MM_TRY(write_reply_file(folder, *body));
  }
  return {};
}

void remove_unused_bodies(const fs::path& folder, const Replies& replies) {
  std::set<Sha256> used;
  for (const auto& [name, reply] : replies) used.insert(reply.sha256);
  std::error_code ignored;
  for (const fs::directory_entry& file : fs::directory_iterator(folder, ignored)) {
    const std::optional<Sha256> sha256 = Sha256::from_hex(file.path().filename().string());
    if (sha256 && !used.contains(*sha256)) fs::remove(file.path(), ignored);
  }
}

}  // namespace mm
