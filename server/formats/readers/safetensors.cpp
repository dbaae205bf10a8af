#include <algorithm>

#include "common/text.h"
#include "server/formats/element_type.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/json_walk.h"
#include "server/formats/readers/shards.h"

namespace mm::formats {
namespace {

constexpr std::uint64_t length_size = 8;
constexpr std::uint64_t max_header_length = 100'000'000;

bool is_safetensors(std::string_view head) {
  if (head.size() <= length_size) return false;
  const auto length = little_endian<std::uint64_t>(head);
  if (length > max_header_length) return false;
  const std::string_view header = trim(head.substr(length_size, length));
  return header.starts_with('{') && trim(header.substr(1)).find_first_not_of("\"}") != 0;
}

void add_described(Reading& reading, ByteRange data, const std::string& name, const Json& entry) {
  const auto shape = numbers_at(entry, "shape");
  const auto offsets = numbers_at(entry, "data_offsets");
  Tensor tensor{.name = name, .type = text_at(entry, "dtype")};
  if (tensor.type.empty() || !shape || !offsets || offsets->size() != 2 ||
      offsets->front() > offsets->back()) {
    broken("damaged: tensor {} lacks a type, a shape or a range", name);
  }
  if (offsets->back() > data.size()) {
    broken("cut off: tensor {} ends at byte {} of the data, but there are only {}", name,
           offsets->back(), data.size());
  }
  tensor.shape = *shape;
  tensor.offset = data.begin + offsets->front();
  tensor.size = offsets->back() - offsets->front();
  const ElementType* type = element_type(tensor.type);
  if (!type) {
    reading.doubt(fmt::format("the size of tensors of type {} is not known", tensor.type));
  } else if (byte_count(tensor.shape, type->bits) != tensor.size) {
    broken("damaged: tensor {} has {} bytes, which does not fit its shape", name, tensor.size);
  }
  reading.add(std::move(tensor));
}

void check_layout(Reading& reading, ByteRange data) {
  std::vector<const Tensor*> tensors;
  tensors.reserve(reading.report.tensors.size());
  for (const Tensor& tensor : reading.report.tensors) tensors.push_back(&tensor);
  std::ranges::sort(tensors, {}, &Tensor::name);
  const auto twice = std::ranges::adjacent_find(tensors, {}, &Tensor::name);
  if (twice != tensors.end()) broken("damaged: there are two tensors named {}", (*twice)->name);

  std::ranges::sort(tensors, {}, [](const Tensor* t) { return std::pair(t->offset, t->size); });
  std::uint64_t end = data.begin;
  for (const Tensor* tensor : tensors) {
    if (tensor->offset != end) {
      broken("damaged: tensor {} does not start where the one before it ends", tensor->name);
    }
    end += tensor->size;
  }
  if (end != data.end) broken("damaged: {} bytes follow the last tensor", data.end - end);
}

void read_safetensors(Reading& reading) {
  Window& file = reading.file;
  Json& facts = reading.report.facts;
  const auto length = file.number<std::uint64_t>(0);
  if (length > max_header_length) broken("it does not start with a safetensors header");
  file.require(length_size, length, "the header");
  const ByteRange data{length_size + length, file.size()};
  facts.update({{"header_length", length}, {"data_bytes", data.size()}});

  const auto on_member = [&](std::string_view parent, const std::string& key, Json& value) {
    if (parent.empty()) {
      if (key != "__metadata__") add_described(reading, data, key, value);
    } else if (value.is_string()) {
      reading.set(facts["metadata"], key, excerpt(value.get_ref<const std::string&>()));
    } else {
      reading.doubt(fmt::format("the metadata {} is not a string", key));
    }
  };
  if (walk_json(file, {length_size, data.begin}, {{"__metadata__"}, on_member}) != JsonEnd::whole) {
    broken("damaged: its header is not a JSON object");
  }
  facts["tensor_count"] = reading.report.tensors.size();
  check_layout(reading, data);
  check_shards_beside(reading);
}

}  // namespace

const Format safetensors_format{"safetensors", ".safetensors .sft", ".safetensors", is_safetensors,
                                read_safetensors};

}  // namespace mm::formats
