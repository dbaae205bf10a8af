#include <algorithm>

#include "common/text.h"
#include "common/text_encoding.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/openvino_layer.h"

namespace mm::formats {
namespace {

using openvino::Blob;
using openvino::Layer;
using openvino::OutputPort;

constexpr std::uint64_t first_current_version = 10;
constexpr std::uint64_t newest_version = 11;
constexpr std::size_t max_xml_depth = 256;

// What a tag is, which depends on its parent: port maps reuse "input", "output" and "edge".
enum class Element : std::uint8_t {
  other,
  document,
  net,
  body,
  layers,
  layer,
  data,
  output,
  port,
  dim,
  blobs,
  blob,
  edges,
  edge,
  about,
  producer,
};

Element element_in_layer(std::string_view tag) {
  if (tag == "data") return Element::data;
  if (tag == "output") return Element::output;
  if (tag == "blobs") return Element::blobs;
  if (tag == "weights" || tag == "biases") return Element::blob;
  return tag == "body" || tag.ends_with("_body") ? Element::body : Element::other;
}

Element element_in(Element parent, std::string_view tag) {
  const auto only = [&](std::string_view wanted, Element element) {
    return tag == wanted ? element : Element::other;
  };
  switch (parent) {
    case Element::document: return only("net", Element::net);
    case Element::net:
      if (tag == "rt_info" || tag == "meta_data") return Element::about;
      return tag == "edges" ? Element::edges : only("layers", Element::layers);
    case Element::body: return only("layers", Element::layers);
    case Element::layers: return only("layer", Element::layer);
    case Element::layer: return element_in_layer(tag);
    case Element::output: return only("port", Element::port);
    case Element::port: return only("dim", Element::dim);
    case Element::blobs: return Element::blob;
    case Element::edges: return only("edge", Element::edge);
    case Element::about:
      return tag == "MO_version" ? Element::producer : only("Runtime_version", Element::producer);
    default: return Element::other;
  }
}

class Net : public XmlVisitor {
 public:
  Net(Reading& reading, std::string bin)
      : reading_(reading), facts_(reading.report.facts), bin_(std::move(bin)) {}

  void open(std::string_view tag, const XmlAttributes& attributes) override {
    if (path_.size() > max_xml_depth) give_up("the XML is nested over {} deep", max_xml_depth);
    path_.push_back(element_in(path_.back(), tag));
    switch (path_.back()) {
      case Element::net: open_net(attributes); break;
      case Element::body: open_body(tag); break;
      case Element::layer: open_layer(attributes); break;
      case Element::data: open_data(attributes); break;
      case Element::port:
        layer().outputs.push_back(
            {kept(attributes["id"]), kept(attributes["precision"]), kept(attributes["names"])});
        break;
      case Element::dim: dim_.clear(); break;
      case Element::blob:
        layer().blobs.push_back(
            Blob::of(kept(excerpt(tag)), kept(attributes["precision"]), attributes));
        break;
      case Element::edge:
        edges_.push_back({kept(attributes["from-layer"]), kept(attributes["from-port"]),
                          kept(attributes["to-layer"])});
        break;
      case Element::producer: facts_["producer_version"] = excerpt(attributes["value"]); break;
      default: break;
    }
  }

  void text(std::string_view piece) override {
    if (path_.back() == Element::dim && dim_.size() < 64) dim_ += trim(piece).substr(0, 64);
  }

  void close() override {
    if (path_.back() == Element::dim) {
      reading_.keep(16);
      const std::optional<std::uint64_t> size = parse_number(dim_);
      layer().outputs.back().dims.push_back(size ? static_cast<std::int64_t>(*size) : -1);
    }
    if (path_.back() == Element::layer) close_layer();
    if (path_.back() == Element::body) scopes_.pop_back();
    path_.pop_back();
  }

  void finish() {
    facts_.update({{"layers", layer_count_}, {"bodies", body_count_}});
    std::map<std::string_view, const Layer*> by_id;
    for (const Layer& each : top_layers_) by_id.emplace(each.id, &each);
    std::map<std::string_view, const Edge*> into;
    std::set<std::pair<std::string_view, std::string_view>> used_ports;
    for (const Edge& edge : edges_) {
      if (!by_id.contains(edge.from_layer) || !by_id.contains(edge.to_layer)) {
        broken("damaged: an edge joins layers {} and {}, and one of them does not exist",
               edge.from_layer, edge.to_layer);
      }
      into.emplace(edge.to_layer, &edge);
      if (is_legacy_) used_ports.emplace(edge.from_layer, edge.from_port);
    }
    for (const Layer& each : top_layers_) {
      if (each.is_input()) reading_.add(reading_.report.inputs, input_of(each));
      if (each.type == "Result") {
        const auto edge = into.find(each.id);
        if (edge == into.end()) broken("damaged: nothing leads to the result {}", each.name);
        add_output(*by_id.at(edge->second->from_layer), edge->second->from_port, each.output_names);
      }
      // Before there were Result layers, whatever led nowhere was an output.
      for (const OutputPort& port : each.outputs) {
        if (is_legacy_ && !used_ports.contains({each.id, port.id})) add_output(each, port.id, "");
      }
    }
  }

 private:
  struct Edge {
    std::string from_layer;
    std::string from_port;
    std::string to_layer;
  };

  Layer& layer() { return open_layers_.back(); }

  std::string kept(std::string text) {
    reading_.keep(56 + text.size());
    return text;
  }

