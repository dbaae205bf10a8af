#include "common/text.h"
#include "server/formats/readers/formats.h"

namespace mm::formats {
namespace {

constexpr std::uint32_t schema_version = 3;

// A table of a FlatBuffer. Whatever it hands out lies within the file.
class Table {
 public:
  Table(Window& file, std::uint64_t at) : file_(file), at_(at) {
    file.budget().spend(10);
    slots_ = at - file.number<std::int32_t>(at);
    file.require(slots_, 4, "a table");
    slots_size_ = file.number<std::uint16_t>(slots_);
    file.require(slots_, slots_size_, "a table");
    file.require(at, file.number<std::uint16_t>(slots_ + 2), "a table");
  }

  template <class Number>
  Number number(unsigned slot) const {
    const std::uint64_t at = position(slot);
    return at == 0 ? 0 : file_.number<Number>(at);
  }

  ByteRange vector(unsigned slot, std::uint64_t item_size) const {
    const std::uint64_t at = position(slot);
    if (at == 0) return {};
    const std::uint64_t start = follow(at);
    const std::uint64_t size = file_.number<std::uint32_t>(start) * item_size;
    file_.require(start + 4, size, "a list");
    return {start + 4, start + 4 + size};
  }

  std::string text(unsigned slot) const { return file_.excerpt(vector(slot, 1)); }
  std::uint64_t count(unsigned slot) const { return vector(slot, 4).size() / 4; }

  std::int32_t integer(unsigned slot, std::uint64_t index) const {
    return file_.number<std::int32_t>(item(slot, index));
  }

  Table table(unsigned slot, std::uint64_t index) const {
    return {file_, follow(item(slot, index))};
  }

  template <class Visit>
  void for_each_table(unsigned slot, Visit visit) const {
    for (std::uint64_t at = 0, end = count(slot); at < end; ++at) visit(table(slot, at));
  }

 private:
  std::uint64_t position(unsigned slot) const {
    if (6 + 2 * slot > slots_size_) return 0;
    const auto offset = file_.number<std::uint16_t>(slots_ + 4 + 2 * slot);
    return offset == 0 ? 0 : at_ + offset;
  }

  std::uint64_t follow(std::uint64_t at) const { return at + file_.number<std::uint32_t>(at); }

  std::uint64_t item(unsigned slot, std::uint64_t index) const {
    const ByteRange items = vector(slot, 4);
    if (index >= items.size() / 4) broken("damaged: it refers to item {} of a shorter list", index);
    return items.begin + 4 * index;
  }

