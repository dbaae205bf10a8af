#include "server/mirror/fill/format_check.h"

#include <fmt/format.h>

#include "server/formats/inspect.h"
#include "server/formats/names.h"

namespace mm {

bool is_format_checked(const FillSpec& spec, const Validators& validators) {
  return spec.validates && !spec.sha256 && validators.encoding.empty() &&
         formats::name_claims_format(formats::file_name_of(spec.url));
}

Result<void> check_format(const formats::Report& report, std::string_view source) {
  const formats::Problem* problem = report.refusal();
  if (problem == nullptr) return {};
  return Error{Errc::wrong_bytes,
               fmt::format("{} sent a broken {} file: {}", source, report.format, problem->text)};
}

Result<void> check_format(const FillSpec& spec, const formats::ByteSource& file,
                          std::string_view source) {
  const Result<formats::Report> report = formats::inspect(file, formats::file_name_of(spec.url));
  return report ? check_format(*report, source) : Result<void>();
}

Error with_remedy(Error refusal, const Sha256& sha256) {
  refusal.remedy = fmt::format(
      R"(repair it there; to serve it anyway, pin {} or give its rule "validate": false)",
      sha256.hex());
  return refusal;
}

}  // namespace mm
