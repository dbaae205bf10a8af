#pragma once

#include <algorithm>
#include <fstream>

#include "tests/support/lies.h"
#include "tests/support/scenario.h"

namespace mm::test {

namespace fs = std::filesystem;

// The first promise: these bytes, or an answer that no downloader would keep.
inline testing::AssertionResult right_or_failed(const Reply& reply, std::string_view content) {
  return failed_visibly(reply) ? testing::AssertionSuccess() : delivered(reply, content);
}

inline Headers from_byte(std::size_t offset) {
  return {{"Range", "bytes=" + std::to_string(offset) + "-"}};
}

inline Headers bytes_between(std::size_t begin, std::size_t end) {
  return {{"Range", "bytes=" + std::to_string(begin) + "-" + std::to_string(end - 1)}};
}

// Changes one bit as a failing disk would, leaving the size and the date as they were.
inline void flip_a_bit(const fs::path& file) {
  const fs::file_time_type modified = fs::last_write_time(file);
  std::string bytes = contents_of(file);
  bytes[bytes.size() / 2] ^= 1;
  std::fstream(file, std::ios::in | std::ios::out | std::ios::binary) << bytes;
  fs::last_write_time(file, modified);
}

inline std::size_t files_in(const fs::path& folder) {
  if (!fs::exists(folder)) return 0;
  return std::ranges::count_if(fs::recursive_directory_iterator(folder),
                               [](const auto& entry) { return entry.is_regular_file(); });
}

// A scenario with a row of files, 100 KiB each, at /0.bin, /1.bin and so on.
class Stocked : public Scenario {
 protected:
  void SetUp() override {
    for (unsigned number = 0; number < 12; ++number) {
      origin.on(path_of(number), file(content_of(number)));
    }
  }

  static std::string content_of(unsigned number) { return weights(100 * kib, 100 + number); }
  static std::string path_of(unsigned number) { return "/" + std::to_string(number) + ".bin"; }
  static std::string url_of(unsigned number) { return "http://zoo.test" + path_of(number); }

  // The mapping of one file, and a rule for the others.
  static Json map_keeping(unsigned number) {
    Json map = map_with_rules({rule("http://zoo.test/**", "mirror")});
    map["mappings"][url_of(number)] = Json::object();
    return map;
  }

  void store(std::initializer_list<unsigned> numbers) {
    for (const unsigned number : numbers) {
      ASSERT_TRUE(delivered(mirror.get(url_of(number)), content_of(number)));
      ASSERT_TRUE(mirror.stores(url_of(number)));
    }
  }

  [[nodiscard]] fs::path blob_of(unsigned number) const {
    return mirror.blob_path(content_of(number));
  }
  [[nodiscard]] bool has(unsigned number) const { return fs::exists(blob_of(number)); }

  // On the data folder, whether or not the server is running.
  Outcome command(Words words) {
    words.insert(words.end(), {"--data-dir", mirror.data_dir(), "--offline"});
    return mirror.cli(words, mirror.environment);
  }
};

}  // namespace mm::test
