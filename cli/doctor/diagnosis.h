#pragma once

#include "cli/doctor/facts.h"

// Pure functions. No text or fix holds a token: a fix names the variable that has it.
namespace mm::cli::doctor {

// The variable that says where the mirror is. Empty if none does.
std::string variable_naming_mirror(const Environment& environment);

// The tokens that this machine would send to that mirror anyway, and no other server's.
std::set<std::string> tokens_for(const Reference& mirror, const Environment& environment);

// For a mirror that was `named` with one scheme and speaks the other.
Finding wrong_scheme(const Url& named, const Environment& environment);

Findings diagnose(const Reference& named, const Mirror& mirror, const Runner& runner);

// The lines of all the fixes, each once, in the order in which they must run.
std::vector<std::string> fix_lines(const Findings& findings);

}  // namespace mm::cli::doctor
