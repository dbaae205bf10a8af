#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/formats/report.h"

namespace mm::formats {

// How a tensor becomes a NumPy array. A type that NumPy lacks is widened without loss where its
// layout is certain, and else stays as the bytes that hold it.
class NumpyForm {
 public:
  // Nothing for a tensor without values, or one of ONNX's strings.
  static std::optional<NumpyForm> of(const Tensor& tensor);

  [[nodiscard]] std::string_view descr() const { return descr_; }
  [[nodiscard]] const std::vector<std::uint64_t>& shape() const { return shape_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  // "float32" or "plain bytes" if the type does not stay as it is; else empty.
  [[nodiscard]] std::string_view becomes() const { return becomes_; }

  // Converts whole elements. The last byte of a packed type may yield some beyond size().
  [[nodiscard]] std::string_view convert(std::string_view raw);

 private:
  std::string_view descr_;
  std::vector<std::uint64_t> shape_;
  std::uint64_t size_ = 0;
  std::string_view becomes_;
  void (*widen_)(std::string_view raw, std::string& wide) = nullptr;
  std::string wide_;
};

}  // namespace mm::formats
