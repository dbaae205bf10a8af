// Runs many clients against a mirror whose origin lies, whose quota is tight, whose disk flips
// bits and which is killed every few seconds. It fails if one download is complete and wrong, or if
// anything leaks.

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "bench/soak/clients.h"
#include "common/text.h"
#include "common/units.h"
#include "tests/support/server.h"

namespace mm::soak {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t quota = 4 * mib;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool memory_tells = false;  // A sanitizer holds on to what is freed.
#else
constexpr bool memory_tells = true;
#endif

constexpr const char* usage = R"(Usage: soak [OPTION VALUE]...
  --downloads 100000  go on until this many have arrived whole
  --kills 100         and the server has been killed this often
  --kill-every 2500ms on average
  --calm 60s          then go on this long without a kill, so that a leak can show
  --time-limit 15m    fail if the counts are not reached by then
  --clients 200
  --pause 300ms       between one client's downloads, on average
  --seed 1
)";

struct Options {
  std::uint64_t downloads = 100'000;
  std::uint64_t kills = 100;
  std::uint64_t clients = 200;
  std::uint64_t seed = 1;
  Duration kill_every = 2500ms;
  Duration calm = 60s;
  Duration time_limit = 15min;
  Duration pause = 300ms;
};

std::optional<Options> read_options(std::span<char*> words) {
  Options options;
  const std::map<std::string_view, std::uint64_t*> counts = {{"--downloads", &options.downloads},
                                                             {"--kills", &options.kills},
                                                             {"--clients", &options.clients},
                                                             {"--seed", &options.seed}};
  const std::map<std::string_view, Duration*> times = {{"--kill-every", &options.kill_every},
                                                       {"--calm", &options.calm},
                                                       {"--time-limit", &options.time_limit},
                                                       {"--pause", &options.pause}};
  for (; words.size() >= 2; words = words.subspan(2)) {
    const std::optional<std::uint64_t> count = parse_number(words[1]);
    const Result<Duration> time = parse_duration(words[1]);
    if (counts.contains(words[0]) && count) {
      *counts.at(words[0]) = *count;
    } else if (times.contains(words[0]) && time) {
      *times.at(words[0]) = *time;
    } else {
      return std::nullopt;
    }
  }
  return words.empty() ? std::optional(options) : std::nullopt;
}

// Bound but not listening, so that between two lives of the server the port is nobody else's.
class Port {
 public:
  Port() : socket_(test::checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")) {
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    socklen_t size = sizeof address_;
    test::checked(::bind(socket_.get(), reinterpret_cast<sockaddr*>(&address_), size), "bind");
    ::getsockname(socket_.get(), reinterpret_cast<sockaddr*>(&address_), &size);
  }

  [[nodiscard]] std::uint16_t number() const { return ntohs(address_.sin_port); }

