#pragma once

#include <functional>

#include "cli/command.h"
#include "common/file.h"
#include "common/temporary_folder.h"

// The files that commands read and write on the user's behalf.
namespace mm::cli {

// For a command that is about a map file: the one that was named, by `positional`, --map or the
// settings, and else ./url_map.json.
Result<fs::path> map_file_of(const Arguments& arguments, std::string_view positional = "");

// After a crash the file holds the old text or the new. It keeps its mode, and a link stays one.
Result<void> write_file(const fs::path& file, std::string_view text);

// Commands that edit one file at the same time take turns. A file that is not there is empty.
using Edit = std::function<Result<std::string>(std::string_view text)>;
Result<void> edit_file(const fs::path& file, const Edit& edit);

// To the file of -o, or else to standard output.
Result<void> write_result(const Arguments& arguments, std::string_view text);

constexpr Parameter output_parameter{"-o,--output", "FILE",
                                     "Write it to this file (default: standard output)"};

}  // namespace mm::cli
