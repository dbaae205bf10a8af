#pragma once

#include "config/mapping.h"
#include "server/policy/secrets.h"

// A mapping added over the API is stored as JSON, which is sealed if it holds a secret.
namespace mm {

bool has_secrets(const Mapping& mapping);
std::string record_of(const Mapping& mapping, const Secrets& secrets);
Result<Mapping> read_record(const std::string& record, const Secrets& secrets);

}  // namespace mm
