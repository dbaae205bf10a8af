// For every N: kill one process just before its change N, while another has the store open.

#include <sys/wait.h>
#include <unistd.h>
#include <csignal>
#include <fstream>

#include "tests/store/faulty_disk.h"
#include "tests/store/workload.h"
#include "tests/support/scratch.h"

namespace mm::test {
namespace {

// It stops itself first, since a process must not inherit an open catalog.
[[noreturn]] void work_until_killed(const fs::path& folder, const fs::path& notes,
                                    std::size_t fatal) {
  std::ignore = std::raise(SIGSTOP);
  Promises promises;
  FaultyDisk disk(folder);
  disk.before_each([&](std::size_t change) {
    if (change != fatal) return 0;
    std::ofstream written(notes);
    for (const std::string& key : promises.mapped_files) written << key << '\n';
    written.close();
    return std::raise(SIGKILL);
  });
  run_workload(disk, folder, promises);
  ::_exit(0);
}

TEST(KillAtN, HarmsNoOtherProcess) {
  std::size_t fatal = 0;
  for (bool was_killed = true; was_killed && !HasFailure(); ++fatal) {
    const Scratch folder;
    const Scratch beside;
    const fs::path notes = beside.path() / "promises";
    const pid_t child = ::fork();
    if (child == 0) work_until_killed(folder.path(), notes, fatal);
    int status = 0;
    ::waitpid(child, &status, WUNTRACED);
    const auto let_it_work = [&] {
      ::kill(child, SIGCONT);
      ::waitpid(child, &status, 0);
      Promises promises;
      std::ifstream written(notes);
      for (std::string key; std::getline(written, key);) promises.mapped_files.insert(key);
      return promises;
    };
    EXPECT_TRUE(stays_sound(folder.path(), let_it_work)) << "before change " << fatal;
    was_killed = WIFSIGNALED(status);
    EXPECT_TRUE(!was_killed || WTERMSIG(status) == SIGKILL);
  }
  EXPECT_GT(fatal, 150U);
}

}  // namespace
}  // namespace mm::test
