#pragma once

#include "config/mapping.h"
#include "server/protocols/oci/manifest.h"
#include "server/protocols/oci/names.h"
#include "server/store/store.h"

namespace mm::api {

// What a pin says about a version, besides its hash.

// Puts first the source that keeps this version when the URL moves on, if its protocol has one.
Mapping with_permanent_source(Mapping mapping, const Version& version);

// The fields that a client acts on, and that the bytes alone do not bring back: the file's name,
// its encoding, and what an object store says about it. Of a private object, only the ETag.
Headers fields_to_lock(const Url& url, const Version& version, bool is_object);

// `collection` is "manifests" or "blobs".
Mapping pin_of(const oci::Name& image, std::string_view collection, const oci::Descriptor& part);

}  // namespace mm::api
