#pragma once

#include "server/formats/readers/reading.h"

namespace mm::formats {

// The two kinds of value that tell what a pickle refers to.
struct PickleValue {
  bool is_global = false;
  std::string text;  // A short string, or a global as "module name".
};

// Steps through the opcodes of one pickle, and executes none. Tells of each short string and each
// global, also when it is recalled from the memo.
void walk_pickle(Cursor& cursor, const std::function<void(const PickleValue&)>& visit);

}  // namespace mm::formats
