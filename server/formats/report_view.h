#pragma once

#include <functional>

#include "server/formats/report.h"

// A report as programs and as people read it. Neither form escapes the file's own text.
namespace mm::formats {

using Sink = std::function<void(std::string_view)>;

Json to_json(const Report& report);
// The same as text, in pieces, so that a long list of tensors takes no further memory.
void write_json(const Report& report, const Sink& put);
void write_lines(const Report& report, const Sink& put_line);

// "FLOAT [batch, 3, ?]"
std::string describe(const Port& port);
std::string describe(const Tensor& tensor);

}  // namespace mm::formats
