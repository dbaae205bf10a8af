#include "cli/batch.h"

#include <fmt/format.h>

#include <atomic>

#include "config/fields.h"
#include "config/option_values.h"

namespace mm::cli {

Result<unsigned> parallelism(const Arguments& arguments) {
  if (!arguments.has(parallel_parameter.name)) return 8U;
  Result<unsigned> count = parse_thread_count(arguments.one(parallel_parameter.name));
  if (!count) return located("--parallel", count.error());
  return count;
}

FillWatch::FillWatch(const AdminClient& admin, std::string label)
    : admin_(admin),
      progress_(std::move(label)),
      poller_(250ms, [this, is_first = true](const auto&) mutable {
        if (!std::exchange(is_first, false)) poll();
      }) {}

void FillWatch::poll() {
  const Result<Json> fills = admin_.list("/fills");
  if (!fills) return;
  std::map<std::string, TransferState> running;
  for (const Json& fill : *fills) {
    TransferState& state = running[fill.value("id", "")];
    state.done = fill.value("received", std::uint64_t{0});
    if (fill.contains("size") && fill["size"].is_number())
      state.total = fill["size"].get<std::uint64_t>();
  }
  for (const auto& [id, before] : running_) {
    if (!running.contains(id)) ended_bytes_ += before.total.value_or(before.done);
  }
  running_ = std::move(running);
  std::uint64_t done = ended_bytes_;
  std::uint64_t total = ended_bytes_;
  bool knows_total = false;
  for (const auto& [id, state] : running_) {
    done += state.done;
    total += state.total.value_or(state.done);
    knows_total = knows_total || state.total;
  }
  progress_.update(done, knows_total ? std::optional(total) : std::nullopt);
}

void in_parallel(const AdminClient& admin, std::size_t count, unsigned threads,
                 const std::function<void(std::size_t)>& work) {
  const auto label = [count](std::size_t done) {
    return fmt::format("{} of {} files", done, count);
  };
  FillWatch watch(admin, label(0));
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> done = 0;
  std::vector<std::jthread> workers;
  while (workers.size() < std::min<std::size_t>(threads, count)) {
    workers.emplace_back([&] {
      for (std::size_t at = next++; at < count; at = next++) {
        work(at);
        watch.relabel(label(++done));
      }
    });
  }
}

}  // namespace mm::cli
