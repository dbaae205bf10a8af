#pragma once

#include "config/mapping.h"
#include "server/protocols/oci/manifest.h"
#include "server/protocols/oci/names.h"
#include "server/store/store.h"

namespace mm::api {

// What a pin says about a version, besides its hash.

// Puts first the source that keeps this version when the URL moves on, if its protocol has one.
Mapping with_permanent_source(Mapping mapping, const Version& version);

// What an object store's client must be told again. Of a private object, that is only its ETag.
Headers object_fields_of(const Version& version);

// `collection` is "manifests" or "blobs".
Mapping pin_of(const oci::Name& image, std::string_view collection, const oci::Descriptor& part);

}  // namespace mm::api
