#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "common/clock.h"

// Figures for Prometheus. A metric that is defined anywhere in the process is on /metrics, with
// "modelmirror_" before its name:
//
//   metrics::Counter evicted_files("evicted_files_total", "Files removed to make room.");
//
// prometheus-cpp locks a mutex for each observation of a histogram, which a hit cannot afford.
namespace mm::metrics {

struct Label {
  std::string_view name;
  std::string_view value;
};

// A document in Prometheus's text format.
class Page {
 public:
  // The samples that follow belong to this metric.
  void begin(std::string_view name, std::string_view type, std::string_view help);
  void sample(double value, std::span<const Label> labels = {}, std::string_view suffix = "");
  void gauge(std::string_view name, std::string_view help, std::uint64_t value);
  // All the metrics that exist in this process, by name.
  void add_defined();

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

// Names and help texts must be literals. A metric must outlive every scrape that can see it.
class Metric {
 public:
  Metric(const Metric&) = delete;
  virtual ~Metric();

  void write(Page& page) const;

 protected:
  Metric(std::string_view name, std::string_view type, std::string_view help);

 private:
  virtual void write_samples(Page& page) const = 0;

  std::string_view name_;
  std::string_view type_;
  std::string_view help_;
};

class Counter final : public Metric {
 public:
  Counter(std::string_view name, std::string_view help) : Metric(name, "counter", help) {}

  void add(std::uint64_t count = 1) { value_.fetch_add(count, std::memory_order_relaxed); }

 private:
  void write_samples(Page& page) const override;

  std::atomic<std::uint64_t> value_ = 0;
};

class Gauge final : public Metric {
 public:
  Gauge(std::string_view name, std::string_view help) : Metric(name, "gauge", help) {}

  void add(std::int64_t change) { value_.fetch_add(change, std::memory_order_relaxed); }
  void set(std::int64_t value) { value_.store(value, std::memory_order_relaxed); }

 private:
  void write_samples(Page& page) const override;

  std::atomic<std::int64_t> value_ = 0;
};

// Counts by labels. It takes a lock, so it is not for hits.
//
// The first label's values may come from outside: once there are `max_series`, a new one takes the
// place of one that is idle, or else counts as "other". The rest must be from fixed sets.
class Counters final : public Metric {
 public:
  static constexpr std::size_t max_series = 200;
  static constexpr Duration idle_after = 1h;

  // Values in `expected`, for a single label, start at 0, since Prometheus sees no increase in a
  // series that appears with 1.
  Counters(std::string_view name, std::string_view help, std::vector<std::string_view> labels,
           std::initializer_list<std::string_view> expected = {});

  void add(std::initializer_list<std::string_view> values, std::uint64_t count = 1,
           Instant time = now());

 private:
  struct Series {
    std::uint64_t count = 0;
    Instant used;
  };

  void write_samples(Page& page) const override;

  const std::vector<std::string_view> labels_;
  mutable std::mutex mutex_;
  std::map<std::vector<std::string>, Series> series_;
};

// Durations, by one label with fixed values. It neither locks nor allocates, and each thread
// writes to cache lines of its own.
class Histogram final : public Metric {
 public:
  Histogram(std::string_view name, std::string_view help, std::string_view label,
            std::vector<std::string_view> values);

  // `value` is a position in `values`.
  void observe(std::size_t value, Instant::duration took);

 private:
  static constexpr auto bounds = std::to_array<std::chrono::microseconds>(
      {100us, 500us, 1ms, 5ms, 25ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s, 10s, 30s});
  static constexpr std::size_t shards = 16;

  struct alignas(64) Row {
    std::array<std::atomic<std::uint64_t>, bounds.size() + 1> counts;
    std::atomic<std::uint64_t> microseconds;
  };

  void write_samples(Page& page) const override;

  const std::string_view label_;
  const std::vector<std::string_view> values_;
  std::vector<std::array<Row, shards>> rows_;
};

}  // namespace mm::metrics