 private:
  test::Descriptor socket_;
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

struct Footprint {
  std::uint64_t memory = 0;
  std::uint64_t descriptors = 0;
};

Footprint footprint_of(pid_t process) {
  const fs::path folder = fmt::format("/proc/{}", process);
  std::uint64_t pages = 0;
  std::ifstream(folder / "statm") >> pages >> pages;
  return {pages * ::getpagesize(),
          static_cast<std::uint64_t>(std::ranges::distance(fs::directory_iterator(folder / "fd")))};
}

// Compares the peak of the first half with that of the second.
bool stays_flat(const char* phase, std::span<const Footprint> samples) {
  std::array<Footprint, 2> peaks;
  for (std::size_t at = 0; at < samples.size(); ++at) {
    Footprint& peak = peaks.at(2 * at / samples.size());
    peak = {std::max(peak.memory, samples[at].memory),
            std::max(peak.descriptors, samples[at].descriptors)};
  }
  const auto& [early, late] = peaks;
  fmt::print("{}: peak memory {} then {}, descriptors {} then {}\n", phase,
             format_size(early.memory), format_size(late.memory), early.descriptors,
             late.descriptors);
  // In a short run the first half is still warming up.
  return samples.size() < 20 || ((!memory_tells || late.memory <= early.memory * 5 / 4) &&
                                 late.descriptors <= early.descriptors * 5 / 4);
}

std::uint64_t bytes_in(const fs::path& folder) {
  std::uint64_t bytes = 0;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

class Soak {
 public:
  explicit Soak(const Options& options) : options_(options) {}

  bool run() {
    mirror_.start_with(zoo_.url_map(), flags_);
    for (const Specimen& file : zoo_.files()) {
      if (file.kind != Kind::added) continue;
      const test::Reply added = mirror_.admin("POST", "/mappings?wait=true", {{"url", file.url()}});
      if (added.status != 201) throw std::runtime_error("cannot add a file: " + added.body);
    }
    zoo_.turn_hostile();
    {
      const Clients clients(zoo_, tally_,
                            {static_cast<unsigned>(options_.clients),
                             static_cast<unsigned>(options_.seed), port_.number(), options_.pause});
      kill_again_and_again();
      for (const Instant end = now() + options_.calm; now() < end;) sample_after(500ms, calm_);
    }
    const test::Reply verified = mirror_.admin("POST", "/verify");
    mirror_.stop();
    const auto is_our_doing = [this](const test::Json& item) {
      return flipped_.contains(item.at("sha256"));
    };
    return report(std::ranges::all_of(verified.json().at("items"), is_our_doing));
  }

 private:
  [[nodiscard]] bool has_done_enough() const {
    return lives_.size() >= options_.kills && tally_.right >= options_.downloads;
  }

  void sample_after(Duration pause, std::vector<Footprint>& samples) const {
    std::this_thread::sleep_for(pause);
    samples.push_back(footprint_of(mirror_.process_id()));
  }

  void kill_again_and_again() {
    std::mt19937 random(options_.seed);
    const Duration mean = options_.kill_every;
    while (!has_done_enough() && now() < began_ + options_.time_limit) {
      const Duration life = mean / 2 + Duration(random() % (mean.count() + 1));
      std::this_thread::sleep_for(life / 2);
      flip_bits(random, false);
      sample_after(life / 2, lives_);
      mirror_.crash();
      most_stored_ = std::max(most_stored_, bytes_in(mirror_.data_dir() / "blobs") +
                                                bytes_in(mirror_.data_dir() / "fills"));
      flip_bits(random, true);
      mirror_.start(flags_);
    }
  }

  // In some of the files that are most in demand, leaving their sizes and dates. A running server
  // may be in the middle of sending one, so there the file is replaced.
  void flip_bits(std::mt19937& random, bool in_place) {
    for (int count = 0; count < 5; ++count) {
      const Specimen& file = zoo_.files()[random() % 40];
      std::string bytes = file.versions.at(file.kind == Kind::changing ? random() % 2 : 0);
      const fs::path blob = mirror_.blob_path(bytes);
      std::error_code absent;
      const fs::file_time_type modified = fs::last_write_time(blob, absent);
      if (absent || file.kind == Kind::added) continue;  // That one is the last copy.

      flipped_.insert(blob.filename());
      bytes[random() % bytes.size()] ^= 1;
      const fs::path written = in_place ? blob : mirror_.scratch().path() / "flipped";
      std::ofstream(written, std::ios::binary) << bytes;
      fs::last_write_time(written, modified);
      fs::rename(written, blob);
      ++flips_;
    }
  }

  [[nodiscard]] bool report(bool is_sound) const {
    fmt::print("{} s, {} clients, {} kills, {} flipped bits, seed {}\n", (now() - began_) / 1s,
               options_.clients, lives_.size(), flips_, options_.seed);
    fmt::print("origin: {} answers, {} with a fault drawn\n", zoo_.answers(), zoo_.faults());
    fmt::print("downloads: {} right ({} hits, {} relayed), {} refused, {} aborted\n",
               tally_.right.load(), tally_.hits.load(), tally_.relayed.load(),
               tally_.refused.load(), tally_.aborted.load());
    fmt::print("of the right ones: {} resumed, {} in parts\n", tally_.resumed.load(),
               tally_.in_parts.load());
    fmt::print("complete and wrong: {}; lost or left hanging: {}\n", tally_.wrong.load(),
               tally_.broken.load());
    fmt::print("store: at most {} of {} bytes, {}\n", most_stored_, quota,
               is_sound ? "sound" : "DAMAGED");
    const bool flat_over_kills = stays_flat("over the kills", lives_);
    const bool flat_in_one_life = stays_flat("in the last life", calm_);
    // The test's own checks on the server, such as for a sanitizer's report.
    const bool has_behaved = !testing::UnitTest::GetInstance()->ad_hoc_test_result().Failed();
    if (!has_behaved) fmt::print(stderr, "{}", mirror_.messages());
    return has_done_enough() && tally_.wrong == 0 && tally_.broken == 0 && is_sound &&
           most_stored_ <= quota && flat_over_kills && flat_in_one_life && has_behaved;
  }

  const Options options_;
  const Instant began_ = now();
  Zoo zoo_{static_cast<unsigned>(options_.seed)};
  const Port port_;
  const test::Words flags_ = {"--listen",         fmt::format("127.0.0.1:{}", port_.number()),
                              "--max-size",       std::to_string(quota),
                              "--stall-timeout",  "1s",
                              "--retry-window",   "2s",
                              "--scrub-interval", "10s"};
  test::Server mirror_{zoo_.origin()};
  Tally tally_;
  std::vector<Footprint> lives_;
  std::vector<Footprint> calm_;
  std::uint64_t most_stored_ = 0;
  std::set<std::string> flipped_;  // By hash.
  std::uint64_t flips_ = 0;
};

}  // namespace
}  // namespace mm::soak

int main(int count, char** arguments) {
  const auto options = mm::soak::read_options(std::span(arguments, count).subspan(1));
  if (!options) {
    fmt::print(stderr, "{}", mm::soak::usage);
    return 2;
  }
  try {
    const bool passed = mm::soak::Soak(*options).run();
    fmt::print("{}\n", passed ? "PASSED" : "FAILED");
    return passed ? 0 : 1;
  } catch (const std::exception& exception) {
    fmt::print(stderr, "error: {}\n", exception.what());
    return 1;
  }
}
