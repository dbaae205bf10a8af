// The input is read as a manifest, as both kinds of LFS batch, as a challenge, and as a URL's path.

#include "server/protocols/adapters.h"
#include "server/protocols/lfs/batch.h"
#include "server/protocols/oci/manifest.h"
#include "server/protocols/oci/names.h"
#include "server/protocols/oci/tokens.h"
#include "server/protocols/s3/s3.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

void check_manifest(std::string_view text) {
  const Result<oci::Manifest> manifest = oci::Manifest::parse(text);
  if (!manifest) {
    require_helpful(manifest.error());
    return;
  }
  ++accepted;
  require(is_one_line(manifest->media_type), "a media type fits a field");
}

void check_batch(std::string_view text) {
  const Result<lfs::Batch> batch = lfs::Batch::parse(text);
  if (!batch) require_helpful(batch.error());
  const Result<lfs::Links> links = lfs::links_in(text);
  if (!links) require_helpful(links.error());
  if (!batch || !links) return;
  ++accepted;
  const Result<lfs::Batch> echo = lfs::Batch::parse(lfs::response_with(batch->objects, *links));
  require(echo && echo->objects.size() == batch->objects.size(), "a response has every object");
}

void check_challenge(std::string_view text) {
  const UpstreamResponse refusal{
      .url = Url::parse("https://registry.test/v2/").value(),
      .head = {.status = 401, .headers = {{"WWW-Authenticate", std::string(text)}}}};
  const std::optional<Url> service = oci::token_service_in(refusal);
  require(!service || service->scheme() == "https", "a login does not leave TLS");
}

void check_path(std::string_view path) {
  std::ignore = oci::url_behind(path);
  const Result<Url> url =
      Url::parse("https://host.test/" + std::string(path.substr(path.starts_with('/') ? 1 : 0)));
  if (!url) return;
  require(s3::object_url(*url).path() == url->path(), "a signature is not part of the path");
  const Protocol& protocol = protocol_for(*url);
  require(!protocol.digest_in(*url) || protocol.is_immutable(*url), "a digest does not move");
  for (const std::string& prefix : protocol.covering_prefixes(*url))
    require(prefix.starts_with(url->origin()), "only its own host covers a URL");
  const Handshake* handshake = protocol.handshake(*url);
  if (handshake != nullptr) ++accepted;
  const std::optional<Message> request =
      handshake != nullptr ? handshake->request_for(*url, nullptr) : std::nullopt;
  require(!request || request->url.origin() == url->origin(),
          "a grant is first asked of the same host");
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  const std::string_view text = fuzz::text_of(data, size);
  fuzz::check_manifest(text);
  fuzz::check_batch(text);
  fuzz::check_challenge(text);
  fuzz::check_path(text);
  return 0;
}
