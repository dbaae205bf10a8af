#pragma once

#include <variant>

#include "common/byte_range.h"
#include "common/clock.h"
#include "common/units.h"
#include "server/protocols/protocol.h"

namespace mm {

// A protocol's own way to download files, which its clients insist on for the largest ones. The
// mirror imitates its server, with pieces that it cuts from the stored file.
//
// A client asks for a grant, then for a file's plan, and then for each piece in that plan. A ticket
// stands for the client's credentials in the last two steps.
class ChunkTransfer {
 public:
  static constexpr std::uint64_t largest_piece = 8 * mib;

  struct Grant {};
  struct Plan {
    std::string id;  // A ListedEntry::transfer_id.
  };
  struct Piece {
    std::string path;
    ByteRange range;
    std::string ticket;
  };
  // The monostate is a request that the mirror does not imitate.
  using Step = std::variant<std::monostate, Grant, Plan, Piece>;

  virtual ~ChunkTransfer() = default;

  [[nodiscard]] virtual Step step_of(const Resource& resource) const = 0;

  // `endpoint` is what the client puts before the protocol's paths.
  [[nodiscard]] virtual Document grant(const Resource& resource, std::string_view endpoint,
                                       std::string_view ticket, Time now) const = 0;
  [[nodiscard]] virtual Document plan(const Resource& file, ByteRange range,
                                      std::string_view endpoint, std::string_view ticket) const = 0;
  [[nodiscard]] virtual Document piece(std::string_view bytes) const = 0;
};

}  // namespace mm
