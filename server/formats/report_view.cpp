#include "server/formats/report_view.h"

#include <fmt/format.h>

#include "common/json.h"
#include "common/units.h"

namespace mm::formats {
namespace {

constexpr std::size_t max_line_value = 200;

Json json_of(const Dimension& dimension) {
  if (const auto* size = std::get_if<std::int64_t>(&dimension)) return *size;
  if (const auto* symbol = std::get_if<std::string>(&dimension)) return *symbol;
  return nullptr;
}

Json json_of(const Port& port) {
  Json json = {{"name", port.name}, {"type", port.type}, {"shape", nullptr}};
  if (port.shape) {
    json["shape"] = Json::array();
    for (const Dimension& dimension : *port.shape) json["shape"].push_back(json_of(dimension));
  }
  if (!port.aliases.empty()) json["tensor_names"] = port.aliases;
  if (!port.layer.empty()) json["layer"] = port.layer;
  return json;
}

Json json_of(const Tensor& tensor) {
  Json json = {{"name", tensor.name}, {"type", tensor.type}, {"shape", tensor.shape}};
  if (tensor.encoding == Encoding::raw) {
    json["offset"] = tensor.offset;
    json["size"] = tensor.size;
  }
  if (!tensor.file.empty()) json["file"] = tensor.file;
  if (!tensor.scope.empty()) json["scope"] = tensor.scope;
  return json;
}

Json all_but_tensors(const Report& report) {
  Json json = report.facts;
  json["format"] = report.format;
  json["size"] = report.size;
  json["verdict"] = name_of(report.verdict());
  json["problems"] = Json::array();
  for (const Problem& problem : report.problems) json["problems"].push_back(problem.text);
  for (const Companion& companion : report.companions) json["companions"].push_back(companion.name);
  if (!report.inputs.empty() || !report.outputs.empty()) {
    json["inputs"] = json["outputs"] = Json::array();
  }
  for (const Port& port : report.inputs) json["inputs"].push_back(json_of(port));
  for (const Port& port : report.outputs) json["outputs"].push_back(json_of(port));
  for (const Port& port : report.columns) json["columns"].push_back(json_of(port));
  if (!report.opsets.empty()) json["opsets"] = report.opsets;
  return json;
}

std::string text_of(const Dimension& dimension) {
  const auto* size = std::get_if<std::int64_t>(&dimension);
  if (size && *size >= 0) return std::to_string(*size);
  const auto* symbol = std::get_if<std::string>(&dimension);
  return symbol && !symbol->empty() ? *symbol : "?";
}

std::string text_of(const Json& value) {
  std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
  return text.size() > max_line_value ? text.substr(0, max_line_value) + "..." : text;
}

void write_ports(std::string_view title, const std::vector<Port>& ports, const Sink& put_line) {
  if (!ports.empty()) put_line(fmt::format("{}:", title));
  for (const Port& port : ports) {
    std::string line = fmt::format("  {}  {}", port.name, describe(port));
    if (!port.aliases.empty() && port.aliases != std::vector{port.name}) {
      line += fmt::format("  (tensor names: {})", fmt::join(port.aliases, ", "));
    }
    put_line(line);
  }
}

void write_facts(const Json& facts, const Sink& put_line) {
  for (const auto& [key, value] : facts.items()) {
    if (value.is_null() || value.empty() || text_of(value).empty()) continue;
    if (!value.is_object()) {
      put_line(fmt::format("{}: {}", key, text_of(value)));
      continue;
    }
    put_line(key + ":");
    for (const auto& [name, item] : value.items()) {
      put_line(fmt::format("  {}: {}", name, text_of(item)));
    }
  }
}

}  // namespace

Json to_json(const Report& report) {
  Json json = all_but_tensors(report);
  json["tensors"] = Json::array();
  for (const Tensor& tensor : report.tensors) json["tensors"].push_back(json_of(tensor));
  return json;
}

void write_json(const Report& report, const Sink& put) {
  const std::string start = dump_json(all_but_tensors(report), 2);
  put(std::string_view(start).substr(0, start.rfind('\n')));
  put(",\n  \"tensors\": [");
  std::string_view separator = "\n    ";
  for (const Tensor& tensor : report.tensors) {
    put(std::exchange(separator, ",\n    "));
    put(dump_json(json_of(tensor)));
  }
  put(report.tensors.empty() ? "]\n}\n" : "\n  ]\n}\n");
}

void write_lines(const Report& report, const Sink& put_line) {
  put_line(fmt::format("format: {}", report.format));
  put_line(fmt::format("verdict: {}", name_of(report.verdict())));
  for (const Problem& problem : report.problems) put_line("problem: " + problem.text);
  Json facts = report.facts;
  for (const Json& name : facts["unusual_imports"])
    put_line("unusual pickle import: " + name.get<std::string>());
  facts.erase("unusual_imports");
  put_line(fmt::format("size: {}", format_size(report.size)));
  for (const Companion& companion : report.companions) put_line("companion: " + companion.name);
  write_ports("inputs", report.inputs, put_line);
  write_ports("outputs", report.outputs, put_line);
  write_ports("columns", report.columns, put_line);
  write_facts({{"opsets", report.opsets}}, put_line);
  write_facts(facts, put_line);
  if (!report.tensors.empty()) put_line(fmt::format("tensors ({}):", report.tensors.size()));
  for (const Tensor& tensor : report.tensors) {
    std::string line = fmt::format("  {}  {}", tensor.name, describe(tensor));
    if (tensor.encoding == Encoding::raw) {
      line += fmt::format("  offset {}, size {}", tensor.offset, tensor.size);
    }
    put_line(tensor.file.empty() ? line : line + " in " + tensor.file);
  }
}

std::string describe(const Port& port) {
  if (!port.shape) return port.type + " [...]";
  std::vector<std::string> dimensions;
  for (const Dimension& dimension : *port.shape) dimensions.push_back(text_of(dimension));
  return fmt::format("{} [{}]", port.type, fmt::join(dimensions, ", "));
}

std::string describe(const Tensor& tensor) {
  return fmt::format("{} [{}]", tensor.type, fmt::join(tensor.shape, ", "));
}

}  // namespace mm::formats
