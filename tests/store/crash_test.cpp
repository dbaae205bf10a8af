// For every N: fail change N, or crash just before it. SQLite's writes and syncs count too.

#include "tests/store/workload.h"
#include "tests/support/scratch.h"

namespace mm::test {
namespace {

struct Wreck {
  std::size_t change = 0;
  Promises promises;
};

using Work = std::function<void(Disk&, const fs::path&, Promises&)>;

// Every different state that a crash could leave, with the most that was promised in it.
std::map<Image, Wreck> wrecks_of(const Work& work, Crash crash, const Image& start = {},
                                 Promises promises = {}) {
  std::map<Image, Wreck> wrecks;
  const Scratch folder;
  start.write_to(folder.path());
  FaultyDisk disk(folder.path());
  const auto note = [&](std::size_t change) {
    wrecks[disk.after(crash)] = {change, promises};
    return 0;
  };
  disk.before_each(note);
  work(disk, folder.path(), promises);
  note(disk.changes());
  return wrecks;
}

void recover(Disk& disk, const fs::path& folder, Promises& /*promises*/) {
  run_recovery(disk, folder);
}

// The states with work for a recovery to do, one for each set of files.
std::map<Image, Wreck> unfinished_wrecks() {
  std::map<std::vector<fs::path>, std::pair<Image, Wreck>> by_names;
  for (const auto& [image, wreck] : wrecks_of(run_workload, Crash::process)) {
    std::vector<fs::path> names;
    names.reserve(image.files.size());
    for (const auto& [name, entry] : image.files) names.push_back(name);
    auto& earliest = by_names.try_emplace(names, image, wreck).first->second;
    // A partial is at its most interesting late, and a blob's name just after it has changed.
    const bool has_partial = std::ranges::any_of(
        names, [](const fs::path& name) { return name.parent_path() == "fills"; });
    if ((wreck.change > earliest.second.change) == has_partial) earliest = {image, wreck};
  }
  std::map<std::size_t, std::pair<Image, Wreck>, std::greater<>> latest_first;
  for (const auto& [names, wreck] : by_names) latest_first.emplace(wreck.second.change, wreck);
  // The last two files bring every stage: an eviction, a fill and a commit, cached and mapped.
  std::map<Image, Wreck> wrecks;
  for (const auto& [change, wreck] : latest_first) {
    if (wrecks.size() < 7) wrecks.insert(wreck);
  }
  return wrecks;
}

TEST(Workload, KeepsEveryMappedFileAndEvictsTheRest) {
  const Scratch folder;
  FaultyDisk disk(folder.path());
  Promises promises;
  run_workload(disk, folder.path(), promises);

  EXPECT_EQ(promises.mapped_files.size(), 3U);
  EXPECT_EQ(promises.added_mappings.size(), 3U);
  EXPECT_GT(disk.changes(), 200U);
  EXPECT_TRUE(is_sound(disk, folder.path(), promises));
}

TEST(Workload, WouldNoticeAMissingSync) {
  struct NoSync : Disk {
    Result<void> sync(const File& /*file*/) override { return {}; }
  } careless;
  const Scratch folder;
  Promises promises;
  Image image;
  {
    FaultyDisk catalog_only(folder.path());
    run_workload(careless, folder.path(), promises);
    image = catalog_only.after(Crash::names_ahead);
  }

  EXPECT_FALSE(is_sound(image, promises));
}

using CrashAtN = testing::TestWithParam<Crash>;

TEST_P(CrashAtN, OfFillCommitAndEvict) {
  const std::map<Image, Wreck> wrecks = wrecks_of(run_workload, GetParam());

  EXPECT_GT(wrecks.size(), 20U);
  RecordProperty("states", static_cast<int>(wrecks.size()));
  for (const auto& [image, wreck] : wrecks) {
    ASSERT_TRUE(is_sound(image, wreck.promises)) << "before change " << wreck.change;
  }
}

TEST_P(CrashAtN, OfRecovery) {
  int states = 0;
  for (const auto& [start, first] : unfinished_wrecks()) {
    for (const auto& [image, second] : wrecks_of(recover, GetParam(), start, first.promises)) {
      ASSERT_TRUE(is_sound(image, second.promises))
          << "before change " << first.change << ", and again before " << second.change;
      ++states;
    }
  }
  EXPECT_GT(states, 10);
  RecordProperty("states", states);
}

INSTANTIATE_TEST_SUITE_P(
    Store, CrashAtN,
    testing::Values(Crash::process, Crash::power, Crash::names_ahead, Crash::catalog_ahead),
    [](const auto& test) {
      return (std::array{"Process", "Power", "NamesAhead", "CatalogAhead"}).at(test.index);
    });

// One change fails with EIO, or all from that one on fail with ENOSPC.
class FailAtN : public testing::TestWithParam<bool> {
 protected:
  // Returns how many there were to fail.
  static int fail_each_change(const Work& work, const Image& start = {},
                              const Promises& before = {}) {
    for (int failing = 0; !HasFailure(); ++failing) {
      Promises promises = before;
      Image after_power_cut;
      {
        const Scratch folder;
        start.write_to(folder.path());
        FaultyDisk disk(folder.path());
        disk.before_each([failing, lasts = GetParam()](std::size_t change) {
          if (lasts) return std::cmp_greater_equal(change, failing) ? ENOSPC : 0;
          return std::cmp_equal(change, failing) ? EIO : 0;
        });
        work(disk, folder.path(), promises);
        if (std::cmp_less_equal(disk.changes(), failing)) return failing;
        disk.before_each(nullptr);
        after_power_cut = disk.after(Crash::power);
        EXPECT_TRUE(is_sound(disk, folder.path(), promises)) << "change " << failing;
      }
      EXPECT_TRUE(is_sound(after_power_cut, promises)) << "change " << failing << ", no power";
    }
    return 0;
  }
};

TEST_P(FailAtN, OfFillCommitAndEvict) {
  const int changes = fail_each_change(run_workload);
  EXPECT_GT(changes, 200);
  RecordProperty("states", changes);
}

TEST_P(FailAtN, OfRecovery) {
  int changes = 0;
  for (const auto& [start, wreck] : unfinished_wrecks()) {
    changes += fail_each_change(recover, start, wreck.promises);
  }
  EXPECT_GT(changes, 50);
  RecordProperty("states", changes);
}

INSTANTIATE_TEST_SUITE_P(Store, FailAtN, testing::Bool(),
                         [](const auto& test) { return test.param ? "DiskFull" : "OneError"; });

}  // namespace
}  // namespace mm::test
