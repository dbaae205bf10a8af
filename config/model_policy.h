#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/result.h"
#include "common/sha256.h"
#include "config/pattern.h"

namespace mm {

// A name that ends in "*" stands for all that start with the rest.
struct NameRule {
  std::optional<std::vector<std::string>> allow;  // Unset allows whatever is not denied.
  std::vector<std::string> deny;

  [[nodiscard]] bool is_set() const { return allow || !deny.empty(); }
};

// A map's "policy": which models its clients may have.
struct ModelPolicy {
  NameRule licences;  // In lower case, as are the formats.
  NameRule formats;
  NameRule pickle_imports;
  std::set<Sha256> excepted_hashes;
  std::vector<Pattern> excepted_urls;
  std::string json;  // As it was given, for the maps that are made from this one.
};

// Whether a format's files are models. An "allow" list of formats says nothing about other files.
bool is_model_format(std::string_view format);
// Whether a name in a policy means this format. "pytorch" means all of PyTorch's.
bool names_format(std::string_view name, std::string_view format);

Result<ModelPolicy> read_policy(const nlohmann::json& object);

}  // namespace mm
