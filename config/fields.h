#pragma once

#include <cstdint>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/result.h"

// Reading files that people write, with errors that say where and what to change.
namespace mm {

using Names = std::span<const std::string_view>;

// The same error, with its place put before the cause.
Error located(std::string_view place, Error error);

// Suggests the nearest of the known names, or else lists them.
Error unknown_name(std::string_view kind, std::string_view name, Names known);

// `wanted` completes "make it …".
Error wrong_type(std::string_view field, const nlohmann::json& value, std::string_view wanted);

Result<std::string> read_text_file(const std::filesystem::path& file, std::uint64_t max_size);

Result<void> check_fields(const nlohmann::json& object, Names known);

// For values that may be written with or without quotes: 4, 4.0 and "4" all give 4.
std::string scalar_text(const nlohmann::json& value);

// Null when the field is absent, or is JSON's null.
const nlohmann::json* find_field(const nlohmann::json& object, std::string_view name);

// These give views into the object, and nothing for an absent field.
Result<std::string_view> text_field(const nlohmann::json& object, std::string_view name);
// One string counts as a list of one.
Result<std::vector<std::string_view>> list_field(const nlohmann::json& object,
                                                 std::string_view name);
Result<std::vector<std::string_view>> as_list(const nlohmann::json& value, std::string_view name);

}  // namespace mm
