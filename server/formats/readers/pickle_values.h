#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "server/formats/readers/window.h"

namespace mm::formats {

// As much of a Python object as it takes to follow a pickle.
struct Pickled {
  enum class Kind : std::uint8_t {
    plain,    // Certainly no string, and of no further interest.
    unknown,  // It may be anything.
    number,   // `at` is its value.
    text,
    global,  // Its text is "module name".
    tuple,
    dtype,          // `at` is NumPy's type, as for a text.
    array_wrapper,  // joblib's.
    wrapper_state,
  };

  Kind kind = Kind::plain;
  std::uint16_t size = 0;
  std::uint32_t at = 0;
};

// The unpickler's stack and memo. Throws Broken where Python fails too.
class PickleValues {
 public:
  static constexpr std::size_t max_text_size = 256;

  explicit PickleValues(Budget& budget) : budget_(budget) {}
  PickleValues(const PickleValues&) = delete;
  ~PickleValues() { budget_.memory += kept_; }

  void push(Pickled value);
  Pickled& top();
  Pickled pop();
  // Drops the top value, or a mark if that is on top.
  void discard();
  void mark();
  std::vector<Pickled> pop_to_mark();

  void remember(std::uint64_t index);
  void remember_next() { remember(memo_.size() + far_memo_.size()); }
  Pickled recall(std::uint64_t index);

  Pickled add_text(Pickled::Kind kind, std::string_view text);
  Pickled add_tuple(std::span<const Pickled> items);
  // Both are empty for a value of another kind, and valid until the next addition.
  [[nodiscard]] std::string_view text_of(Pickled value, Pickled::Kind kind) const;
  [[nodiscard]] std::span<const Pickled> items_of(Pickled value) const;

  // Counts against the budget until this object goes.
  void keep(std::uint64_t bytes);

 private:
  [[nodiscard]] std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  Budget& budget_;
  std::uint64_t kept_ = 0;
  std::vector<Pickled> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Pickled> memo_;
  std::map<std::uint64_t, Pickled> far_memo_;  // Of the indexes that leave a gap.
  std::string texts_;
  std::vector<Pickled> items_;
};

}  // namespace mm::formats
