#pragma once

#include "server/protocols/chunk_transfer.h"

namespace mm::huggingface {

// Xet, the Hub's chunked download protocol. Each piece is a "xorb" of raw chunks with a made-up id.
// The client checks lengths, and no hash.
class Xet final : public ChunkTransfer {
 public:
  [[nodiscard]] Step step_of(const Resource& resource) const override;
  [[nodiscard]] Document grant(const Resource& resource, std::string_view endpoint,
                               std::string_view ticket, Time now) const override;
  [[nodiscard]] Document plan(const Resource& file, ByteRange range, std::string_view endpoint,
                              std::string_view ticket) const override;
  [[nodiscard]] Document piece(std::string_view bytes) const override;
};

}  // namespace mm::huggingface
