#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/mirror/fill/fill_context.h"
#include "server/mirror/fill/fill_spec.h"

// Looking inside what has arrived. All of it blocks.
namespace mm {

// Refuses a model that is certainly broken, unless a hash or a rule says otherwise, and notes
// which files belong with it.
Result<void> admit(FillContext& fill_context, const FillSpec& spec, const File& file,
                   std::uint64_t size, const Validators& validators);

// Two of these stored versions that do not belong together.
struct Mismatch {
  std::string key;
  std::string detail;  // Names both.
};
std::optional<Mismatch> find_mismatch(Store& store, const std::vector<Version>& set);
void report(Store& store, const Mismatch& mismatch);

}  // namespace mm
