#pragma once

#include <map>

#include "server/formats/inspect.h"

namespace mm {

class Store;

struct StoredModel {
  formats::Report report;
  std::string key;                           // Empty if no URL has had these bytes.
  std::map<std::string, Sha256> companions;  // Those that were found, by name.
};

// Inspects a blob under its URL's name, with the companions stored beside that URL. A missing
// companion leaves it unchecked. A non-empty `key` picks among the blob's URLs. Blocks.
Result<StoredModel> inspect_stored(Store& store, const Sha256& sha256, const std::string& key,
                                   const formats::InspectOptions& options);

Result<formats::SharedSource> open_stored(Store& store, const Sha256& sha256);

}  // namespace mm
