#pragma once

#include <boost/describe.hpp>
#include <string_view>

namespace mm {

// The enumerator's own name, for an enum that is known to Boost.Describe.
template <class Enum>
  requires boost::describe::has_describe_enumerators<Enum>::value
std::string_view name_of(Enum value) {
  return boost::describe::enum_to_string(value, "");
}

}  // namespace mm
