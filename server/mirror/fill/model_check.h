#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/mirror/fill/fill_context.h"
#include "server/mirror/fill/fill_spec.h"

// Checks on the contents of fetched model files. Every function blocks.
namespace mm {

// Refuses a model that is certainly broken, unless a hash or a rule says otherwise, and notes
// which files belong with it.
Result<void> admit(FillContext& fill_context, const FillSpec& spec, const File& file,
                   std::uint64_t size, const Validators& validators, const Headers& kept);

// Two stored members of a set that do not belong together.
struct Mismatch {
  std::string key;
  std::string detail;  // Names both files.
};
std::optional<Mismatch> find_mismatch(Store& store, const std::vector<Version>& set);
void report(Store& store, const Mismatch& mismatch);

}  // namespace mm
