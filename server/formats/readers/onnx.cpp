#include <algorithm>

#include "server/formats/readers/formats.h"
#include "server/formats/readers/onnx_values.h"
#include "server/formats/readers/protobuf.h"

namespace mm::formats {
namespace {

using namespace protobuf;

constexpr std::int64_t newest_ir_version = 14;
constexpr int max_graph_depth = 64;
constexpr std::string_view default_domain = "ai.onnx";

std::string domain_named(const std::string& given) {
  return given.empty() ? std::string(default_domain) : given;
}

// Where in the model a graph is.
struct Scope {
  std::string path;
  int depth = 0;
  bool in_function = false;  // Functions import opsets of their own.

  [[nodiscard]] Scope inside(std::string_view part) const {
    if (depth == max_graph_depth) give_up("graphs are nested over {} deep", max_graph_depth);
    return {excerpt(fmt::format("{}{}{}", path, path.empty() ? "" : "/", part)), depth + 1,
            in_function};
  }
};

class OnnxModel {
 public:
  explicit OnnxModel(Reading& reading)
      : reading_(reading), file_(reading.file), facts_(reading.report.facts) {}

  void read() {
    const ByteRange whole{0, file_.size()};
    for_each_field(file_, whole, [&](const Field& field) { read_model_field(field); });
    if (ir_version_ < 1) broken("it is no ONNX model, since it has no IR version");
    if (!has_graph_) broken("cut off or damaged: it has no graph");
    if (ir_version_ >= 3 && reading_.report.opsets.empty()) {
      broken("cut off or damaged: it imports no opset");
    }
    for (const std::string& domain : used_domains_) {
      if (ir_version_ < 3 || reading_.report.opsets.contains(domain)) continue;
      reading_.doubt(fmt::format("it imports no opset for {}, so it may be cut off", domain));
    }
    facts_.update({{"nodes", nodes_},
                   {"initializers", initializers_},
                   {"subgraphs", subgraphs_},
                   {"max_subgraph_depth", max_depth_},
                   {"functions", functions_}});
  }

 private:
  struct Node {
    std::string label;
    std::string op_type;
    std::string first_output;
  };

  void read_model_field(const Field& field) {
    switch (field.tag) {
      case varint(1):
        facts_["ir_version"] = ir_version_ = field.integer();
        if (ir_version_ <= newest_ir_version) break;
        reading_.distrust(fmt::format("IR version {} is newer than those known", ir_version_));
        break;
      case bytes(2): facts_["producer_name"] = file_.excerpt(field.range); break;
      case bytes(3): facts_["producer_version"] = file_.excerpt(field.range); break;
      case bytes(7): read_main_graph(field.range); break;
      case bytes(8): {
        const std::string domain = domain_named(find_text(file_, field.range, 1));
        reading_.keep(512 + 3 * domain.size());
        reading_.report.opsets[domain] = find_field(file_, field.range, varint(2)).integer();
        break;
      }
      case bytes(14):
        reading_.set(facts_["metadata"], find_text(file_, field.range, 1),
                     file_.excerpt(find_field(file_, field.range, bytes(2)).range));
        break;
      case bytes(20):
        for_each_field(file_, field.range, [&](const Field& part) {
          if (part.tag == bytes(1) || part.tag == bytes(2)) read_graph(part.range, {"training"});
        });
        break;
      case bytes(25): read_function(field.range); break;
    }
  }

  void read_main_graph(ByteRange graph) {
    has_graph_ = true;
    read_graph(graph, {});
    Report& report = reading_.report;
    std::vector<std::string_view> defaults;
    for (const Tensor& tensor : report.tensors) {
      if (tensor.scope.empty()) defaults.emplace_back(tensor.name);
    }
    file_.budget().spend(20 * report.tensors.size());
    std::ranges::sort(defaults);
    for_each_field(file_, graph, [&](const Field& field) {
      if (field.tag == bytes(2)) facts_["graph_name"] = file_.excerpt(field.range);
      if (field.tag != bytes(11) && field.tag != bytes(12)) return;
      Port port = onnx::read_value_info(file_, field.range);
      if (port.type.find("unknown(") != std::string::npos) {
        reading_.doubt(fmt::format("the type of {} is {}", port.name, port.type));
      }
      if (field.tag == bytes(12)) {
        reading_.add(report.outputs, std::move(port));
      } else if (std::ranges::binary_search(defaults, std::string_view(port.name))) {
        reading_.keep(3 * (64 + port.name.size()));
        facts_["inputs_backed_by_initializer"].push_back(port.name);
      } else {
        reading_.add(report.inputs, std::move(port));
      }
    });
  }

  void read_graph(ByteRange graph, const Scope& scope) {
    max_depth_ = std::max(max_depth_, scope.depth);
    for_each_field(file_, graph, [&](const Field& field) {
      if (field.tag == bytes(1)) read_node(field.range, scope);
      if (field.tag == bytes(5)) add_tensor(field.range, scope, "");
      if (field.tag == bytes(15)) add_sparse(field.range, scope, "");
      if (field.tag == bytes(5) || field.tag == bytes(15)) ++initializers_;
    });
  }

