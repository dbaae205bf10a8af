#include "cli/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "common/text.h"
#include "common/units.h"
#include "config/machine.h"

namespace mm::cli {
namespace {

constexpr std::size_t bar_width = 20;

std::atomic<bool> bar_is_shown = false;

// Nothing unless standard error is a terminal that can redraw a line.
std::optional<std::size_t> terminal_width() {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || environment_variable("TERM") == "dumb") {
    return std::nullopt;
  }
  return size.ws_col == 0 ? 80 : size.ws_col;
}

std::string time_left(double seconds) {
  const auto whole = static_cast<std::uint64_t>(std::clamp(seconds + 0.5, 0.0, 1e9));
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole % 3600 / 60);
}

}  // namespace

std::string progress_line(const TransferState& state, std::optional<std::size_t> width) {
  const std::string rate = format_size(static_cast<std::uint64_t>(state.rate));
  std::string figures = fmt::format("{}, {}/s", format_size(state.done), rate);
  if (const std::uint64_t total = state.total.value_or(0); total != 0) {
    const std::uint64_t done = std::min(state.done, total);
    const double share = static_cast<double>(done) / static_cast<double>(total);
    figures = fmt::format("{}% {} of {}, {}/s", static_cast<int>(share * 100), format_size(done),
                          format_size(total), rate);
    if (state.rate >= 1) {
      figures += ", " + time_left(static_cast<double>(total - done) / state.rate) + " left";
    }
    const std::string bar(static_cast<std::size_t>(share * bar_width), '=');
    if (width) figures = fmt::format("[{:<{}}] {}", bar, bar_width, figures);
  }
  const std::string label = printable(state.label);
  if (!width) return fmt::format("{} {}", label, figures);
  // A line that wraps cannot be redrawn.
  const std::size_t room = *width - std::min(*width, figures.size() + 2);
  return fmt::format("{} {}", label.substr(0, room), figures).substr(0, *width - 1);
}

Progress::Progress(std::string label)
    : headway_{std::move(label)}, next_showing_(now() + (terminal_width() ? 200ms : 1s)) {}

Progress::~Progress() { erase_progress_bar(); }

void Progress::relabel(std::string label) {
  const std::scoped_lock lock(mutex_);
  headway_.label = std::move(label);
}

void Progress::update(std::uint64_t done, std::optional<std::uint64_t> total) {
  const std::scoped_lock lock(mutex_);
  const Instant time = now();
  // What was there before a resume has not arrived just now.
  if (!measured_ || done < *measured_) measured_ = done;
  if (time < next_showing_) return;

  const std::chrono::duration<double> span = time - std::exchange(measured_at_, time);
  const double rate = static_cast<double>(done - *std::exchange(measured_, done)) / span.count();
  const double weight = headway_.rate == 0 ? 1 : std::min(span.count() / 3, 1.0);
  headway_.rate += (rate - headway_.rate) * weight;
  headway_.done = done;
  headway_.total = total;

  const std::optional<std::size_t> width = terminal_width();
  const std::string line = progress_line(headway_, width);
  const std::string text = width ? "\r" + line + "\x1b[K" : "modelmirror: " + line + "\n";
  std::ignore = std::fputs(text.c_str(), stderr);
  bar_is_shown = width.has_value();
  next_showing_ = time + (width ? 100ms : 5s);
}

void erase_progress_bar() {
  if (bar_is_shown.exchange(false)) std::ignore = std::fputs("\r\x1b[K", stderr);
}

}  // namespace mm::cli
