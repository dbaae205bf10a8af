// MindSpore ties a .db to its data file by a name alone, so it takes a stale index for a good one.
// Here each row must also point at a record of the right length, with the indexed values in it.

#include <algorithm>
#include <cmath>

#include "common/json.h"
#include "common/text.h"
#include "common/units.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/json_walk.h"
#include "server/formats/readers/mindrecord.h"
#include "server/formats/readers/sqlite_file.h"

namespace mm::formats {
namespace mindrecord {
namespace {

constexpr std::uint64_t max_counted_size = 64 * mib;
constexpr std::string_view place_columns =
    "PAGE_ID_RAW, PAGE_OFFSET_RAW, PAGE_OFFSET_RAW_END, "
    "PAGE_ID_BLOB, PAGE_OFFSET_BLOB, PAGE_OFFSET_BLOB_END";
constexpr std::size_t raw_column = 0;
constexpr std::size_t blob_column = 3;
constexpr std::size_t first_value_column = 6;

struct Index {
  std::string shard_name;
  std::uint64_t rows = 0;
  std::vector<std::string> columns;
};

Index read_index(Reading& reading, SqliteFile& database) {
  if (!database.has_table("INDEXES") || !database.has_table("SHARD_NAME")) {
    if (reading.report.format == mindrecord_index_format.name) give_up("its tables are not known");
    broken("it is not a MindRecord index, since it lacks INDEXES or SHARD_NAME");
  }
  const Json name = database.value("SELECT NAME FROM SHARD_NAME");
  // Counting reads every page. Rows are only ever appended, so the last rowid says the same.
  const bool counts = reading.options.thorough || reading.file.size() <= max_counted_size;
  const Json rows =
      database.value(counts ? "SELECT count(*) FROM INDEXES" : "SELECT max(rowid) FROM INDEXES");
  Index index{name.is_string() ? name.get<std::string>() : "",
              rows.is_number_integer() ? rows.get<std::uint64_t>() : 0,
              database.query("SELECT * FROM INDEXES")};
  reading.report.facts.update({{"shard_name", excerpt(index.shard_name)},
                               {"rows", index.rows},
                               {"index_columns", index.columns}});
  return index;
}

// The payload of the record that three columns point at, if there is one of that length.
std::optional<ByteRange> record_at(const DataFile& data, const SqliteFile::Row& row,
                                   std::size_t column) {
  const auto number = [&](std::size_t at) {
    return row[column + at].is_number_integer() ? row[column + at].get<std::uint64_t>() : open_end;
  };
  const auto page = data.header.pages.find(number(0));
  const ByteRange range{number(1), number(2)};
  if (page == data.header.pages.end() || page->second.is_blob != (column == blob_column) ||
      range.end > page->second.used || range.size() < length_size) {
    return std::nullopt;
  }
  const std::uint64_t start = data.header.header_size + data.header.page_size * page->first;
  if (data.file.number<std::uint64_t>(start + range.begin) != range.size() - length_size) {
    return std::nullopt;
  }
  return ByteRange{start + range.begin + length_size, start + range.end};
}

bool same_value(const Json& indexed, const Json& stored) {
  if (stored.is_string() && indexed.is_string()) {
    // Old writers kept the JSON quotes, and a NUL ends the text that SQLite is given.
    const auto& text = indexed.get_ref<const std::string&>();
    const auto& whole = stored.get_ref<const std::string&>();
    return text == whole || text == cut(whole, '\0').first || text == dump_json(stored);
  }
  if (stored.is_number_integer() && indexed.is_number_integer()) return stored == indexed;
  if (!stored.is_number() || !indexed.is_number()) return true;  // No rule is known.
  // Floats went into the index as text.
  const double difference = std::abs(indexed.get<double>() - stored.get<double>());
  return !(difference > 1e-5 * std::max(1.0, std::abs(stored.get<double>())));
}

bool has_values(const DataFile& data, ByteRange record, const SqliteFile::Row& row) {
  if (row.size() == first_value_column || record.size() > Window::block_size) return true;
  const std::optional<Json> values =
      parse_message_pack(data.file.view(record.begin, record.size()), data.file.budget());
  if (!values) return false;
  for (std::size_t at = first_value_column; at < row.size(); ++at) {
    const std::string& field = data.header.index_fields[at - first_value_column];
    if (!same_value(row[at], member_at(*values, field.c_str()))) return false;
  }
  return true;
}

bool has_columns_for(const Index& index, const Header& header) {
  constexpr std::size_t fixed_columns = 8;
  // Each field has a counter beside it.
  return index.columns.size() == fixed_columns + 2 * header.index_columns.size() &&
         std::ranges::all_of(header.index_columns, [&](const std::string& column) {
           return std::ranges::count(index.columns, column) > 0;
         });
}

std::string quoted_column(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

struct Tally {
  std::uint64_t compared = 0;
  std::uint64_t wrong_offsets = 0;
  std::uint64_t wrong_values = 0;
};

Tally compare_rows(SqliteFile& database, const Index& index, const DataFile& data,
                   std::uint64_t max_rows) {
  std::string columns(place_columns);
  if (has_columns_for(index, data.header)) {
    for (const std::string& column : data.header.index_columns) {
      columns += ", " + quoted_column(column);
    }
  }
  std::string sql = fmt::format("SELECT {} FROM INDEXES", columns);
  if (index.rows > max_rows) {
    // From the last row down, since a stale index is most likely wrong at its end.
    sql = fmt::format(
        "WITH RECURSIVE sample(n) AS (SELECT {0} UNION ALL SELECT n - {1} FROM sample "
        "WHERE n > {1}) SELECT {2} FROM sample CROSS JOIN INDEXES ON INDEXES.rowid = n",
        index.rows, index.rows / max_rows + 1, columns);
  }
  Tally tally;
  database.query(sql, [&](const SqliteFile::Row& row) {
    ++tally.compared;
    const std::optional<ByteRange> raw = record_at(data, row, raw_column);
    if (!raw || !record_at(data, row, blob_column)) {
      ++tally.wrong_offsets;
    } else if (!has_values(data, *raw, row)) {
      ++tally.wrong_values;
    }
  });
  return tally;
}

bool is_index(std::string_view head) {
  return is_sqlite(head) && head.find("SHARD_NAME") != std::string_view::npos;
}

void read_index_file(Reading& reading) {
  check_sqlite_size(reading);
  {
    SqliteFile database(reading.file);
    read_index(reading, database);
  }
  if (!has_suffix(reading.name, ".db")) {
    reading.doubt("its data file cannot be found without a name that ends in .db");
    return;
  }
  const std::optional<std::string> name = reading.name_companion(with_extension(reading.name, ""));
  const SharedSource source = name ? reading.open(*name) : nullptr;
  Header header;
  const auto read = [&](Reading& other) { header = read_header(other); };
  if (!source || !reading.read_companion(*name, *source, read)) return;
  Window file(*source, reading.file.budget());
  const std::string reasons =
      compare_index(reading, {*name, file, header}, rows_to_compare(reading.options, 1));
  if (reasons.empty()) return;
  reading.note(Fault::wrong_companion,
               fmt::format("{} does not belong to {}: {}", reading.name, *name, reasons), *name);
}

}  // namespace

std::string compare_index(Reading& index, const DataFile& data, std::uint64_t max_rows) {
  check_sqlite_size(index);
  SqliteFile database(index.file);
  const Index found = read_index(index, database);
  const Tally tally = compare_rows(database, found, data, max_rows);
  index.report.facts["own_db"] = {{"name_matches", found.shard_name == data.name},
                                  {"row_count_matches", found.rows == data.header.rows},
                                  {"rows_compared", tally.compared},
                                  {"rows_with_wrong_offsets", tally.wrong_offsets},
                                  {"further_rows_with_wrong_index_values", tally.wrong_values}};
  std::vector<std::string> reasons;
  if (found.shard_name != data.name) {
    reasons.push_back(fmt::format("it was written for \"{}\"", found.shard_name));
  }
  if (found.rows != data.header.rows) {
    reasons.push_back(fmt::format("it has {} rows, not {}", found.rows, data.header.rows));
  }
  if (!has_columns_for(found, data.header)) reasons.emplace_back("it indexes other fields");
  if (tally.wrong_offsets > 0) {
    reasons.push_back(
        fmt::format("{} of {} rows have wrong offsets", tally.wrong_offsets, tally.compared));
  }
  if (tally.wrong_values > 0) {
    reasons.push_back(
        fmt::format("{} of {} rows have wrong index values", tally.wrong_values, tally.compared));
  }
  return fmt::format("{}", fmt::join(reasons, "; "));
}

}  // namespace mindrecord

const Format mindrecord_index_format{"mindrecord-db", ".db", "", mindrecord::is_index,
                                     mindrecord::read_index_file};

}  // namespace mm::formats
