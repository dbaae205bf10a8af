#pragma once

#include <set>
#include <string>
#include <vector>

#include "cli/admin_client.h"
#include "common/file.h"
#include "server/policy/unused_entries.h"

// Which entries of its map a job has used, and the file in which it tells `map prune`.
namespace mm::cli {

// Reads the stored manifests and models that the job has used. It downloads nothing.
References references_of(const AdminClient& admin, const UrlMap& map, const Requested& requested);

// One line for each model, image, repository or reply, in order.
std::vector<std::string> names_of(const MapEntries& entries);

// The same for any layout, order or line ends of the same entries and rules.
std::string fingerprint_of(const UrlMap& map);

struct JobUsage {
  std::string fingerprint;
  bool has_passed = false;
  std::set<std::string> unused;  // As id_in_report() gives them.
};

// It holds no secret, since a CI service may publish the report.
std::string id_in_report(const Mapping& mapping);
std::string id_in_report(const RecordedReply& reply);

JobUsage report_of_passed_job(const UrlMap& map, const MapEntries& unused);
// Makes the file's folder if need be.
Result<void> write_usage(const fs::path& file, const JobUsage& report);
Result<JobUsage> read_usage(const fs::path& file);

}  // namespace mm::cli
