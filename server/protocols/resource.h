#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/url.h"
#include "server/protocols/commit.h"

namespace mm {

class RepositoryProtocol;

// One thing in one revision of a repository, as an adapter has read it from a URL. It is also the
// driver's plan: first resolve `revision` unless it is a commit, and then serve by `kind`.
struct Resource {
  enum class Kind : std::uint8_t {
    file,      // Stored, and sent as it is.
    document,  // Stored as it is, and rewritten for each client.
    refs,      // A document that lists revisions. Clients get it with their pinned commits.
    transfer,  // A step of the protocol's ChunkTransfer.
    call,      // Passed to upstream and rewritten, but never stored.
  };

  const RepositoryProtocol* protocol = nullptr;
  Kind kind = Kind::document;
  std::string repository;
  std::string revision;  // Escaped. Empty if the URL leaves it to the default branch.
  std::string part;      // What is named within the revision. Only the adapter reads this.

  // The canonical URL, under which the resource is stored.
  [[nodiscard]] Url url() const;
  // What its revision is called in a map and in commands.
  [[nodiscard]] std::string name() const;
  // A file's path in the repository, decoded.
  [[nodiscard]] std::string path() const;

  [[nodiscard]] bool is_at_commit() const { return is_commit(revision); }
  [[nodiscard]] Resource at(std::string_view commit) const;

  // Other things of the same revision: the document that names its commit, the first page of the
  // list of its files, and one of those files.
  [[nodiscard]] Resource description() const;
  [[nodiscard]] Resource listing() const;
  [[nodiscard]] Resource file(std::string_view file_path) const;
};

}  // namespace mm
