#include "server/formats/readers/pickle_values.h"

#include "server/formats/readers/reading.h"

namespace mm::formats {

void PickleValues::keep(std::uint64_t bytes) {
  budget_.keep(bytes);
  kept_ += bytes;
}

void PickleValues::push(Pickled value) {
  if (stack_.size() == stack_.capacity()) keep(sizeof value * (stack_.size() + 1));
  stack_.push_back(value);
}

Pickled& PickleValues::top() {
  if (stack_.size() <= floor()) broken("damaged: an opcode lacks its operand");
  return stack_.back();
}

Pickled PickleValues::pop() {
  const Pickled value = top();
  stack_.pop_back();
  return value;
}

void PickleValues::discard() {
  if (!marks_.empty() && marks_.back() == stack_.size()) {
    marks_.pop_back();
  } else {
    pop();
  }
}

void PickleValues::mark() {
  if (marks_.size() == marks_.capacity()) keep(sizeof(std::size_t) * (marks_.size() + 1));
  marks_.push_back(stack_.size());
}

std::vector<Pickled> PickleValues::pop_to_mark() {
  if (marks_.empty()) broken("damaged: an opcode lacks its mark");
  std::vector<Pickled> values(stack_.begin() + static_cast<std::ptrdiff_t>(floor()), stack_.end());
  stack_.resize(floor());
  marks_.pop_back();
  return values;
}

void PickleValues::remember(std::uint64_t index) {
  const Pickled value = top();
  if (index < memo_.size()) {
    memo_[index] = value;
  } else if (index == memo_.size() && !far_memo_.contains(index)) {
    keep(2 * sizeof value);
    memo_.push_back(value);
  } else if (far_memo_.insert_or_assign(index, value).second) {
    keep(64);
  }
}

Pickled PickleValues::recall(std::uint64_t index) {
  if (index < memo_.size()) return memo_[index];
  const auto found = far_memo_.find(index);
  if (found == far_memo_.end()) broken("damaged: the memo has no entry {}", index);
  return found->second;
}

Pickled PickleValues::add_text(Pickled::Kind kind, std::string_view text) {
  keep(2 * text.size());
  const Pickled value{kind, static_cast<std::uint16_t>(text.size()),
                      static_cast<std::uint32_t>(texts_.size())};
  texts_ += text;
  return value;
}

Pickled PickleValues::add_tuple(std::span<const Pickled> items) {
  if (items.size() > max_rank) return {};
  keep(2 * items.size_bytes());
  const Pickled value{Pickled::Kind::tuple, static_cast<std::uint16_t>(items.size()),
                      static_cast<std::uint32_t>(items_.size())};
  items_.insert(items_.end(), items.begin(), items.end());
  return value;
}

std::string_view PickleValues::text_of(Pickled value, Pickled::Kind kind) const {
  if (value.kind != kind) return {};
  return std::string_view(texts_).substr(value.at, value.size);
}

std::span<const Pickled> PickleValues::items_of(Pickled value) const {
  if (value.kind != Pickled::Kind::tuple) return {};
  return std::span(items_).subspan(value.at, value.size);
}

}  // namespace mm::formats
