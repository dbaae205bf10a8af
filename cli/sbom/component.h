#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/sha256.h"

namespace mm::cli::sbom {

// A package URL, as github.com/package-url/purl-spec defines it. Its parts are not escaped.
struct Purl {
  std::string type = "generic";
  std::string group;
  std::string name;
  std::string version;
  std::map<std::string, std::string> qualifiers;
  std::string subpath;

  [[nodiscard]] std::string str() const;
};

struct Component {
  std::string type = "file";  // One of CycloneDX's.
  std::string name;
  Purl purl;
  std::optional<Sha256> sha256;
  std::vector<std::string> licences;
  std::vector<std::string> downloads;  // Without secrets, as is the next.
  std::string repository;
  std::multimap<std::string, std::string> properties;
  std::vector<Component> parts;
};

// All that a map brings into a job.
struct Inventory {
  std::string name;
  std::vector<Component> components;
  std::map<std::string, std::set<std::string>> services;  // The URLs of the replies, by origin.
  std::set<std::string> gaps;                             // What could not be looked up.
};

}  // namespace mm::cli::sbom
