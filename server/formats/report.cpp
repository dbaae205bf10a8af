#include "server/formats/report.h"

#include <algorithm>

namespace mm::formats {

Verdict Report::verdict() const {
  if (problems.empty()) return Verdict::valid;
  const auto is_doubt = [](const Problem& problem) { return problem.fault == Fault::doubt; };
  return std::ranges::all_of(problems, is_doubt) ? Verdict::unchecked : Verdict::invalid;
}

const Problem* Report::find(Fault fault) const {
  const auto found = std::ranges::find(problems, fault, &Problem::fault);
  return found == problems.end() ? nullptr : &*found;
}

const Problem* Report::mismatch() const {
  const Problem* certain = find(Fault::wrong_companion);
  return certain ? certain : find(Fault::suspect_companion);
}

std::string_view name_of(Verdict verdict) {
  if (verdict == Verdict::valid) return "valid";
  return verdict == Verdict::invalid ? "invalid" : "unchecked";
}

}  // namespace mm::formats
