#include "server/routes/api/labels.h"

#include "config/recorded_reply.h"

namespace mm::api {

Json label_json(const KnownName& known) {
  return {{"kind", mm::name_of(known.kind)},
          {"name", known.name},
          {"part", known.part},
          {"model", known.model},
          {"host", known.host}};
}

KnownName known_name_in(const EffectiveMap& map, const std::string& key) {
  const Mapping* mapping = map.find(key);
  const bool shows_request =
      mapping != nullptr && mapping->reply && !has_secret_query(mapping->reply->key.url.str());
  return known_name(key, shows_request ? mapping->reply->key.name() : "");
}

KnownName known_name_in(const Services& services, const std::string& key) {
  return known_name_in(*services.map.current(), key);
}

Json labelled(const Services& services, Json item) {
  item["label"] = label_json(known_name_in(services, item.at("url").get<std::string>()));
  return item;
}

}  // namespace mm::api
