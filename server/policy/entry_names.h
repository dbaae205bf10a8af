#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "config/mapping.h"
#include "config/recorded_reply.h"

namespace mm {

// One thing that a user knows, such as a model or an image, may take many lines of a lock.
struct EntryName {
  enum class Kind : std::uint8_t { file, snapshot, image, repository, reply, setting };

  Kind kind = Kind::file;
  std::string whole;  // "ghcr.io/acme/tiny:v1". It has no secret.
  std::string part;   // "blob 9f2c41d07a11". Empty for the line that stands for the whole.

  [[nodiscard]] std::string str() const;
};

// A Hub file is a part of its commit, and a layer a part of its image's repository.
EntryName entry_name_of(const Mapping& mapping);
EntryName entry_name_of(const RecordedReply& reply);

// The git repository that a request, a pack or an LFS object belongs to. Empty for any other URL.
// It has no ".git", since an LFS endpoint has that suffix whether or not the repository does.
std::string git_repository_of(const Url& url);

// Enough of a hash or a commit for a reader to tell it from others.
std::string abbreviated(std::string_view id);

}  // namespace mm
