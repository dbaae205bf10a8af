#pragma once

#include "server/formats/byte_source.h"
#include "server/formats/report.h"

namespace mm::formats {

// Reads the values of a report's tensors, from the file or from its companions.
class TensorData {
 public:
  TensorData(const ByteSource& file, OpenCompanion open) : file_(file), open_(std::move(open)) {}

  // Gives them in pieces: as raw elements, or as they are stored if the encoding is opaque.
  Result<void> read(const Tensor& tensor, const std::function<void(std::string_view)>& put);
  Result<const ByteSource*> holder_of(const Tensor& tensor);

 private:
  const ByteSource& file_;
  OpenCompanion open_;
  std::string companion_name_;  // Of the last one used. A model may have thousands.
  SharedSource companion_;
};

// Gives a digest to each tensor that can be read.
void add_digests(Report& report, const ByteSource& file, const OpenCompanion& open);

}  // namespace mm::formats
