#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace mm {

// The licences in the Hub's description of a revision: its card's, or else those among its tags.
std::vector<std::string> licences_in_description(std::string_view description);

}  // namespace mm
