#include "common/units.h"
#include "server/formats/readers/formats.h"
#include "server/formats/readers/inflater.h"

namespace mm::formats {
namespace {

// A cut shows only to one who unpacks it all, which beyond this takes too long.
constexpr std::uint64_t max_quick_size = 64 * mib;

bool is_gzip(std::string_view head) { return head.starts_with("\x1F\x8B\x08"); }

void read_gzip(Reading& reading) {
  Window& file = reading.file;
  if (!is_gzip(file.up_to(0, 3))) broken("it does not start as a gzip file does");
  if (file.size() > max_quick_size && !reading.options.thorough) {
    give_up("a gzip file over {} is unpacked only with --thorough", format_size(max_quick_size));
  }
  std::uint64_t unpacked = 0;
  // Members may follow each other, and gzip ignores whatever else does.
  for (std::uint64_t at = 0; is_gzip(file.up_to(at, 3));) {
    Inflater member(file, {at, file.size()}, Inflater::Wrapper::gzip);
    while (!member.has_ended()) unpacked += member.read(16 * kib).size();
    at = member.position();
  }
  reading.report.facts["unpacked_size"] = unpacked;
}

}  // namespace

const Format gzip_format{"gzip", ".gz .tgz", ".gz .tgz", is_gzip, read_gzip};

}  // namespace mm::formats
