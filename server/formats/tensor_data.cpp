#include "server/formats/tensor_data.h"

#include "common/crypto.h"
#include "server/formats/readers/onnx_values.h"

namespace mm::formats {

Result<const ByteSource*> TensorData::holder_of(const Tensor& tensor) {
  if (tensor.file.empty()) return &file_;
  if (tensor.file != companion_name_) {
    const Result<SharedSource> opened = open_ ? open_(tensor.file) : SharedSource();
    if (!opened) return opened.error();
    companion_name_ = tensor.file;
    companion_ = *opened;
  }
  if (companion_) return companion_.get();
  return Error{Errc::not_found, tensor.file + " is missing", "put it beside the model"};
}

Result<void> TensorData::read(const Tensor& tensor,
                              const std::function<void(std::string_view)>& put) {
  if (tensor.encoding == Encoding::absent) {
    return Error{Errc::unprocessable, "tensor " + tensor.name + " has no values"};
  }
  if (tensor.size == 0) return {};
  const Result<const ByteSource*> holder = holder_of(tensor);
  if (!holder) return holder.error();
  Budget unlimited{open_end, 0};
  Window file(**holder, unlimited);
  try {
    file.require(tensor.offset, tensor.size, "it");
    if (tensor.encoding == Encoding::onnx_fields) {
      onnx::decode_fields(file, tensor, put);
      return {};
    }
    for (Cursor cursor(file, {tensor.offset, tensor.offset + tensor.size}); cursor.left() > 0;) {
      const ByteRange block = cursor.take(std::min(cursor.left(), 4 * Window::block_size));
      put(file.view(block.begin, block.size()));
    }
    return {};
  } catch (const Broken& end) {
    return Error{Errc::unprocessable, fmt::format("tensor {}: {}", tensor.name, end.why)};
  } catch (const Unreadable& failure) {
    return failure.error;
  }
}

void add_digests(Report& report, const ByteSource& file, const OpenCompanion& open) {
  TensorData data(file, open);
  // Equal constants share a range. Ranges that merely overlap could multiply the work, so no file
  // is read more than twice over.
  std::map<std::tuple<std::string_view, std::uint64_t, std::uint64_t>, const Tensor*> seen;
  std::map<std::string_view, std::uint64_t> hashed;
  std::size_t skipped = 0;
  for (Tensor& tensor : report.tensors) {
    if (tensor.encoding == Encoding::absent) continue;
    const auto [first, is_new] =
        seen.try_emplace({tensor.file, tensor.offset, tensor.size}, &tensor);
    const Result<const ByteSource*> holder = data.holder_of(tensor);
    if (!is_new) {
      tensor.digest = first->second->digest;
    } else if (holder && hashed[tensor.file] / 2 <= (*holder)->size()) {
      Hasher hasher(Algorithm::sha256);
      if (data.read(tensor, [&](std::string_view piece) { hasher.update(piece); })) {
        hashed[tensor.file] += tensor.size;
        tensor.digest = hasher.sha256();
      }
    }
    if (!tensor.digest) ++skipped;
  }
  if (skipped == 0) return;
  report.problems.push_back(
      {Fault::doubt, fmt::format("the values of {} tensors could not be read", skipped)});
}

}  // namespace mm::formats
