#include "server/protocols/git/packets.h"

#include <fmt/format.h>
#include <charconv>

#include "common/text.h"

namespace mm::git {
namespace {

constexpr std::size_t length_digits = 4;
constexpr std::string_view error_prefix = "ERR ";

Error reported(std::string_view message) {
  return {
      Errc::wrong_content, "the git server says: " + printable(trim(message.substr(0, 300))),
      "if a locked commit is gone, import a bundle that has it, or accept the repository's refs"};
}

}  // namespace

std::string packet(std::string_view line) {
  return fmt::format("{:04x}{}\n", length_digits + line.size() + 1, line);
}

Error malformed(std::string_view why) {
  return {Errc::wrong_content, fmt::format("this is not git's protocol: {}", why),
          "check the repository's URL"};
}

Result<void> PacketReader::add(std::string_view bytes, const Visitor& visit) {
  std::string_view rest = pending_ += bytes;
  while (rest.size() >= length_digits) {
    std::size_t length = 0;
    const std::string_view digits = rest.substr(0, length_digits);
    if (std::from_chars(digits.begin(), digits.end(), length, 16).ptr != digits.end() ||
        length == 3)
      return malformed("a packet has no length");
    if (length > rest.size()) break;
    is_flushed_ = length == 0;
    length = std::max(length, length_digits);
    MM_TRY(visit(rest.substr(length_digits, length - length_digits)));
    rest.remove_prefix(length);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return {};
}

Result<std::vector<std::string>> lines_in(std::string_view message) {
  std::vector<std::string> lines;
  PacketReader reader;
  const PacketReader::Visitor take = [&](std::string_view data) -> Result<void> {
    if (data.starts_with(error_prefix)) return reported(data.substr(error_prefix.size()));
    if (!data.empty()) lines.emplace_back(trim(data, "\n"));
    return {};
  };
  MM_TRY(reader.add(message, take));
  // The first version of the protocol ends a request with this line.
  if (!reader.is_flushed() && !message.ends_with("done\n") && !message.ends_with("done"))
    return malformed("the message is cut off");
  return lines;
}

// Within the pack's section, each packet starts with its band: data, progress or an error.
Result<void> PackReader::add(std::string_view bytes, const PacketReader::Visitor& take_pack) {
  return packets_.add(bytes, [&](std::string_view data) -> Result<void> {
    if (data.starts_with(error_prefix)) return reported(data.substr(error_prefix.size()));
    if (!is_in_pack_) {
      is_in_pack_ = trim(data) == "packfile";
      return {};
    }
    if (data.starts_with('\1')) return take_pack(data.substr(1));
    if (data.starts_with('\3')) return reported(data.substr(1));
    return data.empty() || data.starts_with('\2') ? Result<void>()
                                                  : malformed("a packet has no band");
  });
}

}  // namespace mm::git
