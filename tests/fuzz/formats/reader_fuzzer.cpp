// An input is a file, then perhaps the separator and the content of all its companions.
// MODELMIRROR_FUZZ_NAME is the file's name. With MODELMIRROR_FUZZ_FORMAT, only inputs that reach
// that format's reader are kept. The script `run` beside this file sets both.

#include <cstdlib>

#include "server/formats/diff.h"
#include "server/formats/inspect.h"
#include "server/formats/names.h"
#include "server/formats/npz_writer.h"
#include "server/formats/report_view.h"
#include "tests/formats/memory_source.h"

namespace mm::formats {
namespace {

constexpr std::string_view separator = "\n--companion--\n";

void require(bool holds) {
  if (!holds) std::abort();
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

void check_views(const Report& report) {
  std::string json;
  write_json(report, [&](std::string_view piece) { json += piece; });
  require(Json::accept(json));
  write_lines(report, [](std::string_view) {});
  require(report.find(Fault::broken) != nullptr || !diff(report, report).interface_differs());
}

void check_extraction(const Report& report, TensorData& data) {
  NpzWriter writer([](std::string_view) { return Result<void>(); });
  for (const Tensor& tensor : report.tensors) {
    const std::optional<NumpyForm> form = NumpyForm::of(tensor);
    if (form && !writer.add(tensor, *form, data)) return;
  }
  require(writer.finish().has_value());
}

bool try_input(std::string_view input) {
  static const std::string name = variable("MODELMIRROR_FUZZ_NAME");
  static const std::string format = variable("MODELMIRROR_FUZZ_FORMAT");
  const std::size_t end = input.find(separator);
  const SharedSource file = source_in_memory(std::string(input.substr(0, end)));
  const SharedSource companion =
      end == std::string_view::npos
          ? nullptr
          : source_in_memory(std::string(input.substr(end + separator.size())));
  const OpenCompanion open = [&](const std::string& wanted) -> Result<SharedSource> {
    require(safe_name(wanted) == wanted);
    return companion;
  };
  // A source in memory fails only a read beyond its end.
  const Result<Report> report = inspect(*file, name, open, {.digests = true});
  require(report.has_value());
  check_views(*report);
  TensorData data(*file, open);
  if (report->complete) check_extraction(*report, data);
  return format.empty() || report->format == format;
}

}  // namespace
}  // namespace mm::formats

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return mm::formats::try_input({reinterpret_cast<const char*>(data), size}) ? 0 : -1;
}
