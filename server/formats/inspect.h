#pragma once

#include "server/formats/byte_source.h"
#include "server/formats/report.h"

// Every call blocks, and fails only if a read does: a bad file gives a report.
namespace mm::formats {

struct InspectOptions {
  // Lifts the limits that keep any file to about a second and 64 MiB.
  bool thorough = false;
  // Reads all weights, so that a diff sees changed values.
  bool digests = false;
  // Searches for pickles, also in archives, and lists what they import.
  bool pickles = false;
  // Other names in the file's folder. A file of raw weights may find its model among them.
  std::vector<std::string> neighbours;
};

// `name` is the last part of the file's path or URL, decoded; it may be empty. Without `open`,
// companions are listed but not looked at, which leaves a file that needs one `unchecked`.
Result<Report> inspect(const ByteSource& file, const std::string& name,
                       const OpenCompanion& open = {}, const InspectOptions& options = {});

// Whether Report::refusal() can be anything but null under this name.
bool name_claims_format(std::string_view name);

// The files that this one names or implies. A companion may have further ones: an index leads to
// its data file, and that to the other shards. Raw weights name nothing; see companions_by_name().
Result<std::vector<Companion>> companions_of(const ByteSource& file, const std::string& name);

}  // namespace mm::formats
