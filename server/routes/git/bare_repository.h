#pragma once

#include "common/piped_child.h"
#include "common/temporary_folder.h"
#include "common/workers.h"
#include "server/http/responder.h"
#include "server/mirror/cache/memory_cache.h"
#include "server/protocols/git/refs.h"

namespace mm::git {

// A repository that is made of stored packs for one request, so that the real git can answer it.
//
// It is never marked as shallow or partial. So git fails if it lacks an object, and cannot answer a
// full clone with a part of the history.
class BareRepository {
 public:
  BareRepository(Workers& disk, TemporaryFolder folder) : disk_(disk), folder_(std::move(folder)) {}

  // `format` is that of the object ids. The tags let git add those that point into a pack.
  Task<Result<void>> create(std::string_view format, const Refs& refs);
  // `response` is a stored response to a fetch.
  Task<Result<void>> add_pack(const OpenEntry& response);
  // Errc::not_found, with nothing sent, if git cannot answer from these packs.
  Task<Result<void>> upload_pack(std::string_view request, int version, Responder& client);

 private:
  Task<Result<PipedChild>> start(std::vector<std::string> arguments, int version = 0);
  Task<Result<void>> run(std::vector<std::string> arguments);
  // Blocks, like the next.
  [[nodiscard]] Result<void> write(const fs::path& name, std::string_view text) const;
  [[nodiscard]] Error failure() const;

  Workers& disk_;
  TemporaryFolder folder_;
  int packs_ = 0;
};

}  // namespace mm::git
