#pragma once

#include <thread>

#include "bench/soak/zoo.h"

namespace mm::soak {

struct Tally {
  std::atomic<std::size_t> right = 0;
  std::atomic<std::size_t> resumed = 0;   // Of those: joined from two responses,
  std::atomic<std::size_t> in_parts = 0;  // or from parallel ranges.
  std::atomic<std::size_t> hits = 0;
  std::atomic<std::size_t> relayed = 0;
  std::atomic<std::size_t> refused = 0;  // With an error status.
  std::atomic<std::size_t> aborted = 0;
  std::atomic<std::size_t> wrong = 0;   // Complete, or ended as if it were.
  std::atomic<std::size_t> broken = 0;  // An added file that is gone, or a client left hanging.
};

// Threads that download at random, each over its own connection, and check every byte.
class Clients {
 public:
  struct Plan {
    unsigned count = 0;
    unsigned seed = 0;
    std::uint16_t port = 0;
    Duration pause{};  // The mean, between one client's downloads.
  };

  Clients(const Zoo& zoo, Tally& tally, const Plan& plan);
  Clients(const Clients&) = delete;
  ~Clients();

 private:
  void run(const std::stop_token& stop, unsigned number);

  const Zoo& zoo_;
  Tally& tally_;
  const Plan plan_;
  std::vector<std::jthread> threads_;
};

}  // namespace mm::soak
