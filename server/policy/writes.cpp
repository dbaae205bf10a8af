#include "server/policy/writes.h"

#include "common/text.h"
#include "server/protocols/git/names.h"
#include "server/protocols/oci/names.h"
#include "server/protocols/s3/s3.h"

namespace mm {

WriteEffect effect_of_write(std::string_view method, const Url& url) {
  const std::optional<oci::Name> image = oci::Name::parse(url);
  // A manifest is deleted by its digest, and its tags go with it.
  if (image && image->kind == oci::Name::Kind::manifest && method == "DELETE")
    return {url, image->repository + "/manifests/", image->digest()};
  if (url.last_segment() == "git-receive-pack") {
    const Result<Url> clone = url.resolve(".");
    return {url, clone ? git::stored_prefix(git::repository_at(*clone)) + "refs" : ""};
  }
  if (!s3::adapter().serves(url)) return {url};
  const Url plain = url.without_parameters([](std::string_view /*name*/) { return true; });
  const bool deletes_several = cut(url.query(), '=').first == "delete";
  return {plain, deletes_several ? plain.str() : ""};
}

}  // namespace mm
