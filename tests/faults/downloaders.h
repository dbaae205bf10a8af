#pragma once

#include "tests/faults/faults.h"

namespace mm::test {

// The three ways in which modelmirror reads a file from upstream.
enum class Downloader : std::uint8_t { fill, relay, get };

inline auto every_downloader() {
  return testing::Values(Downloader::fill, Downloader::relay, Downloader::get);
}

inline std::string name_of(Downloader downloader) {
  return std::array{"ByAFill", "ByARelay", "ByGet"}.at(static_cast<std::size_t>(downloader));
}

// A scenario in which all three must fare alike.
class Downloading : public Scenario {
 protected:
  void start(Downloader downloader) {
    downloader_ = downloader;
    if (downloader == Downloader::get) return;
    mirror.start(
        {"--retry-window", "1s", "--max-size", downloader == Downloader::fill ? "1G" : "1K"});
  }

  // For a relay, the fill that finds no room asks first.
  void serve(const std::string& target, const Script& first, const Script& later,
             const Script& ranged = nullptr) {
    std::vector<Script> turns(downloader_ == Downloader::relay ? 2 : 1, first);
    turns.push_back(later);
    origin.on(target, ranged ? by_range(ranged, in_turn(turns)) : in_turn(turns));
  }

  // What `get` saves is a 200, and its failure a 502.
  Reply download(const std::string& target) {
    if (downloader_ != Downloader::get) return mirror.get("http://zoo.test" + target);
    const fs::path saved = mirror.scratch().path() / "saved";
    fs::remove(saved);
    const Outcome outcome =
        mirror.cli({"get", "--direct", "http://zoo.test" + target, "-o", saved, "--connect-to",
                    "::127.0.0.1:" + std::to_string(origin.port())});
    EXPECT_EQ(fs::exists(saved), outcome.exit_code == 0) << outcome;
    if (outcome.exit_code != 0)
      return {.status = 502, .body = outcome.err, .ending = Ending::whole};
    return {.status = 200, .body = contents_of(saved), .ending = Ending::whole};
  }

 private:
  Downloader downloader_ = Downloader::fill;
};

// For a table of lies: each row by each downloader.
using LieCase = std::tuple<std::size_t, Downloader>;

}  // namespace mm::test
