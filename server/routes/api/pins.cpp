#include "server/routes/api/pins.h"

#include "server/protocols/adapters.h"

namespace mm::api {

Mapping with_permanent_source(Mapping mapping, const Version& version) {
  const Url& url = mapping.url;
  const std::optional<Url> permanent =
      protocol_for(url).permanent_url(url, version.sha256, mapping.headers);
  if (!permanent) return mapping;
  std::erase_if(mapping.sources, [&](const Url& source) {
    return source.origin() == url.origin() &&
           (source.path() == url.path() || protocol_for(source).digest_in(source));
  });
  mapping.sources.insert(mapping.sources.begin(), {*permanent, url});
  return mapping;
}

Headers object_fields_of(const Version& version) {
  Headers fields;
  for (const Header& field : version.description.headers) {
    if (is_object_field(field.name) && version.visibility == Visibility::everyone)
      fields.add(field.name, field.value);
  }
  if (const std::string& etag = version.description.upstream_etag;
      !fields.has("ETag") && !etag.empty())
    fields.add("ETag", etag);
  return fields;
}

Mapping pin_of(const oci::Name& image, std::string_view collection, const oci::Descriptor& part) {
  return {.url = image.beside(collection, part.digest), .sha256 = part.digest, .size = part.size};
}

}  // namespace mm::api
