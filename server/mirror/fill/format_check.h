#pragma once

#include "server/formats/byte_source.h"
#include "server/formats/report.h"
#include "server/mirror/fill/fill_spec.h"

// Refusing a model that is certainly broken, unless a hash or a rule says otherwise.
namespace mm {

// Whether the format check applies to this file, and so could refuse it.
bool is_format_checked(const FillSpec& spec, const Validators& validators);

Result<void> check_format(const formats::Report& report, std::string_view source);
// Inspects `file` and then checks the report. An unreadable file is not refused. Blocks.
Result<void> check_format(const FillSpec& spec, const formats::ByteSource& file,
                          std::string_view source);

// Adds the remedy to an error from check_format().
Error with_remedy(Error refusal, const Sha256& sha256);

}  // namespace mm
