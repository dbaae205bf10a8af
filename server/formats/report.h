#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/sha256.h"

// Every text in a report may come from the file, so it can hold any byte.
namespace mm::formats {

using Json = nlohmann::json;

enum class Verdict : std::uint8_t { valid, invalid, unchecked };

// All but `doubt` make a file invalid.
enum class Fault : std::uint8_t {
  broken,             // The file itself, whatever is beside it.
  unsafe_name,        // It names a file outside its folder, which is never opened.
  missing_companion,  // One that it needs is not there.
  wrong_companion,    // The two cannot be loaded together.
  suspect_companion,  // The two would load, but were almost surely not written together.
  doubt,              // Something was not checked: an unknown type or version, or a limit.
};

struct Problem {
  Fault fault = Fault::doubt;
  std::string text;       // Names the companion, if it is about one.
  std::string companion;  // Its relative name.
};

struct Companion {
  std::string name;      // Has passed safe_name().
  bool required = true;  // Else the set is whole without it.

  bool operator==(const Companion&) const = default;
};

// Unknown; a size, which is negative if it is dynamic; or a symbol or a range.
using Dimension = std::variant<std::monostate, std::int64_t, std::string>;

// An input, an output, or a column of a dataset.
struct Port {
  std::string name;
  std::string type;                             // As the format spells it.
  std::optional<std::vector<Dimension>> shape;  // Nothing if even the rank is unknown.
  std::vector<std::string> aliases;             // OpenVINO's tensor names.
  std::string layer;                            // OpenVINO's layer that makes it.
};

enum class Encoding : std::uint8_t {
  raw,          // Little-endian elements, in row-major order.
  onnx_fields,  // The range is a TensorProto with its values in typed fields.
  opaque,       // The range holds the values in some other way.
  absent,
};

inline constexpr std::size_t max_rank = 64;

struct Tensor {
  std::string name;   // Unique in its report.
  std::string scope;  // The subgraph or body that it is in.
  std::string type;   // As the format spells it.
  std::vector<std::uint64_t> shape;
  std::string file;  // The companion that holds it; empty for the file itself.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  Encoding encoding = Encoding::raw;
  std::optional<Sha256> digest;  // Of its values, if they were asked for and could be read.
};

struct Report {
  std::string format = "unknown";
  std::uint64_t size = 0;
  bool claimed = false;   // By both its name and its content.
  bool complete = false;  // It was read to the end, so the lists below lack nothing.
  std::vector<Problem> problems;
  std::vector<Companion> companions;

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> columns;
  std::map<std::string, std::int64_t> opsets;  // By domain.
  std::deque<Tensor> tensors;
  Json facts = Json::object();  // Whatever else the format has to tell.

  [[nodiscard]] Verdict verdict() const;
  // The first such problem, or null.
  [[nodiscard]] const Problem* find(Fault fault) const;
  // Why the file must not be stored, or null: it is certainly broken, and both its name and its
  // content claim the format. Companions have no say in this.
  [[nodiscard]] const Problem* refusal() const { return claimed ? find(Fault::broken) : nullptr; }
  // The first companion that is there and does not belong, certainly or almost so; or null.
  [[nodiscard]] const Problem* mismatch() const;
};

std::string_view name_of(Verdict verdict);

}  // namespace mm::formats
