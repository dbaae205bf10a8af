#include <fmt/format.h>
#include <csignal>
#include <list>
#include <random>

#include <fmt/ranges.h>
#include "tests/commands/commands.h"

namespace mm::test {
namespace {

class SharedStore : public Commands {
 protected:
  Process& start_job(Words flags, const std::string& script) {
    flags.insert(flags.begin(), "run");
    Command job = command(flags);
    job.words.insert(job.words.end(), {"--", "sh", "-ec", script});
    return jobs.emplace_back(job);
  }

  // A job that has asked for the file by the time that this returns.
  Process& start_download(const std::string& name, const Words& flags = {}) {
    Process& job = start_job(flags, fmt::format("curl -fsSv -o {} {}", name, url));
    EXPECT_TRUE(eventually([&] { return job.err().find("> GET ") != std::string::npos; }));
    return job;
  }

  std::list<Process> jobs;
  Gate gate;
};

TEST_F(SharedStore, FetchesAFileOnceForJobsWithMapsOfTheirOwn) {
  origin.on(path, file(model, {.pause = {{1000, gate}}}));
  write("url_map.json", map_with_mapping(url, {{"sha256", hash}, {"size", model.size()}}).dump());
  for (const char* name : {"a", "b", "c"})
    start_download(name, {"--map", "url_map.json", "--strict", "--stall-timeout", "5m"});
  write("none.json", empty_map().dump());
  EXPECT_TRUE(exited(run_job({"--map", "none.json", "--strict"}, "curl -fsS " + url), 22));
  EXPECT_TRUE(exited(cli({"ls"}), 0));

  gate.open();
  for (Process& job : jobs) EXPECT_TRUE(exited(job.wait(), 0));
  for (const char* name : {"a", "b", "c"}) EXPECT_TRUE(read(name) == model);
  // The one fill may ask for the rest of a response that has paused.
  const auto is_from_start = [](const auto& request) { return request.headers["Range"].empty(); };
  EXPECT_EQ(std::ranges::count_if(origin.requests(), is_from_start), 1);
}

TEST_F(SharedStore, LetsAJobResumeTheFillOfOneThatIsKilled) {
  origin.on(path, in_turn({file(model, {.pause = {{model.size() / 2, gate}}}), file(model)}));
  const Words flags = {"--map", "url_map.json"};
  write("url_map.json", map_with_mapping(url, {{"sha256", hash}, {"size", model.size()}}).dump());
  Process& first = start_job(
      flags, "curl -fsS -o a " + url +
                 R"( & until curl -fsS -H "Authorization: Bearer $MODELMIRROR_ADMIN_TOKEN" \
      "$MODELMIRROR_SERVER/api/v1/fills" | grep -Eq '"durable": ?[1-9]'; do sleep 0.05; done; echo saved; wait)");
  ASSERT_TRUE(eventually([&] { return !first.out().empty(); }));
  Process& second = start_download("b", flags);
  first.signal(SIGKILL);

  EXPECT_TRUE(exited(second.wait(), 0));
  EXPECT_TRUE(read("b") == model);
  EXPECT_NE(origin.requests().back().headers["Range"], "");
  gate.open();
}

TEST_F(SharedStore, DoesNotWaitForEverForAJobThatIsPaused) {
  origin.on(path, in_turn({file(model, {.pause = {{1000, gate}}}), file(model)}));
  write("url_map.json", map_with_mapping(url).dump());
  Process& first = start_download("a", {"--map", "url_map.json"});
  ASSERT_TRUE(gate.reached());
  EXPECT_TRUE(
      exited(start_download("b", {"--map", "url_map.json", "--stall-timeout", "300ms"}).wait(), 0));
  gate.open();
  EXPECT_TRUE(exited(first.wait(), 0));
  EXPECT_TRUE(read("a") == model && read("b") == model);
}

TEST_F(SharedStore, LocksOnlyWhatTheRecordingJobAskedFor) {
  origin.on("/wait.weights", file(other_model, {.pause = {{1000, gate}}}));
  origin.on(path, file(model));
  Process& recording =
      start_job({"--lock", "lock.json"}, "curl -fsS -o a http://zoo.test/wait.weights");
  ASSERT_TRUE(gate.reached());
  ASSERT_TRUE(exited(run_job({"--lock", "other.json"}, "curl -fsS -o b " + url), 0));
  gate.open();
  ASSERT_TRUE(exited(recording.wait(), 0));
  EXPECT_EQ(mappings_in("lock.json").size(), 1U);
  EXPECT_EQ(mappings_in("other.json").size(), 1U);
}

TEST_F(SharedStore, ServesAJobBesideAServerThatIsItsParent) {
  origin.on(path, file(model));
  origin.on("/gated.weights", guarded("Bearer mine", file(other_model)));
  mirror.start();
  write("job.json", map_with_rules({rule("**", "mirror")}).dump());
  const std::string script =
      "curl -fsS -o a " + url +
      "; curl -fsS -o b -H 'Authorization: Bearer mine' http://zoo.test/gated.weights";
  ASSERT_TRUE(exited(run_job({"--map", "job.json", "--parent", mirror.url()}, script), 0));
  EXPECT_TRUE(read("a") == model && read("b") == other_model);

  EXPECT_TRUE(delivered(mirror.get(url), model));
  EXPECT_EQ(origin.requests(path).size(), 1U);
  EXPECT_TRUE(exited(cli({"verify"}), 0));
  EXPECT_TRUE(exited(cli({"serve", "--listen", "127.0.0.1:0"}), 3, "in use"));
}

TEST_F(SharedStore, GivesSixteenJobsTheRightFilesUnderAQuotaWhileSomeAreKilled) {
  constexpr unsigned file_count = 12;
  constexpr std::size_t file_size = 300'000;
  std::vector<std::string> steps;
  for (unsigned number = 0; number < file_count; ++number) {
    const std::string content = weights(file_size, number);
    origin.on(fmt::format("/{}.weights", number), file(content));
    steps.push_back(
        fmt::format("curl -fsS http://zoo.test/{}.weights | sha256sum | grep -q {}; echo", number,
                    sha256_hex(content)));
  }
  write("url_map.json", map_with_rules({rule("**", "mirror")}).dump());
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(seed);
  std::mt19937 random(seed);
  while (jobs.size() < 16) {
    std::ranges::shuffle(steps, random);
    start_job({"--map", "url_map.json", "--max-size", std::to_string(5 * file_size)},
              fmt::format("{}", fmt::join(steps, "; ")));
  }

  std::map<Process*, std::size_t> doomed;  // With the number of files after which it is killed.
  for (Process& job : jobs) {
    if (doomed.size() < 6) doomed[&job] = random() % file_count;
  }
  const auto kill_those_due = [living = doomed]() mutable {
    std::erase_if(living, [](const auto& item) {
      const bool is_due = item.first->out().size() >= item.second;
      if (is_due) item.first->signal(SIGKILL);
      return is_due;
    });
    return living.empty();
  };
  ASSERT_TRUE(eventually(kill_those_due));
  for (Process& job : jobs) {
    const Outcome outcome = job.wait();
    EXPECT_TRUE(doomed.contains(&job) || outcome.exit_code == 0) << outcome;
  }
  EXPECT_TRUE(exited(cli({"verify"}), 0));
  std::uintmax_t stored = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(mirror.data_dir() / "blobs"))
    stored += entry.is_regular_file() ? entry.file_size() : 0;
  EXPECT_LE(stored, 5 * file_size);
}

}  // namespace
}  // namespace mm::test
