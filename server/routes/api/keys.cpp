#include "server/routes/api/keys.h"

#include "common/text.h"

namespace mm::api {

bool is_redacted(std::string_view url) {
  return cut(url, '?').second.find("=concealed-") != std::string_view::npos;
}

std::string key_for(const Secrets& secrets, const Url& url) {
  return is_redacted(url.str()) ? url.str() : secrets.redact(url.str());
}

const Mapping* mapping_with_key(const EffectiveMap& map, const Secrets& secrets,
                                std::string_view key) {
  if (const Mapping* mapping = map.find(key); mapping != nullptr || !is_redacted(key)) {
    return mapping;
  }
  const std::string_view stem = key.substr(0, key.find('?') + 1);
  for (const MappingTable* table : {&map.file->mappings, map.added.get()}) {
    for (auto item = table->items().lower_bound(stem);
         item != table->items().end() && item->first.starts_with(stem); ++item) {
      if (secrets.redact(item->first) == key) return item->second.get();
    }
  }
  return nullptr;
}

}  // namespace mm::api
