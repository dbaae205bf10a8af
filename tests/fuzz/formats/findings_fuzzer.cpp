// Searches any bytes for pickles. Packing them must hide none of their imports.

#include <zlib.h>

#include <cstdlib>

#include "server/formats/findings.h"
#include "tests/formats/memory_source.h"

namespace mm::formats {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// A source in memory fails only a read beyond its end.
Findings search(std::string bytes) {
  const Result<Findings> findings = findings_in(*source_in_memory(std::move(bytes)), "m", false);
  require(findings.has_value());
  return *findings;
}

std::string with_zlib(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string packed(size, '\0');
  require(compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                    reinterpret_cast<const Bytef*>(bytes.data()), bytes.size(), 1) == Z_OK);
  return packed.substr(0, size);
}

void try_input(std::string_view input) {
  const Findings plain = search(std::string(input));
  require(plain.has_pickle || plain.imports.empty());
  const Findings packed = search(with_zlib(input));
  require(!plain.unsearched.empty() || !packed.unsearched.empty() ||
          plain.imports == packed.imports || !plain.unread.empty() || !packed.unread.empty());
}

}  // namespace
}  // namespace mm::formats

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mm::formats::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
