#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/mapping_table.h"
#include "server/policy/dependents.h"
#include "server/routes/api/call.h"

// Accepting has two steps. Planning fetches and checks all that is to move, and changes nothing
// that a job gets. Then the whole plan is put in force at once.
namespace mm::api {

struct AcceptRequest {
  Mapping subject;
  // The mappings of the subject's map that are on its origin, by URL.
  std::map<std::string, MappingTable::Item> neighbours;
  bool is_in_force = false;  // If false, the map is the caller's, who must write the new pins.
  bool is_dry_run = false;
  bool undoes = false;
  std::optional<Sha256> sha256;
  std::string commit;
  std::map<std::string, Sha256> companions;  // Versions that the caller has chosen, by URL.
};

struct Move {
  std::optional<Mapping> before;  // None for a URL that is not mapped yet.
  Mapping after;
  std::string previous;  // The hash or the commit that jobs get, if any.
  std::uint64_t size = 0;
  bool is_public = true;  // The file may be adopted by hash.

  [[nodiscard]] std::string pin() const {
    return after.snapshot ? after.snapshot->commit : after.sha256.value_or(Sha256()).hex();
  }
  [[nodiscard]] bool is_change() const {
    return pin() != previous || (before && before->reply != after.reply);
  }
};

struct AcceptPlan {
  std::vector<Move> moves;  // The subject's comes first.
  std::vector<Mapping> removed;
  std::vector<Mapping> added;     // What the new version leads to. It is fetched when a job asks.
  Json details = Json::object();  // For the API response.
  std::vector<Store::EvictionLease> holds;  // They keep the new files from being evicted.
};

// For a file, and the files that belong with it.
Task<Result<AcceptPlan>> plan_set(const Services& services, const AcceptRequest& request);
// For a repository's revision, and the mappings that pin its files.
Task<Result<AcceptPlan>> plan_snapshot(const Services& services, const AcceptRequest& request);

// For a reply, and the mappings that only it leads to.
Task<Result<AcceptPlan>> plan_reply(const Services& services, const AcceptRequest& request);
// For an image's tag, and its manifests and blobs.
Task<Result<AcceptPlan>> plan_image(const Services& services, const AcceptRequest& request);

std::vector<const Mapping*> neighbours_of(const AcceptRequest& request);
void add_to_plan(const Dependents& dependents, const AcceptRequest& request, AcceptPlan& plan);

}  // namespace mm::api
