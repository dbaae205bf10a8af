#pragma once

#include "server/formats/readers/pickle_values.h"

namespace mm::formats {

// joblib puts each array's data into the middle of its pickle, after the BUILD of a wrapper. This
// follows the wrappers and their dtypes, to tell where the opcodes go on.
class JoblibArrays {
 public:
  struct Data {
    bool is_pickle = false;  // For an array of objects.
    bool is_padded = false;
    std::uint64_t size = 0;
  };

  explicit JoblibArrays(PickleValues& values) : values_(values) {}

  // The result of a call, and the dictionary that is pushed onto `below`.
  Pickled result_of(Pickled callable, Pickled arguments);
  Pickled dictionary_on(Pickled below);
  void set_items(Pickled dictionary, std::span<const Pickled> pairs);
  // What follows a BUILD. Throws GaveUp unless that is certain.
  std::optional<Data> build(Pickled object, Pickled state);

 private:
  void build_dtype(Pickled dtype, Pickled state);
  [[nodiscard]] Pickled field(const std::string& name) const;

  PickleValues& values_;
  std::uint32_t wrappers_ = 0;  // Only the latest can be built, and only once.
  std::map<std::string, Pickled> state_;
  std::map<std::uint32_t, bool>
      has_objects_;  // Of the dtypes that were built as NumPy builds them.
};

}  // namespace mm::formats
