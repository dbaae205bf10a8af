#pragma once

#include <gmock/gmock.h>

#include <map>

#include "server/formats/inspect.h"
#include "server/formats/report_view.h"
#include "tests/formats/memory_source.h"
#include "tests/support/scratch.h"

namespace mm::formats {

// One of the files that make_samples.py has written.
inline std::string sample(const std::string& path) {
  return test::contents_of(fs::path(MODELMIRROR_SAMPLES) / path);
}

// A folder of samples, in memory, for a test to change.
class Folder {
 public:
  explicit Folder(const std::string& name) {
    const fs::path folder = fs::path(MODELMIRROR_SAMPLES) / name;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      if (!entry.is_regular_file()) continue;
      files[entry.path().lexically_relative(folder)] = test::contents_of(entry.path());
    }
  }

  [[nodiscard]] Report inspect(const std::string& name, const InspectOptions& options = {}) {
    const OpenCompanion open = [this](const std::string& wanted) -> Result<SharedSource> {
      asked.push_back(wanted);
      return files.contains(wanted) ? source_in_memory(files[wanted]) : nullptr;
    };
    return formats::inspect(*source_in_memory(files.at(name)), name, open, options).value();
  }

  void replace(const std::string& name, std::string_view old, std::string_view now) {
    files.at(name).replace(files.at(name).find(old), old.size(), now);
  }

  std::map<std::string, std::string> files;
  std::vector<std::string> asked;
};

// As admission sees it: without companions.
inline Report inspect_alone(std::string content, const std::string& name) {
  return inspect(*source_in_memory(std::move(content)), name).value();
}

// "name type [shape]" for each port or tensor.
template <class Items>
std::vector<std::string> listed(const Items& items) {
  std::vector<std::string> lines;
  lines.reserve(items.size());
  for (const auto& item : items) lines.push_back(item.name + " " + describe(item));
  return lines;
}

inline void PrintTo(const Report& report, std::ostream* stream) { *stream << to_json(report); }

// NOLINTBEGIN(readability-identifier-naming): matchers are named as GoogleMock's own.
MATCHER(IsValid, "") { return arg.verdict() == Verdict::valid; }
MATCHER(IsUnchecked, "") { return arg.verdict() == Verdict::unchecked; }
MATCHER(IsRefused, "") { return arg.refusal() != nullptr; }
MATCHER_P3(Blames, fault, companion, words, "") {
  const Problem* problem = arg.find(fault);
  return problem && problem->companion == companion &&
         problem->text.find(words) != std::string::npos && arg.verdict() == Verdict::invalid &&
         !arg.refusal();
}
// NOLINTEND(readability-identifier-naming)

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

}  // namespace mm::formats