  void open_net(const XmlAttributes& attributes) {
    const std::uint64_t version = parse_number(attributes["version"]).value_or(0);
    facts_.update({{"name", excerpt(attributes["name"])}, {"ir_version", version}});
    is_legacy_ = version < first_current_version;
    if (version == 0 || version > newest_version) {
      reading_.distrust(fmt::format("IR version \"{}\" is not known", attributes["version"]));
    }
  }

  void open_body(std::string_view tag) {
    ++body_count_;
    const std::string& outer = scopes_.back();
    scopes_.push_back(
        excerpt(fmt::format("{}{}{}/{}", outer, outer.empty() ? "" : "/", layer().name, tag)));
  }

  void open_layer(const XmlAttributes& attributes) {
    ++layer_count_;
    open_layers_.push_back({kept(attributes["id"]), kept(attributes["name"]),
                            kept(attributes["type"]), kept(attributes["precision"]),
                            kept(attributes["output_names"])});
    reading_.count(facts_["operators"], layer().type);
    // "opset8" has its number; "extension" has none.
    const std::string opset = attributes["version"];
    if (opset.empty() || reading_.report.opsets.contains(opset)) return;
    reading_.keep(512 + 3 * opset.size());
    const std::string_view digits = opset.starts_with("opset") ? &opset[5] : "";
    reading_.report.opsets[opset] = static_cast<std::int64_t>(parse_number(digits).value_or(0));
  }

  void open_data(const XmlAttributes& attributes) {
    if (!layer().is_constant() && !layer().is_input()) return;
    layer().element_type = kept(attributes["element_type"]);
    if (attributes.find("shape")) layer().shape = kept(attributes["shape"]);
    if (layer().is_constant() && !is_legacy_) layer().blobs.push_back(Blob::of("", "", attributes));
  }

  void close_layer() {
    for (const Blob& blob : std::exchange(layer().blobs, {})) {
      Tensor tensor = tensor_of(reading_, layer(), blob);
      tensor.scope = scopes_.back();
      tensor.file = bin_;
      if (bin_.empty()) tensor.encoding = Encoding::absent;
      reading_.add(std::move(tensor));
    }
    if (open_layers_.size() == 1) top_layers_.push_back(std::move(layer()));
    open_layers_.pop_back();
  }

  void add_output(const Layer& source, std::string_view port_id, std::string_view names) {
    reading_.file.budget().spend(source.outputs.size());
    const auto port = std::ranges::find(source.outputs, port_id, &OutputPort::id);
    if (port == source.outputs.end()) {
      reading_.doubt(fmt::format("layer {} has no output port {}", source.name, port_id));
    } else {
      reading_.add(reading_.report.outputs, output_of(source, *port, names));
    }
  }

  Reading& reading_;
  Json& facts_;
  const std::string bin_;
  bool is_legacy_ = false;
  std::vector<Element> path_{Element::document};
  std::vector<std::string> scopes_{""};
  std::vector<Layer> open_layers_;
  std::deque<Layer> top_layers_;
  std::deque<Edge> edges_;
  std::string dim_;
  std::uint64_t layer_count_ = 0;
  std::uint64_t body_count_ = 0;
};

// The XML neither names nor hashes its weights. But the writer puts constants back to back, so the
// right file ends exactly where the last of them does.
void check_bin(Reading& reading, const std::string& bin) {
  std::uint64_t end = 0;
  for (const Tensor& tensor : reading.report.tensors) {
    end = std::max(end, tensor.offset + tensor.size);
  }
  reading.report.facts["max_range_end"] = end;
  if (bin.empty()) {
    if (end > 0) reading.doubt("its weights cannot be found without its file name");
    return;
  }
  reading.name_companion(bin, end > 0);
  const SharedSource source = reading.open(bin, end > 0);
  if (!source) return;
  reading.report.facts["bin_size"] = source->size();
  if (source->size() == end) return;

  Window weights(*source, reading.file.budget());
  if (const auto impostor = impostor_in(weights)) {
    reading.note(Fault::wrong_companion, fmt::format("{} is {}, not weights", bin, *impostor), bin);
  } else {
    const bool is_short = source->size() < end;
    reading.note(is_short ? Fault::wrong_companion : Fault::suspect_companion,
                 fmt::format("{} {} to {}: it has {} bytes, but the constants end at {}", bin,
                             is_short ? "is cut off or does not belong" : "does not seem to belong",
                             reading.name, source->size(), end),
                 bin);
  }
}

// Other kinds of XML have a root <net> too, so <layers> must follow, as far as the file goes.
bool is_openvino(std::string_view head) {
  if (!trim(without_bom(head)).starts_with('<')) return false;
  std::size_t root = head.find('<');
  while (root != std::string_view::npos &&
         (head.substr(root).starts_with("<?") || head.substr(root).starts_with("<!"))) {
    root = head.find('<', root + 1);
  }
  if (root == std::string_view::npos) return false;
  head.remove_prefix(root);
  if (trim(head.substr(0, 5), " \t\r\n>") != "<net") return false;
  const std::string_view rest = head.substr(std::min(head.find('<', 1), head.size()));
  return rest.find("<layers") != std::string_view::npos ||
         (std::string_view("<layers").starts_with(rest) && !trim(head).ends_with("/>"));
}

void read_openvino(Reading& reading) {
  const std::string bin = with_extension(reading.name, ".bin");
  const bool has_bin = !reading.name.empty() && bin != reading.name && safe_name(bin) == bin;
  Net net(reading, has_bin ? bin : "");
  walk_xml(reading.file, net);
  net.finish();
  make_names_unique(reading);
  check_bin(reading, has_bin ? bin : "");
}

}  // namespace

const Format openvino_format{"openvino-xml", ".xml", "", is_openvino, read_openvino};

}  // namespace mm::formats
