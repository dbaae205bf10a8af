#include "server/fleet/record_lookup.h"

#include "server/policy/query_parameters.h"

namespace mm {

Result<UrlRecord> record_for(Bucket& bucket, const Secrets& secrets, const FillSpec& spec) {
  // No node uploads a URL that contains a credential.
  if (sensitivity_of_query(spec.url.str()) == Sensitivity::credential) return UrlRecord();
  Result<UrlRecord> record = read_url_record(bucket, spec.entry.key);
  const std::optional<std::string> former = secrets.former_key(spec.url.str());
  if (record && record->find(spec.sha256) == nullptr && former &&
      secrets.current_key(*former) == spec.entry.key)
    record = read_url_record(bucket, *former);
  if (!record) return record;
  for (UrlRecord::Item& item : record->items) {
    Version& version = item.entry.version;
    version.key = spec.entry.key;
    version.description.source = secrets.current_key(version.description.source);
  }
  return record;
}

}  // namespace mm
