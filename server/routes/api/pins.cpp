#include "server/routes/api/pins.h"

#include "common/encoding.h"
#include "common/text.h"
#include "server/protocols/adapters.h"
#include "server/protocols/redirects.h"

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

Headers fields_to_lock(const Url& url, const Version& version, bool is_object) {
  const ResponseMeta& about = version.description;
  const std::string name = percent_decode(url.last_segment());
  is_object = is_object || about.headers.has("x-ms-blob-type");
  Headers fields;
  for (const Header& field : about.headers) {
    const bool has_other_name = iequals(field.name, "Content-Disposition") &&
                                (name.find('.') == npos || field.value.find(name) == npos);
    const bool is_needed =
        has_other_name || iequals(field.name, "Content-Encoding") ||
        (is_object && (is_object_field(field.name) || iequals(field.name, "Content-Type")));
    if (is_needed && version.visibility == Visibility::everyone)
      fields.add(field.name, field.value);
  }
  if (is_object && !fields.has("ETag") && !about.upstream_etag.empty())
    fields.add("ETag", about.upstream_etag);
  if (const std::optional<Url> target = redirect_to_pin(url, about.headers))
    fields.add(redirect_field, target->str());
  return fields;
}

Mapping pin_of(const oci::Name& image, std::string_view collection, const oci::Descriptor& part) {
  return {.url = image.beside(collection, part.digest), .sha256 = part.digest, .size = part.size};
}

}  // namespace mm::api
