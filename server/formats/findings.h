#pragma once

#include <set>

#include "server/formats/byte_source.h"
#include "server/formats/report.h"

namespace mm::formats {

// What a file holds, as far as a policy or a bill of materials asks. Archives are searched.
struct Findings {
  std::string format = "unknown";
  std::string licence;  // Empty if the file states none.
  // The formats of the file and its members, each with the first place that has it. The file itself
  // is the place "". The pickles that are part of a PyTorch file do not count as a format.
  std::map<std::string, std::string> formats;
  bool has_pickle = false;
  // "module.name", or "module:name" if the name has a dot. Each with its first place, as above.
  std::map<std::string, std::string> imports;
  // Why a pickle was not read to its end, and why an archive was not searched to its end.
  std::vector<std::string> unread;
  std::vector<std::string> unsearched;

  [[nodiscard]] std::vector<std::string> unusual_imports() const;
};

// Goes by content. A name that promises a pickle can only add to `unread`. Blocks, and fails only
// if a read does. Without `thorough` it stops after about a second.
Result<Findings> findings_in(const ByteSource& file, const std::string& name, bool thorough);

// Whether findings_in() takes this name as the promise of a pickle.
bool promises_pickle(std::string_view name);

// Whether it is one of those with which PyTorch and NumPy rebuild plain tensors.
bool is_usual_import(std::string_view name);

Json to_json(const Findings& findings);
Findings findings_from(const Json& json);

}  // namespace mm::formats
