#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/clock.h"

namespace mm::cli {

struct TransferState {
  std::string label;
  std::uint64_t done = 0;
  std::optional<std::uint64_t> total;
  double rate = 0;  // Bytes a second.
};

// "a.onnx [=====     ] 50% 1 MiB of 2 MiB, 512 KiB/s, 2s left". Without a width there is no bar.
std::string progress_line(const TransferState& state, std::optional<std::size_t> width);

// Shows long work on standard error: a bar on a terminal, and a line now and then elsewhere.
// Short work shows nothing. Any thread may call it.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  ~Progress();

  void update(std::uint64_t done, std::optional<std::uint64_t> total);
  void relabel(std::string label);

 private:
  std::mutex mutex_;
  TransferState headway_;
  Instant measured_at_ = now();
  std::optional<std::uint64_t> measured_;
  Instant next_showing_;
};

// Makes way for other output. The next update draws the bar again.
void erase_progress_bar();

}  // namespace mm::cli
