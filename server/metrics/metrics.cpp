#include "server/metrics/metrics.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.h"

namespace mm::metrics {
namespace {

// The longest host name.
constexpr std::size_t max_value_length = 253;

struct Registry {
  std::mutex mutex;
  std::map<std::string_view, const Metric*> metrics;
};

Registry& registry() {
  static Registry all;
  return all;
}

std::string escaped(std::string_view value) {
  std::string text;
  for (const char c : printable(value)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text;
}

std::size_t thread_number() {
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t number = threads++;
  return number;
}

double seconds(std::chrono::microseconds time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

void Page::begin(std::string_view name, std::string_view type, std::string_view help) {
  name_ = fmt::format("modelmirror_{}", name);
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
}

void Page::sample(double value, std::span<const Label> labels, std::string_view suffix) {
  text_.append(name_).append(suffix);
  char separator = '{';
  for (const Label& label : labels) {
    text_ += fmt::format(R"({}{}="{}")", separator, label.name, escaped(label.value));
    separator = ',';
  }
  text_ += fmt::format("{} {}\n", labels.empty() ? "" : "}", value);
}

void Page::gauge(std::string_view name, std::string_view help, std::uint64_t value) {
  begin(name, "gauge", help);
  sample(static_cast<double>(value));
}

void Page::add_defined() {
  const std::scoped_lock lock(registry().mutex);
  for (const auto& [name, metric] : registry().metrics) metric->write(*this);
}

Metric::Metric(std::string_view name, std::string_view type, std::string_view help)
    : name_(name), type_(type), help_(help) {
  const std::scoped_lock lock(registry().mutex);
  if (!registry().metrics.emplace(name, this).second) {
    throw std::logic_error(fmt::format("the metric {} is defined twice", name));
  }
}

Metric::~Metric() {
  const std::scoped_lock lock(registry().mutex);
  registry().metrics.erase(name_);
}

void Metric::write(Page& page) const {
  page.begin(name_, type_, help_);
  write_samples(page);
}

void Counter::write_samples(Page& page) const { page.sample(static_cast<double>(value_.load())); }

void Gauge::write_samples(Page& page) const { page.sample(static_cast<double>(value_.load())); }

Counters::Counters(std::string_view name, std::string_view help,
                   std::vector<std::string_view> labels,
                   std::initializer_list<std::string_view> expected)
    : Metric(name, "counter", help), labels_(std::move(labels)) {
  for (const std::string_view value : expected) add({value}, 0);
}

void Counters::add(std::initializer_list<std::string_view> values, std::uint64_t count,
                   Instant time) {
  std::vector<std::string> key;
  for (const std::string_view value : values) key.emplace_back(value.substr(0, max_value_length));
  key.resize(labels_.size());

  const std::scoped_lock lock(mutex_);
  if (series_.size() >= max_series && !series_.contains(key)) {
    const auto idle = std::ranges::find_if(
        series_, [&](const auto& item) { return time - item.second.used > idle_after; });
    if (idle != series_.end()) {
      series_.erase(idle);
    } else {
      key.front() = "other";
    }
  }
  Series& series = series_[std::move(key)];
  series.count += count;
  series.used = time;
}

void Counters::write_samples(Page& page) const {
  std::vector<Label> labels(labels_.size());
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, series] : series_) {
    for (std::size_t at = 0; at < labels.size(); ++at) labels[at] = {labels_[at], key[at]};
    page.sample(static_cast<double>(series.count), labels);
  }
}

Histogram::Histogram(std::string_view name, std::string_view help, std::string_view label,
                     std::vector<std::string_view> values)
    : Metric(name, "histogram", help),
      label_(label),
      values_(std::move(values)),
      rows_(values_.size()) {}

void Histogram::observe(std::size_t value, Instant::duration took) {
  const auto rounded = std::chrono::ceil<std::chrono::microseconds>(took);
  Row& row = rows_[value][thread_number() % shards];
  const auto bucket = std::ranges::lower_bound(bounds, rounded) - bounds.begin();
  row.counts[bucket].fetch_add(1, std::memory_order_relaxed);
  row.microseconds.fetch_add(rounded.count(), std::memory_order_relaxed);
}

void Histogram::write_samples(Page& page) const {
  for (std::size_t value = 0; value < values_.size(); ++value) {
    const Label label{label_, values_[value]};
    std::uint64_t count = 0;
    for (std::size_t bucket = 0; bucket <= bounds.size(); ++bucket) {
      for (const Row& row : rows_[value]) count += row.counts[bucket];
      const std::string bound =
          bucket < bounds.size() ? fmt::to_string(seconds(bounds[bucket])) : "+Inf";
      page.sample(static_cast<double>(count), std::array{label, Label{"le", bound}}, "_bucket");
    }
    std::chrono::microseconds sum{};
    for (const Row& row : rows_[value]) sum += std::chrono::microseconds(row.microseconds.load());
    page.sample(seconds(sum), std::array{label}, "_sum");
    page.sample(static_cast<double>(count), std::array{label}, "_count");
  }
}

}  // namespace mm::metrics
