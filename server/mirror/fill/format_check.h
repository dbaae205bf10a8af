#pragma once

#include "server/formats/byte_source.h"
#include "server/formats/report.h"
#include "server/mirror/fill/fill_spec.h"

// Refusing a model that is certainly broken, unless a hash or a rule says otherwise.
namespace mm {

// Whether the file could be refused for what is in it.
bool is_format_checked(const FillSpec& spec, const Validators& validators);

Result<void> check_format(const formats::Report& report, std::string_view source);
// The same for a file that is yet to be read. One that cannot be read is not refused. Blocks.
Result<void> check_format(const FillSpec& spec, const formats::ByteSource& file,
                          std::string_view source);

// Gives such a refusal its remedy.
Error with_ways_round(Error refusal, const Sha256& sha256);

}  // namespace mm
