#include <algorithm>
#include <array>

#include <fmt/format.h>
#include "server/formats/element_type.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/json_walk.h"
#include "server/formats/readers/shards.h"

namespace mm::formats {
namespace {

constexpr std::uint32_t string_type = 8;
constexpr std::uint32_t array_type = 9;
constexpr int max_array_depth = 8;

struct ValueType {
  std::string_view name;
  std::uint64_t least_size;
};

constexpr auto value_types = std::to_array<ValueType>({{"UINT8", 1},
                                                       {"INT8", 1},
                                                       {"UINT16", 2},
                                                       {"INT16", 2},
                                                       {"UINT32", 4},
                                                       {"INT32", 4},
                                                       {"FLOAT32", 4},
                                                       {"BOOL", 1},
                                                       {"STRING", 8},
                                                       {"ARRAY", 12},
                                                       {"UINT64", 8},
                                                       {"INT64", 8},
                                                       {"FLOAT64", 8}});

// Elements are stored in blocks of a fixed size.
struct BlockType {
  std::uint32_t id;
  std::string_view name;
  std::uint64_t elements;
  std::uint64_t bytes;
};

constexpr auto block_types = std::to_array<BlockType>(
    {{0, "F32", 1, 4},         {1, "F16", 1, 2},         {2, "Q4_0", 32, 18},
     {3, "Q4_1", 32, 20},      {6, "Q5_0", 32, 22},      {7, "Q5_1", 32, 24},
     {8, "Q8_0", 32, 34},      {9, "Q8_1", 32, 36},      {10, "Q2_K", 256, 84},
     {11, "Q3_K", 256, 110},   {12, "Q4_K", 256, 144},   {13, "Q5_K", 256, 176},
     {14, "Q6_K", 256, 210},   {15, "Q8_K", 256, 292},   {16, "IQ2_XXS", 256, 66},
     {17, "IQ2_XS", 256, 74},  {18, "IQ3_XXS", 256, 98}, {19, "IQ1_S", 256, 50},
     {20, "IQ4_NL", 32, 18},   {21, "IQ3_S", 256, 110},  {22, "IQ2_S", 256, 82},
     {23, "IQ4_XS", 256, 136}, {24, "I8", 1, 1},         {25, "I16", 1, 2},
     {26, "I32", 1, 4},        {27, "I64", 1, 8},        {28, "F64", 1, 8},
     {29, "IQ1_M", 256, 56},   {30, "BF16", 1, 2},       {34, "TQ1_0", 256, 54},
     {35, "TQ2_0", 256, 66},   {39, "MXFP4", 32, 17},    {40, "NVFP4", 64, 36},
     {41, "Q1_0", 128, 18},    {42, "Q2_0", 64, 18}});

bool is_gguf(std::string_view head) { return head.starts_with("GGUF"); }

ByteRange take_string(Cursor& cursor) { return cursor.take(cursor.number<std::uint64_t>()); }

std::uint32_t read_value_type(Cursor& cursor) {
  const auto type = cursor.number<std::uint32_t>();
  // New types will have small numbers; a large one shows that the reader has lost its place.
  if (type > 255) broken("damaged: there is no value type before offset {}", cursor.position());
  if (type >= value_types.size()) give_up("metadata of type {} is not known", type);
  return type;
}

// Vocabularies are large, so only the count of an array is kept.
Json skip_array(Cursor& cursor, int depth) {
  if (depth > max_array_depth) give_up("arrays are nested over {} deep", max_array_depth);
  const std::uint32_t type = read_value_type(cursor);
  const auto count = cursor.number<std::uint64_t>();
  const ValueType& item = value_types.at(type);
  if (count > cursor.left() / item.least_size) {
    broken("cut off or damaged: an array of {} items at offset {} does not fit in the file", count,
           cursor.position());
  }
  if (type == string_type) {
    for (std::uint64_t at = 0; at < count; ++at) take_string(cursor);
  } else if (type == array_type) {
    cursor.file().budget().spend(count);
    for (std::uint64_t at = 0; at < count; ++at) skip_array(cursor, depth + 1);
  } else {
    cursor.take(count * item.least_size);
  }
  return depth > 0 ? Json() : Json{{"array_of", item.name}, {"count", count}};
}

Json read_value(Cursor& cursor) {
  switch (read_value_type(cursor)) {
    case 0: return cursor.number<std::uint8_t>();
    case 1: return cursor.number<std::int8_t>();
    case 2: return cursor.number<std::uint16_t>();
    case 3: return cursor.number<std::int16_t>();
    case 4: return cursor.number<std::uint32_t>();
    case 5: return cursor.number<std::int32_t>();
    case 6: return cursor.number<float>();
    case 7: return cursor.number<std::uint8_t>() != 0;
    case string_type: return cursor.file().excerpt(take_string(cursor));
    case array_type: return skip_array(cursor, 0);
    case 10: return cursor.number<std::uint64_t>();
    case 11: return cursor.number<std::int64_t>();
    default: return cursor.number<double>();
  }
}

Tensor read_entry(Reading& reading, Cursor& cursor) {
  Tensor tensor{.name = reading.file.text(take_string(cursor))};
  const auto rank = cursor.number<std::uint32_t>();
  if (rank > max_rank) broken("damaged: tensor {} has {} dimensions", tensor.name, rank);
  while (tensor.shape.size() < rank) tensor.shape.push_back(cursor.number<std::uint64_t>());
  const auto id = cursor.number<std::uint32_t>();
  tensor.offset = cursor.number<std::uint64_t>();

  const auto* const type = std::ranges::find(block_types, id, &BlockType::id);
  tensor.type =
      type == block_types.end() ? fmt::format("unknown({})", id) : std::string(type->name);
  if (type == block_types.end() || (rank > 0 ? tensor.shape[0] : 1) % type->elements != 0) {
    reading.doubt(fmt::format("the size of a tensor of type {} is not known", tensor.type));
    tensor.encoding = Encoding::absent;
    return tensor;
  }
  const std::optional<std::uint64_t> count = element_count(tensor.shape);
  if (!count || __builtin_mul_overflow(*count / type->elements, type->bytes, &tensor.size)) {
    broken("damaged: the shape of tensor {} is impossible", tensor.name);
  }
  return tensor;
}

std::int64_t integer_in(const Report& report, const char* key, std::int64_t otherwise) {
  const Json& value = member_at(member_at(report.facts, "metadata"), key);
  return value.is_number_integer() ? value.get<std::int64_t>() : otherwise;
}

void place_tensors(Reading& reading, std::uint64_t entries_end) {
  const std::int64_t alignment = integer_in(reading.report, "general.alignment", 32);
  if (alignment <= 0 || alignment > UINT32_MAX) broken("damaged: its alignment is {}", alignment);
  const std::uint64_t start = (entries_end + alignment - 1) / alignment * alignment;
  reading.report.facts.update({{"alignment", alignment}, {"aligned_data_start", start}});
  std::set<std::string_view> names;
  for (Tensor& tensor : reading.report.tensors) {
    reading.keep(64);
    if (!names.insert(tensor.name).second) broken("damaged: two tensors are named {}", tensor.name);
    tensor.offset = start + std::min(tensor.offset, open_end - start);
    // Published files also use this type's number for 34 bytes in a block of 128.
    if (tensor.type == "Q2_0" &&
        tensor.size > reading.file.size() - std::min(tensor.offset, reading.file.size())) {
      reading.doubt("its tensors of type 42 may have another layout than Q2_0");
      tensor.size = tensor.size / 36 * 34;
    }
    reading.file.require(tensor.offset, tensor.size, "tensor " + tensor.name);
  }
}

void read_part(Reading& reading) {
  Json& facts = reading.report.facts;
  Cursor cursor(reading.file);
  if (!is_gguf(reading.file.up_to(0, 4))) broken("it does not start as a GGUF file does");
  cursor.take(4);
  const auto version = cursor.number<std::uint32_t>();
  facts["version"] = version;
  if (version != 0 && (version & 0xFFFF) == 0) give_up("big-endian GGUF is not read");
  if (version != 2 && version != 3) give_up("GGUF version {} is not known", version);
  const auto tensor_count = cursor.number<std::uint64_t>();
  const auto key_count = cursor.number<std::uint64_t>();
  facts.update({{"tensor_count", tensor_count}, {"kv_count", key_count}});

  Json& metadata = facts["metadata"] = Json::object();
  for (std::uint64_t at = 0; at < key_count; ++at) {
    const std::string key = reading.file.text(take_string(cursor));
    if (metadata.contains(key)) broken("damaged: the key \"{}\" comes twice", key);
    reading.set(metadata, key, read_value(cursor));
  }
  if (const auto shard = ShardName::parse(reading.name);
      shard && shard->count > 1 && !metadata.contains("split.count")) {
    reading.distrust("it has no split.count, so it may be a piece to be joined with the others");
  }
  for (std::uint64_t at = 0; at < tensor_count; ++at) reading.add(read_entry(reading, cursor));
  place_tensors(reading, cursor.position());
}

void check_split(Reading& reading) {
  const std::int64_t count = integer_in(reading.report, "split.count", 0);
  const std::int64_t total = integer_in(reading.report, "split.tensors.count", -1);
  if (count <= 1) return;
  const std::optional<ShardName> shard = ShardName::parse(reading.name);
  if (!shard) {
    reading.doubt(
        fmt::format("it is one of {} parts, but its name does not lead to the rest", count));
    return;
  }
  TensorCensus census;
  std::uint64_t parts_read = 0;
  for (std::uint64_t number = 1; number <= shard->count; ++number) {
    const std::string name = shard->sibling(number);
    const bool is_own = number == shard->number;
    const SharedSource source =
        is_own || !reading.name_companion(name) ? nullptr : reading.open(name);
    const auto other = source ? reading.read_companion(name, *source, read_part) : std::nullopt;
    if (!is_own && !other) continue;
    const Report& part = is_own ? reading.report : *other;
    ++parts_read;
    census.enter(reading, name, part, Fault::wrong_companion);
    if (std::cmp_not_equal(integer_in(part, "split.no", -1), number - 1) ||
        std::cmp_not_equal(integer_in(part, "split.count", 0), shard->count) ||
        integer_in(part, "split.tensors.count", -1) != total) {
      reading.note(Fault::wrong_companion,
                   fmt::format("{} is not part {} of a set of {} with {} tensors", name, number,
                               shard->count, total),
                   name);
    }
  }
  if (parts_read == shard->count && total >= 0 && std::cmp_not_equal(census.size(), total)) {
    reading.note(Fault::wrong_companion,
                 fmt::format("the parts have {} tensors, but {} expects {}", census.size(),
                             reading.name, total),
                 shard->sibling(shard->number == 1 ? shard->count : 1));
  }
}

void read_gguf(Reading& reading) {
  read_part(reading);
  check_split(reading);
}

}  // namespace

const Format gguf_format{"gguf", ".gguf", ".gguf", is_gguf, read_gguf};

}  // namespace mm::formats
