#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/result.h"
#include "common/url.h"

namespace mm {

// The Hub is known by this name in maps and in the store, whichever server --hf-upstream names.
constexpr std::string_view hub_origin = "https://huggingface.co";

// A URL of the Hugging Face Hub that speaks of one revision of one repository.
struct HubPath {
  enum class Part : std::uint8_t {
    file,
    listing,  // The revision's description, or a page of its tree.
    call,     // An answer that is for one caller at one moment.
  };

  std::string kind;       // "models", "datasets", "spaces" or "kernels"
  std::string repo;       // "owner/name", or an old name without an owner.
  std::string operation;  // "resolve", "revision", "tree", …
  std::string revision;   // Escaped. Empty in /api/models/owner/name, which means main.
  std::string rest;       // The path and query that follow the revision.

  static std::optional<HubPath> of(const Url& url);
  // "hf://owner/name@main", "hf://datasets/owner/name". Gives the revision's description.
  static Result<HubPath> parse_name(std::string_view name);

  [[nodiscard]] Part part() const;
  [[nodiscard]] Url url() const;
  // The revision's hf:// name.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] HubPath at(std::string_view commit) const;
  // Other things of the same revision.
  [[nodiscard]] HubPath description() const;
  [[nodiscard]] HubPath tree() const;
  [[nodiscard]] HubPath file(std::string_view path) const;
};

bool is_hub_name(std::string_view text);
bool is_commit(std::string_view revision);

}  // namespace mm