  Window& file_;
  std::uint64_t at_;
  std::uint64_t slots_ = 0;
  std::uint64_t slots_size_ = 0;
};

// The slots that are read, from the schema.
namespace in_model {
constexpr unsigned version = 0, operator_codes = 1, subgraphs = 2, description = 3, buffers = 4,
                   metadata = 6, signatures = 7, external_buffers = 9;
}
namespace in_subgraph {
constexpr unsigned tensors = 0, inputs = 1, outputs = 2, operators = 3, name = 4;
}
namespace in_tensor {
constexpr unsigned shape = 0, type = 1, buffer = 2, name = 3, shape_signature = 7;
}
namespace in_buffer {
constexpr unsigned data = 0, offset = 1, size = 2;
}

std::string type_of(Reading& reading, const Table& tensor) {
  static const std::vector<std::string_view> names = split(
      "FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 "
      "UINT64 RESOURCE VARIANT UINT32 UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2",
      ' ');
  const unsigned type = tensor.number<std::uint8_t>(in_tensor::type);
  if (type < names.size()) return std::string(names[type]);
  reading.doubt(fmt::format("tensor type {} is not known", type));
  return fmt::format("unknown({})", type);
}

template <class Size>
std::vector<Size> shape_in(const Table& tensor, unsigned slot) {
  if (tensor.count(slot) > max_rank) give_up("a tensor has over {} dimensions", max_rank);
  std::vector<Size> shape;
  while (shape.size() < tensor.count(slot)) shape.emplace_back(tensor.integer(slot, shape.size()));
  return shape;
}

// Buffers of a model over 2 GiB follow the FlatBuffer.
ByteRange data_of(Window& file, const Table& buffer) {
  const auto offset = buffer.number<std::uint64_t>(in_buffer::offset);
  if (offset <= 1) return buffer.vector(in_buffer::data, 1);
  const auto size = buffer.number<std::uint64_t>(in_buffer::size);
  file.require(offset, size, "a buffer");
  return {offset, offset + size};
}

void add_ports(Reading& reading, const Table& graph, unsigned slot, std::vector<Port>& ports) {
  for (std::uint64_t at = 0; at < graph.count(slot); ++at) {
    const std::int32_t index = graph.integer(slot, at);
    if (index < 0) continue;  // An optional one that is left out.
    const Table tensor = graph.table(in_subgraph::tensors, index);
    const bool is_dynamic = tensor.count(in_tensor::shape_signature) > 0;
    reading.add(ports, {tensor.text(in_tensor::name), type_of(reading, tensor),
                        shape_in<Dimension>(
                            tensor, is_dynamic ? in_tensor::shape_signature : in_tensor::shape)});
  }
}

void read_subgraph(Reading& reading, const Table& model, const Table& graph, bool is_main) {
  const std::string scope = is_main ? "" : graph.text(in_subgraph::name);
  graph.for_each_table(in_subgraph::operators, [](const Table& /*in_bounds*/) {});
  graph.for_each_table(in_subgraph::tensors, [&](const Table& tensor) {
    const auto buffer = tensor.number<std::uint32_t>(in_tensor::buffer);
    if (buffer == 0) return;
    const ByteRange data = data_of(reading.file, model.table(in_model::buffers, buffer));
    if (data.empty()) return;
    reading.add({.name = tensor.text(in_tensor::name),
                 .scope = scope,
                 .type = type_of(reading, tensor),
                 .shape = shape_in<std::uint64_t>(tensor, in_tensor::shape),
                 .offset = data.begin,
                 .size = data.size()});
  });
  if (!is_main) return;
  add_ports(reading, graph, in_subgraph::inputs, reading.report.inputs);
  add_ports(reading, graph, in_subgraph::outputs, reading.report.outputs);
  reading.report.facts.update({{"tensors_main", graph.count(in_subgraph::tensors)},
                               {"operators_main", graph.count(in_subgraph::operators)}});
}

bool is_tflite(std::string_view head) { return head.size() >= 8 && head.substr(4, 4) == "TFL3"; }

void read_tflite(Reading& reading) {
  Window& file = reading.file;
  if (!is_tflite(file.up_to(0, 8))) broken("it does not start as a TFLite model does");
  const Table model(file, file.number<std::uint32_t>(0));
  const auto version = model.number<std::uint32_t>(in_model::version);
  reading.report.facts["version"] = version;
  if (version != schema_version) give_up("schema version {} is not known", version);
  reading.report.facts.update({{"description", model.text(in_model::description)},
                               {"subgraphs", model.count(in_model::subgraphs)},
                               {"buffers", model.count(in_model::buffers)}});
  // Weights are not what a file ends with, so a cut shows only in these small tables.
  model.for_each_table(in_model::operator_codes, [](const Table& code) { code.text(1); });
  model.for_each_table(in_model::metadata, [](const Table& entry) { entry.text(0); });
  model.for_each_table(in_model::signatures, [](const Table& signature) { signature.text(2); });
  model.for_each_table(in_model::buffers, [&](const Table& buffer) { data_of(file, buffer); });
  bool is_main = true;
  model.for_each_table(in_model::subgraphs, [&](const Table& graph) {
    read_subgraph(reading, model, graph, std::exchange(is_main, false));
  });
  if (model.count(in_model::external_buffers) > 0)
    reading.doubt("external buffers are not checked");
  make_names_unique(reading);
}

}  // namespace

const Format tflite_format{"tflite", ".tflite .lite", ".tflite", is_tflite, read_tflite};

}  // namespace mm::formats
