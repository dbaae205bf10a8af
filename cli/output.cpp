#include "cli/output.h"

#include <fmt/format.h>

#include "cli/progress.h"
#include "common/json.h"
#include "common/text.h"

namespace mm::cli {
namespace {

// Unlike fmt::print, this does not throw when the reader has gone, as after `| head`.
void put(std::FILE* stream, const std::string& text) {
  erase_progress_bar();
  std::ignore = std::fwrite(text.data(), 1, text.size(), stream);
}

}  // namespace

void print_line(std::string_view text) { put(stdout, without_controls(text) + "\n"); }

void print_note(std::string_view text) {
  std::ignore = std::fflush(stdout);
  put(stderr, fmt::format("modelmirror: {}\n", without_controls(text)));
}

void print_json(const Json& value) { put(stdout, dump_json(value, 2) + "\n"); }

void print_error(const Arguments& arguments, const Error& error) {
  if (arguments.wants_json()) print_json({{"error", error.message()}});
  print_note("error: " + error.message());
}

}  // namespace mm::cli
