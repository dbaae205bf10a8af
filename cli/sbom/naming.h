#pragma once

#include "cli/sbom/component.h"
#include "config/mapping.h"
#include "server/protocols/oci/names.h"
#include "server/protocols/resource.h"

// What a URL says about the thing behind it.
namespace mm::cli::sbom {

// Without a query that may hold a secret.
std::string public_url(const Url& url);

// A package, a file on GitHub or the Hub, or any other file.
Component file_component(const Mapping& mapping);
// `revision` is a commit if that is known.
Component hub_component(const Resource& revision);
Component image_component(const Mapping& manifest, const oci::Name& name);
// `commit` may be empty.
Component git_component(const Url& repository, const std::string& commit);

}  // namespace mm::cli::sbom
