#pragma once

#include <functional>
#include <set>

#include "server/formats/numpy_form.h"
#include "server/formats/tensor_data.h"

namespace mm::formats {

// Writes an .npz from front to back, in constant memory but for its directory: a Zip64 archive of
// stored .npy files.
class NpzWriter {
 public:
  using Write = std::function<Result<void>(std::string_view)>;

  explicit NpzWriter(Write write) : write_(std::move(write)) {}

  // Gives the array's name, which is the tensor's unless that is unfit for an archive.
  Result<std::string> add(const Tensor& tensor, NumpyForm form, TensorData& data);
  Result<void> finish();

 private:
  Result<void> put(std::string_view bytes);
  std::string name_for(std::string_view tensor);

  Write write_;
  std::uint64_t written_ = 0;
  std::string directory_;
  std::set<std::string> names_;
};

}  // namespace mm::formats
