#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats {

// Lists every file that an index of shards names. If they can be opened, checks that each holds
// the tensors that the index says, and gives the report those tensors.
void read_shard_index(Reading& reading);

// For a file named like "model-00002-of-00006.safetensors": checks the whole set, by its index if
// it has one.
void check_shards_beside(Reading& reading);

// Finds the tensors that more than one file of a set has.
class TensorCensus {
 public:
  void enter(Reading& reading, const std::string& file, const Report& report, Fault if_repeated);
  [[nodiscard]] std::uint64_t size() const { return files_by_tensor_.size(); }

 private:
  std::set<std::string> files_;
  std::map<std::string, const std::string*> files_by_tensor_;
};

}  // namespace mm::formats
