#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats::mindrecord {

// Of the number that comes before the header, and before each row.
inline constexpr std::uint64_t length_size = 8;

struct Page {
  bool is_blob = false;
  std::uint64_t used = 0;
};

// What the start of a data file says.
struct Header {
  std::uint64_t header_size = 0;
  std::uint64_t page_size = 0;
  std::uint64_t shard_id = 0;
  std::uint64_t rows = 0;
  std::vector<std::string> shards;
  std::vector<std::string> index_fields;
  std::vector<std::string> index_columns;  // What the index calls each of those.
  std::map<std::uint64_t, Page> pages;
  Json shared;  // What all shards must agree on.
};

bool is_data_file(std::string_view head);
// Also checks the file's size, and fills in the report.
Header read_header(Reading& reading);

struct DataFile {
  const std::string& name;
  Window& file;
  const Header& header;
};

// Reads `index` as the .db of `data`. Gives the reasons why it does not belong, if there are any,
// and puts the findings in its facts under "own_db". At most `max_rows` are compared, evenly
// spread.
std::string compare_index(Reading& index, const DataFile& data, std::uint64_t max_rows);

std::uint64_t rows_to_compare(const InspectOptions& options, std::size_t shards);

}  // namespace mm::formats::mindrecord
