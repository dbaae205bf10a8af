#pragma once

#include <string>
#include <vector>

#include "common/result.h"
#include "server/protocols/git/names.h"
#include "server/protocols/git/refs.h"

namespace mm::git {

// What a client has sent to git-upload-pack, in either version of the protocol.
struct UploadRequest {
  enum class Command : std::uint8_t { none, list_refs, fetch };

  Command command = Command::none;
  std::vector<std::string> prefixes;
  bool is_content_with_usual = false;  // In version 0, a client cannot say which refs it needs.
  PackName pack;                       // Has all that the client wants, whatever it has already.
  std::set<std::string> haves;
  std::vector<std::string> excluded;  // The refs at which a shallow history is to end.
  bool is_plain = false;              // `pack` and `haves` say all that it asks for, in version 2.
  bool is_done = false;               // The client will name no more haves.

  static Result<UploadRequest> parse(std::string_view repository, std::string_view body);

  // `pack`, with all that git needs to answer the request while the repository has these refs.
  [[nodiscard]] PackName pack_under(const Refs& refs) const;

  // The response that accepts all of the haves, so that the client soon is done.
  [[nodiscard]] std::string acknowledgments() const;

  // The prefixes that ask for more than `usual`, which has HEAD, the branches and the tags.
  [[nodiscard]] std::vector<std::string> prefixes_beyond(const Refs& usual) const;
};

}  // namespace mm::git