  void read_function(ByteRange function) {
    ++functions_;
    const Scope scope{excerpt("function " + find_text(file_, function, 1)), 0, true};
    for_each_field(file_, function, [&](const Field& field) {
      if (field.tag == bytes(7)) read_node(field.range, scope);
      if (field.tag == bytes(11)) read_attribute(field.range, {.label = "default"}, scope);
    });
  }

  void read_node(ByteRange message, const Scope& scope) {
    Node node;
    std::string domain(default_domain);
    for_each_field(file_, message, [&](const Field& field) {
      if (field.tag == bytes(2) && node.first_output.empty()) {
        node.first_output = file_.text(field.range);
      }
      if (field.tag == bytes(3)) node.label = file_.excerpt(field.range);
      if (field.tag == bytes(4)) node.op_type = file_.excerpt(field.range);
      if (field.tag == bytes(7)) domain = domain_named(file_.text(field.range));
    });
    if (node.label.empty()) node.label = node.op_type;
    ++nodes_;
    file_.budget().spend(20);
    reading_.count(facts_["operators"],
                   domain == default_domain ? node.op_type : domain + ":" + node.op_type);
    if (!scope.in_function) used_domains_.insert(domain);
    for_each_field(file_, message, [&](const Field& field) {
      if (field.tag == bytes(5)) read_attribute(field.range, node, scope);
    });
  }

  void read_attribute(ByteRange attribute, const Node& node, const Scope& scope) {
    const std::string name = find_text(file_, attribute, 1);
    const auto path = [&] { return node.label + "/" + name; };
    const auto tensor_name = [&] {
      return node.op_type == "Constant" ? node.first_output : path();
    };
    for_each_field(file_, attribute, [&](const Field& field) {
      switch (field.tag) {
        case bytes(5):
        case bytes(10): add_tensor(field.range, scope, tensor_name()); break;
        case bytes(22):
        case bytes(23): add_sparse(field.range, scope, tensor_name()); break;
        case bytes(6):
        case bytes(11):
          ++subgraphs_;
          file_.budget().spend(50 + name.size() / 16);
          read_graph(field.range, scope.inside(path()));
      }
    });
  }

  // `name` replaces the tensor's own, unless it is empty.
  void add_tensor(ByteRange message, const Scope& scope, const std::string& name) {
    Tensor tensor = onnx::read_tensor(reading_, message);
    if (!name.empty()) tensor.name = name;
    tensor.scope = scope.path;
    reading_.add(std::move(tensor));
  }

  void add_sparse(ByteRange message, const Scope& scope, const std::string& name) {
    add_tensor(find_field(file_, message, bytes(1)).range, scope, name);
    const Field indices = find_field(file_, message, bytes(2));
    if (indices.tag == 0) return;
    add_tensor(indices.range, scope, reading_.report.tensors.back().name + "/indices");
  }

  Reading& reading_;
  Window& file_;
  Json& facts_;
  std::int64_t ir_version_ = 0;
  bool has_graph_ = false;
  std::set<std::string> used_domains_;
  std::uint64_t nodes_ = 0;
  std::uint64_t initializers_ = 0;
  std::uint64_t subgraphs_ = 0;
  std::uint64_t functions_ = 0;
  int max_depth_ = 0;
};

// Gaps are legal, so only a file that is too short can be told from the right one.
void check_external_data(Reading& reading) {
  std::map<std::string_view, const Tensor*> last_in_file;
  for (const Tensor& tensor : reading.report.tensors) {
    if (tensor.file.empty()) continue;
    const Tensor*& last = last_in_file[tensor.file];
    if (!last || tensor.offset + tensor.size > last->offset + last->size) last = &tensor;
  }
  for (const auto& [name, last] : last_in_file) {
    const SharedSource source = reading.open(last->file);
    if (!source) continue;
    Window data(*source, reading.file.budget());
    if (const auto impostor = impostor_in(data)) {
      reading.note(Fault::wrong_companion, fmt::format("{} is {}, not weights", name, *impostor),
                   last->file);
    } else if (last->offset + last->size > data.size()) {
      reading.note(Fault::wrong_companion,
                   fmt::format("{} is too short for {}: it has {} bytes, but tensor {} ends at {}",
                               name, reading.name.empty() ? "this model" : reading.name,
                               data.size(), last->name, last->offset + last->size),
                   last->file);
    }
  }
}

// Every known writer starts with the IR version, and follows it with another field of the model.
bool is_onnx(std::string_view head) {
  constexpr std::string_view next_tags = "\x12\x1A\x22\x28\x32\x3A\x42\x72";
  return head.size() >= 2 && head[0] == '\x08' && static_cast<signed char>(head[1]) > 0 &&
         (head.size() == 2 || next_tags.find(head[2]) != std::string_view::npos);
}

void read_onnx(Reading& reading) {
  if (!is_onnx(reading.file.up_to(0, head_size))) {
    // Chance bytes must not pass for a future version.
    const Field version = find_field(reading.file, {0, reading.file.size()}, varint(1));
    if (version.tag == 0) broken("it is no ONNX model, since it has no IR version");
  }
  OnnxModel(reading).read();
  make_names_unique(reading);
  check_external_data(reading);
}

}  // namespace

const Format onnx_format{"onnx", ".onnx", ".onnx", is_onnx, read_onnx};

}  // namespace mm::formats
