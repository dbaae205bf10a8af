#pragma once

#include <functional>
#include <set>

#include <memory>
#include "server/formats/numpy_form.h"
#include "server/formats/tensor_data.h"

struct archive;

namespace mm::formats {

// Writes an .npz from front to back, in constant memory but for its directory: a zip archive of
// stored .npy files.
class NpzWriter {
 public:
  using Write = std::function<Result<void>(std::string_view)>;

  explicit NpzWriter(Write write);
  NpzWriter(const NpzWriter&) = delete;

  // Gives the array's name, which is the tensor's unless that is unfit for an archive.
  Result<std::string> add(const Tensor& tensor, NumpyForm form, TensorData& data);
  Result<void> finish();

 private:
  [[nodiscard]] Result<void> outcome_of(int status) const;
  std::string name_for(std::string_view tensor);

  Write write_;
  Result<void> written_;
  std::unique_ptr<archive, int (*)(archive*)> zip_;
  std::set<std::string> names_;
};

}  // namespace mm::formats
