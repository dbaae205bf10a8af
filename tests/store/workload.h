#pragma once

#include <gtest/gtest.h>

#include "server/store/store.h"
#include "tests/store/faulty_disk.h"

namespace mm::test {

// What the store has acknowledged so far, and so must not lose.
struct Promises {
  std::set<std::string> mapped_files;
  std::set<std::string> added_mappings;

  auto operator<=>(const Promises&) const = default;
};

// Opens the store, and then fills, resumes, commits, shares and evicts under a quota
// of three files. It goes on after any error, as a server would.
void run_workload(Disk& disk, const fs::path& folder, Promises& promises);

// What a server does with a folder after a crash: opens it, tidies it and ends the fills in it.
void run_recovery(Disk& disk, const fs::path& folder);

// Has a job's store open while `meanwhile` runs, which returns what another process has promised.
// That store must then be sound without being opened again.
testing::AssertionResult stays_sound(const fs::path& folder,
                                     const std::function<Promises()>& meanwhile);

// The store opens, keeps its promises, holds no wrong byte, and has lost track of no room.
testing::AssertionResult is_sound(Disk& disk, const fs::path& folder, const Promises& promises);
testing::AssertionResult is_sound(const Image& image, const Promises& promises);

}  // namespace mm::test
