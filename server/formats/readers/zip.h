#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats {

struct ZipEntry {
  std::string name;
  bool is_stored = false;
  bool is_deflated = false;  // Neither, if it is encrypted or packed some other way.
  std::uint64_t size = 0;    // Unpacked.
  ByteRange data;
};

bool is_zip(std::string_view head);
// Empty if this is no zip file.
std::string_view first_entry_name(std::string_view head);

// Goes by the central directory, and checks that each entry is where that says. Unpacks nothing.
void walk_zip(Reading& reading, const std::function<void(const ZipEntry&)>& visit);

}  // namespace mm::formats
