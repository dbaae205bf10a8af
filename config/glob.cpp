#include "config/glob.h"

#include <algorithm>
#include "common/text.h"

namespace mm {

// The earliest place for each literal leaves the most text for what follows. So a `*` is never
// tried twice, and a `**` is settled for good once the steps up to the next `**` fit.
// Positions are offsets into the text, with npos for a mismatch.
class Glob::Matcher {
 public:
  Matcher(const Glob& glob, std::string_view text, std::span<std::string_view> captures)
      : steps_(glob.steps_), separator_(glob.separator_), text_(text), captures_(captures) {}

  [[nodiscard]] bool match_from(std::size_t at) const {
    at = match_stars(0, at);
    for (std::size_t step = 0; step < steps_.size() && at != npos; ++step) {
      if (steps_[step].crosses_separators) at = match_double_star(step, at);
    }
    return at == text_.size();
  }

 private:
  // Matches the steps from `step` up to the next `**`.
  [[nodiscard]] std::size_t match_stars(std::size_t step, std::size_t at) const {
    for (; step < steps_.size() && !steps_[step].crosses_separators; ++step) {
      const std::size_t found = find_literal(step, at, segment_end(at));
      if (found == npos) return npos;
      capture(step, at, found);
      at = found + steps_[step].literal.size();
    }
    return at;
  }

  [[nodiscard]] std::size_t match_double_star(std::size_t step, std::size_t at) const {
    const std::size_t length = steps_[step].literal.size();
    std::size_t found =
        find_literal(step, steps_[step].may_share_slash ? at - 1 : at, text_.size());
    while (found != npos) {
      capture(step, at, std::max(at, found));
      const std::size_t end = match_stars(step + 1, found + length);
      if (end != npos) return end;
      // The next `*` has covered its whole segment, so the literal must end in a later one.
      found = find_literal(step, segment_end(found + length) + 1 - length, text_.size());
    }
    return npos;
  }

  // The first place from `first` to `last` where the step's literal starts. The final literal
  // must end the text.
  [[nodiscard]] std::size_t find_literal(std::size_t step, std::size_t first,
                                         std::size_t last) const {
    const std::string& literal = steps_[step].literal;
    if (step + 1 == steps_.size() && text_.size() > literal.size()) {
      first = std::max(first, text_.size() - literal.size());
    }
    return text_.substr(0, last + literal.size()).find(literal, first);
  }

  [[nodiscard]] std::size_t segment_end(std::size_t at) const {
    return std::min(text_.find(separator_, at), text_.size());
  }

  void capture(std::size_t step, std::size_t from, std::size_t to) const {
    if (!captures_.empty()) captures_[step] = text_.substr(from, to - from);
  }

  std::span<const Step> steps_;
  char separator_;
  std::string_view text_;
  std::span<std::string_view> captures_;
};

Glob::Glob(std::string_view pattern, char separator)
    : prefix_(pattern.substr(0, pattern.find('*'))), separator_(separator) {
  for (std::size_t at = prefix_.size(); at < pattern.size();) {
    const std::size_t stars = pattern.substr(at).starts_with("**") ? 2 : 1;
    const std::string_view rest = pattern.substr(at + stars);
    const std::string_view literal = rest.substr(0, rest.find('*'));
    const bool between_slashes = pattern.substr(0, at).ends_with('/') && rest.starts_with('/');
    steps_.push_back({.crosses_separators = stars == 2,
                      .may_share_slash = separator == '/' && between_slashes,
                      .literal = std::string(literal)});
    at += stars + literal.size();
  }
}

bool Glob::matches(std::string_view text, Captures* captures) const {
  if (steps_.empty()) return text == prefix_;
  if (!text.starts_with(prefix_)) return false;
  std::span<std::string_view> slots;
  if (captures != nullptr) {
    captures->resize(captures->size() + steps_.size());
    slots = std::span(*captures).last(steps_.size());
  }
  return Matcher(*this, text, slots).match_from(prefix_.size());
}

}  // namespace mm
