#pragma once

#include <functional>

#include "server/formats/readers/stream.h"

namespace mm::formats {

// The two kinds of value that tell what a pickle refers to.
struct PickleValue {
  bool is_global = false;
  std::string_view text;  // A short string, or a global as "module name".
};

// How far a pickle has got. Text and weights pass for a few opcodes, but rarely for this much.
struct PickleProgress {
  bool has_imported = false;  // Something with a name that Python code could have.
  bool has_acted = false;     // It has called or changed something, with data of its own.
  // The first import that only the running program could name. Empty if there is none.
  std::string hidden_import;
};

using PickleVisitor = std::function<void(const PickleValue&)>;

// Steps through the opcodes of one pickle, and executes none. Tells of each short string and each
// global, also when it is recalled from the memo. Throws Broken where Python would fail too, and
// GaveUp where Python might go on.
void walk_pickle(Stream& stream, const PickleVisitor& visit, PickleProgress& progress);

// Whether it starts as a pickle of protocol 2 or later does. Older ones have no signature.
bool has_pickle_signature(std::string_view head);

}  // namespace mm::formats
