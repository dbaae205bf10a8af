#include "server/formats/readers/joblib.h"

#include "common/text.h"
#include "server/formats/element_type.h"
#include "server/formats/readers/npy.h"

namespace mm::formats {
namespace {

[[noreturn]] void unclear_array() { give_up("the size of one of joblib's arrays is not clear"); }

}  // namespace

Pickled JoblibArrays::result_of(Pickled callable, Pickled arguments) {
  const std::string_view name = values_.text_of(callable, Pickled::Kind::global);
  if (name.ends_with("joblib.numpy_pickle NumpyArrayWrapper")) {
    state_.clear();
    return {.kind = Pickled::Kind::array_wrapper, .at = ++wrappers_};
  }
  const std::span<const Pickled> items = values_.items_of(arguments);
  if (name != "numpy dtype" || items.empty()) return {Pickled::Kind::unknown};
  const std::string type(values_.text_of(items.front(), Pickled::Kind::text));
  if (type.empty()) return {Pickled::Kind::unknown};
  return values_.add_text(Pickled::Kind::dtype, type);
}

Pickled JoblibArrays::dictionary_on(Pickled below) {
  if (below.kind != Pickled::Kind::array_wrapper) return {};
  state_.clear();
  values_.top().at = ++wrappers_;
  return {.kind = Pickled::Kind::wrapper_state, .at = wrappers_};
}

void JoblibArrays::set_items(Pickled dictionary, std::span<const Pickled> pairs) {
  if (dictionary.kind != Pickled::Kind::wrapper_state || dictionary.at != wrappers_) return;
  for (; pairs.size() >= 2; pairs = pairs.subspan(2)) {
    const std::string_view key = values_.text_of(pairs[0], Pickled::Kind::text);
    if (key.empty() || state_.size() > 16) unclear_array();
    state_[std::string(key)] = pairs[1];
  }
}

// The state is (version, order, subarray, names, fields, size, alignment, flags, …).
void JoblibArrays::build_dtype(Pickled dtype, Pickled state) {
  has_objects_.erase(dtype.at);
  const std::span<const Pickled> items = values_.items_of(state);
  const auto is_number = [&](std::size_t at) { return items[at].kind == Pickled::Kind::number; };
  if (items.size() < 8 || !is_number(5) || !is_number(7)) return;
  const std::string_view type = values_.text_of(dtype, Pickled::Kind::dtype);
  const bool has_objects = (items[7].at & 1U) != 0;
  const bool has_size = items[5].at == UINT32_MAX || item_bits(type) == 8ULL * items[5].at;
  if (has_objects ? !type.starts_with('O') && !type.starts_with('V') : !has_size) return;
  values_.keep(64);
  has_objects_[dtype.at] = has_objects;
}

Pickled JoblibArrays::field(const std::string& name) const {
  const auto found = state_.find(name);
  return found == state_.end() ? Pickled() : found->second;
}

std::optional<JoblibArrays::Data> JoblibArrays::build(Pickled object, Pickled state) {
  if (object.kind == Pickled::Kind::dtype) build_dtype(object, state);
  if (object.kind != Pickled::Kind::array_wrapper) return std::nullopt;
  const Pickled dtype = field("dtype");
  const auto built = has_objects_.find(dtype.at);
  const auto turn = wrappers_++;
  if (state.kind != Pickled::Kind::wrapper_state || state.at != turn || object.at != turn ||
      dtype.kind != Pickled::Kind::dtype || built == has_objects_.end() ||
      field("shape").kind != Pickled::Kind::tuple)
    unclear_array();
  if (built->second) return Data{.is_pickle = true};

  std::vector<std::uint64_t> shape;
  for (const Pickled& side : values_.items_of(field("shape"))) {
    if (side.kind != Pickled::Kind::number || side.at > INT32_MAX) unclear_array();
    shape.push_back(side.at);
  }
  const std::optional<std::uint64_t> bits = item_bits(values_.text_of(dtype, dtype.kind));
  const std::optional<std::uint64_t> size = bits ? byte_count(shape, *bits) : std::nullopt;
  const std::string alignment = "numpy_array_alignment_bytes";
  const bool is_padded = state_.contains(alignment);
  if (!size || (is_padded && field(alignment).kind != Pickled::Kind::number)) unclear_array();
  return Data{.is_padded = is_padded, .size = size.value_or(0)};
}

}  // namespace mm::formats
