#pragma once

#include <set>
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

  // `format` is that of the object ids.
  Task<Result<void>> create(std::string_view format);
  // `response` is a stored response to a fetch.
  Task<Result<void>> add_pack(const OpenEntry& response);
  // Adds the refs whose objects have come, and one for each want. Git needs them to follow tags and
  // to deepen a history.
  Task<Result<void>> set_refs(Refs refs, const std::set<std::string>& wants);
  // The annotated tags that are absent although what they point to has come.
  Task<Result<Refs>> lost_tags(const Refs& refs);
  // Errc::not_found, with nothing sent, if git cannot answer from these packs.
  Task<Result<void>> upload_pack(std::string_view request, int version, Responder& client);

 private:
  Task<Result<PipedChild>> start(std::vector<std::string> arguments, int version = 0);
  // Returns what git has printed.
  Task<Result<std::string>> run(std::vector<std::string> arguments);
  [[nodiscard]] Task<Result<void>> write(std::string_view name, std::string_view text) const;
  // Blocks.
  [[nodiscard]] Error failure() const;

  Workers& disk_;
  TemporaryFolder folder_;
  int packs_ = 0;
};

}  // namespace mm::git
