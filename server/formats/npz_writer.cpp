#include "server/formats/npz_writer.h"

#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>

#include "common/json.h"

namespace mm::formats {
namespace {

constexpr std::uint16_t zip64_version = 45;
constexpr std::uint16_t sizes_follow_and_names_are_utf8 = 0x0808;
constexpr std::uint16_t first_of_1980 = 0x0021;  // So that equal weights give equal files.
constexpr std::uint32_t in_zip64 = UINT32_MAX;
constexpr std::size_t max_name_size = 4096;

using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

template <class... Numbers>
std::string pack(Numbers... numbers) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&numbers), sizeof numbers), ...);
  return bytes;
}

// What a local header and a directory entry share.
std::string entry_fields(U32 crc, std::string_view name, std::string_view extra) {
  return pack(zip64_version, sizes_follow_and_names_are_utf8, U16{0}, U16{0}, first_of_1980, crc,
              in_zip64, in_zip64, static_cast<U16>(name.size()), static_cast<U16>(extra.size()));
}

std::string npy_header(const NumpyForm& form) {
  std::string literal =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}{}), }}", form.descr(),
                  fmt::join(form.shape(), ", "), form.shape().size() == 1 ? "," : "");
  // The values start at a multiple of 64, after the 10 bytes in front of the literal.
  literal.append(63 - (10 + literal.size()) % 64, ' ').append("\n");
  return std::string("\x93NUMPY\1\0", 8) + pack(static_cast<U16>(literal.size())) + literal;
}

}  // namespace

Result<void> NpzWriter::put(std::string_view bytes) {
  written_ += bytes.size();
  return write_(bytes);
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
  const std::string path = name + ".npy";
  const std::string header = npy_header(form);
  const U64 offset = written_;
  const U64 size = header.size() + form.size();
  const std::string local_extra = pack(U16{1}, U16{16}, size, size);
  MM_TRY(put("PK\3\4" + entry_fields(0, path, local_extra) + path + local_extra));

  U32 crc = 0;
  U64 left = size;
  Result<void> outcome;
  // A range may be longer than its shape needs.
  const auto append = [&](std::string_view bytes) {
    bytes = bytes.substr(0, left);
    if (!outcome || bytes.empty()) return;
    left -= bytes.size();
    crc =
        static_cast<U32>(crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
    outcome = put(bytes);
  };
  append(header);
  MM_TRY(data.read(tensor, [&](std::string_view raw) { append(form.convert(raw)); }));
  MM_TRY(outcome);
  if (left > 0) {
    return Error{Errc::unprocessable,
                 fmt::format("tensor {} has fewer values than its shape needs", tensor.name),
                 "leave it out, by naming the others with --tensor"};
  }
  MM_TRY(put("PK\7\10" + pack(crc, size, size)));

  const std::string extra = pack(U16{1}, U16{24}, size, size, offset);
  directory_ += "PK\1\2" + pack(zip64_version) + entry_fields(crc, path, extra) +
                pack(U16{0}, U16{0}, U16{0}, U32{0}, in_zip64) + path + extra;
  return name;
}

Result<void> NpzWriter::finish() {
  const U64 offset = written_;
  const U64 count = names_.size();
  const U64 size = directory_.size();
  MM_TRY(put(directory_));
  // NumPy knows an archive without entries only by a plain end record.
  if (count == 0) return put("PK\5\6" + std::string(18, '\0'));
  MM_TRY(put("PK\6\6" + pack(U64{44}, zip64_version, zip64_version, U32{0}, U32{0}, count, count,
                             size, offset)));
  MM_TRY(put("PK\6\7" + pack(U32{0}, offset + size, U32{1})));
  return put("PK\5\6" +
             pack(U16{0}, U16{0}, U16{UINT16_MAX}, U16{UINT16_MAX}, in_zip64, in_zip64, U16{0}));
}

}  // namespace mm::formats
