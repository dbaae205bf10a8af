#include "server/formats/readers/mindrecord.h"

#include <algorithm>

#include "common/text.h"
#include "common/units.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/json_walk.h"

namespace mm::formats {
namespace mindrecord {
namespace {

// Far above MindSpore's own limits, and low enough that no offset overflows.
constexpr std::uint64_t max_size_or_id = 2 * gib;

void add_page(Reading& reading, Header& header, const Json& page) {
  const auto id = number_at(page, "page_id");
  const auto used = number_at(page, "page_size");
  if (!id || !used || std::max(*id, *used) > max_size_or_id) give_up("a page has no id or size");
  reading.keep(80);
  const bool is_blob = text_at(page, "page_type") == "BLOB_DATA";
  header.pages[*id] = {is_blob, *used};
  if (is_blob) {
    header.rows +=
        number_at(page, "end_row_id").value_or(0) - number_at(page, "start_row_id").value_or(0);
  }
}

void add_columns(Reading& reading, const Json& schema) {
  if (!schema.is_object()) return;
  for (const auto& [name, column] : schema.items()) {
    Port port{.name = name, .type = text_at(column, "type"), .shape = std::vector<Dimension>()};
    for (const Json& size : member_at(column, "shape")) {
      port.shape->emplace_back(size.is_number_integer() ? size.get<std::int64_t>() : -1);
    }
    reading.add(reading.report.columns, std::move(port));
  }
}

void take_lists(Reading& reading, const Json& fields, Header& header) {
  for (const Json& address : member_at(fields, "shard_addresses")) {
    // Early writers stored whole paths.
    const std::string path = address.is_string() ? address.get<std::string>() : "";
    reading.keep(256 + 4 * path.size());
    header.shards.push_back(path.substr(path.find_last_of("/\\") + 1));
  }
  for (const Json& field : member_at(fields, "index_fields")) {
    std::string name = text_at(field, "index_field");
    reading.keep(256 + 4 * name.size());
    header.index_fields.push_back(name);
    std::ranges::replace_if(name, [](char c) { return c == '-' || c == '.'; }, '_');
    header.index_columns.push_back(
        fmt::format("{}_{}", name, number_at(field, "schema_id").value_or(0)));
  }
}

void check_size(Reading& reading, const Header& header) {
  std::uint64_t size = 0;
  for (const auto& [id, page] : header.pages) {
    if (page.used > header.page_size) broken("damaged: page {} is larger than a page", id);
    // An unused page may not have been written.
    if (page.used > 0)
      size = std::max(size, header.header_size + header.page_size * id + page.used);
  }
  reading.report.facts["computed_size"] = size;
  reading.file.require(0, size, "the dataset");
}

}  // namespace

bool is_data_file(std::string_view head) {
  const auto starts_with_number = [&](std::string_view key) {
    // A safetensors file with a tensor of that name has '{' next.
    const std::string_view json = head.substr(std::min<std::size_t>(length_size, head.size()));
    return json.starts_with(key) && !json.substr(key.size()).starts_with('{');
  };
  return starts_with_number("{\"header_size\":") || starts_with_number("{\"compression_size\":");
}

Header read_header(Reading& reading) {
  Window& file = reading.file;
  if (!is_data_file(file.up_to(0, head_size))) broken("it is not a MindRecord file");
  const auto length = file.number<std::uint64_t>(0);
  file.require(length_size, length, "the header");
  Header header;
  Json fields;
  const std::set<std::string_view> wanted = {"header_size",    "page_size",    "version",
                                             "schema",         "index_fields", "shard_id",
                                             "shard_addresses"};
  const auto on_member = [&](std::string_view parent, const std::string& key, Json& value) {
    if (!parent.empty()) add_page(reading, header, value);
    if (parent.empty() && wanted.contains(key)) {
      reading.keep(32 * value.dump().size());
      fields[key] = std::move(value);
    }
  };
  if (walk_json(file, {length_size, length_size + length}, {{"page"}, on_member}) !=
      JsonEnd::whole) {
    broken("damaged: its header is not JSON");
  }
  const std::string version = text_at(fields, "version");
  reading.report.facts["version"] = version;
  if (version != "2.0" && version != "3.0") give_up("version \"{}\" is not known", version);

  header.header_size = number_at(fields, "header_size").value_or(0);
  header.page_size = number_at(fields, "page_size").value_or(0);
  header.shard_id = number_at(fields, "shard_id").value_or(0);
  if (std::max(header.header_size, header.page_size) > max_size_or_id) {
    give_up("its header or pages are larger than any known");
  }
  if (length_size + length > header.header_size) broken("damaged: its header overruns its pages");
  take_lists(reading, fields, header);
  const Json& schemas = member_at(fields, "schema");
  const Json schema = schemas.is_array() && !schemas.empty() ? schemas.front() : Json();
  add_columns(reading, member_at(schema, "schema"));
  header.shared = {{"version", version},
                   {"header_size", header.header_size},
                   {"page_size", header.page_size},
                   {"index_fields", header.index_fields},
                   {"schema", member_at(schema, "schema")},
                   {"blob_fields", member_at(schema, "blob_fields")}};
  reading.report.facts.update(header.shared);
  reading.report.facts.update({{"shard_id", header.shard_id},
                               {"shards", header.shards},
                               {"pages", header.pages.size()},
                               {"rows", header.rows}});
  check_size(reading, header);
  return header;
}

std::uint64_t rows_to_compare(const InspectOptions& options, std::size_t shards) {
  constexpr std::uint64_t quick_rows = 10'000;
  return options.thorough ? INT64_MAX : std::max<std::uint64_t>(quick_rows / (shards + 1), 4);
}

}  // namespace mindrecord
namespace {

using mindrecord::DataFile;
using mindrecord::Header;

// Gives the findings, or null.
Json check_index(Reading& reading, const DataFile& data) {
  const std::string name = data.name + ".db";
  const SharedSource source = reading.name_companion(name) ? reading.open(name) : nullptr;
  if (!source) return nullptr;
  std::string reasons;
  const std::optional<Report> index = reading.read_companion(name, *source, [&](Reading& other) {
    reasons = compare_index(
        other, data, mindrecord::rows_to_compare(reading.options, data.header.shards.size()));
  });
  if (!reasons.empty()) {
    reading.note(Fault::wrong_companion,
                 fmt::format("{} does not belong to {}: {}", name, data.name, reasons), name);
  }
  return index ? member_at(index->facts, "own_db") : Json();
}

// Gives its rows, if it could be read.
std::optional<std::uint64_t> check_sibling(Reading& reading, const Header& own, std::size_t id) {
  const std::optional<std::string> name = reading.name_companion(own.shards[id]);
  if (!name) return std::nullopt;
  reading.name_companion(*name + ".db");
  const SharedSource source = reading.open(*name);
  Header header;
  const auto read = [&](Reading& other) { header = mindrecord::read_header(other); };
  if (!source || !reading.read_companion(*name, *source, read)) return std::nullopt;
  if (header.shared != own.shared || header.shard_id != id || header.shards != own.shards) {
    reading.note(Fault::wrong_companion,
                 fmt::format("{} is not shard {} of the dataset of {}: their headers disagree",
                             *name, id, reading.name),
                 *name);
  }
  Window file(*source, reading.file.budget());
  check_index(reading, {*name, file, header});
  return header.rows;
}

void read_mindrecord(Reading& reading) {
  // Any name is usual, so the one in its own header claims the format too.
  const std::string_view head = reading.file.up_to(0, head_size);
  const std::size_t shards = head.find("\"shard_addresses\":");
  const std::string_view names = cut(head.substr(std::min(shards, head.size())), ']').first;
  reading.report.claimed = is_mindrecord_name(reading.name) ||
                           names.find('"' + reading.name + '"') != std::string_view::npos;

  const Header header = mindrecord::read_header(reading);
  if (reading.name.empty()) {
    reading.doubt("its index cannot be found without its file name");
    return;
  }
  Json findings = check_index(reading, {reading.name, reading.file, header});
  if (!findings.is_null()) reading.report.facts["own_db"] = std::move(findings);
  std::optional<std::uint64_t> total = header.rows;
  // Shards that were written in parallel list only themselves.
  for (std::size_t id = 0; header.shards.size() > 1 && id < header.shards.size(); ++id) {
    if (id == header.shard_id) continue;
    const std::optional<std::uint64_t> rows = check_sibling(reading, header, id);
    total = total && rows ? std::optional(*total + *rows) : std::nullopt;
  }
  if (total) reading.report.facts["rows_in_all_shards"] = *total;
}

}  // namespace

const Format mindrecord_format{"mindrecord", ".mindrecord .mr", "", mindrecord::is_data_file,
                               read_mindrecord};

}  // namespace mm::formats
