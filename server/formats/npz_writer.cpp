#include "server/formats/npz_writer.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>

#include "common/json.h"

namespace mm::formats {
namespace {

constexpr std::size_t max_name_size = 4096;

std::string npy_header(const NumpyForm& form) {
  std::string literal =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", form.descr(),
                  fmt::join(form.shape(), ", "), form.shape().size() == 1 ? "," : "");
  // The values start at a multiple of 64, after the 10 bytes in front of the literal.
  literal.append(63 - (10 + literal.size()) % 64, ' ').append("\n");
  const std::string size = {static_cast<char>(literal.size()),
                            static_cast<char>(literal.size() >> 8U)};
  return std::string("\x93NUMPY\1\0", 8) + size + literal;
}

}  // namespace

NpzWriter::NpzWriter(Write write)
    : write_(std::move(write)), zip_(archive_write_new(), archive_write_free) {
  const auto on_write = [](archive* /*zip*/, void* writer, const void* bytes, std::size_t size) {
    NpzWriter& self = *static_cast<NpzWriter*>(writer);
    if (self.written_) self.written_ = self.write_({static_cast<const char*>(bytes), size});
    return self.written_ ? static_cast<la_ssize_t>(size) : -1;
  };
  archive_write_set_format_zip(zip_.get());
  archive_write_set_options(zip_.get(), "compression=store,hdrcharset=UTF-8");
  archive_write_set_bytes_per_block(zip_.get(), 0);
  archive_write_open(zip_.get(), this, nullptr, on_write, nullptr);
}

Result<void> NpzWriter::outcome_of(int status) const {
  if (!written_ || status >= ARCHIVE_WARN) return written_;
  return Error{Errc::internal, archive_error_string(zip_.get()), "try again"};
}

// A name may start with a slash, as PyTorch's do, and unzippers drop that. But none may climb out
// of the folder that it is unpacked in.
std::string NpzWriter::name_for(std::string_view tensor) {
  // The round trip replaces invalid UTF-8.
  auto name = Json::parse(dump_json(tensor.substr(0, max_name_size))).get<std::string>();
  std::ranges::replace_if(name, [](unsigned char c) { return c < 0x20 || c == '\\'; }, '_');
  for (std::size_t at = name.find("../"); at != std::string::npos; at = name.find("../", at)) {
    name.replace(at, 2, "__");
  }
  std::string unique = name;
  for (int number = 2; !names_.insert(unique).second; ++number) {
    unique = fmt::format("{}#{}", name, number);
  }
  return unique;
}

Result<std::string> NpzWriter::add(const Tensor& tensor, NumpyForm form, TensorData& data) {
  std::string name = name_for(tensor.name);
  const std::string header = npy_header(form);
  std::uint64_t left = header.size() + form.size();
  // It has no date, so that equal weights give equal files.
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                       archive_entry_free);
  archive_entry_set_pathname_utf8(entry.get(), (name + ".npy").c_str());
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(left));
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  MM_TRY(outcome_of(archive_write_header(zip_.get(), entry.get())));

  // A range may be longer than its shape needs.
  const auto append = [&](std::string_view bytes) {
    const std::size_t count = std::min<std::uint64_t>(bytes.size(), left);
    left -= count;
    archive_write_data(zip_.get(), bytes.begin(), count);
  };
  append(header);
  MM_TRY(data.read(tensor, [&](std::string_view raw) { append(form.convert(raw)); }));
  MM_TRY(written_);
  if (left > 0) {
    return Error{Errc::unprocessable,
                 fmt::format("tensor {} has fewer values than its shape needs", tensor.name),
                 "leave it out, by naming the others with --tensor"};
  }
  return name;
}

Result<void> NpzWriter::finish() { return outcome_of(archive_write_close(zip_.get())); }

}  // namespace mm::formats
