#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/output.h"
#include "server/policy/entry_names.h"

namespace mm::cli {

constexpr Parameter markdown_parameter{"--markdown", "", "Print Markdown for a pull request"};

// What has become of one model, image, repository, reply or setting. Its texts may be anybody's.
struct EntryChange {
  // Empty where unknown.
  struct Facts {
    std::string version;
    std::optional<std::uint64_t> size;
    std::string licence;
  };

  EntryName::Kind kind = EntryName::Kind::file;
  std::string name;
  std::string state;  // "added", "removed" or "changed", or one of drift's.
  std::optional<Facts> before;
  std::optional<Facts> after;
  std::vector<std::string> details;
};

Json json_of(const EntryChange& change);
std::string plain_text_of(std::span<const EntryChange> changes);
// A table, and then each entry's details. It is short enough for a pull request's description.
std::string markdown_of(std::span<const EntryChange> changes);

}  // namespace mm::cli
