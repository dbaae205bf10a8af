// The input is read as a git client's request, as a list of refs, and as the response to a fetch.

#include "server/protocols/git/packets.h"
#include "server/protocols/git/request.h"
#include "tests/fuzz/property.h"

namespace mm::fuzz {
namespace {

void check_request(std::string_view body) {
  const Result<git::UploadRequest> request =
      git::UploadRequest::parse("https://git.test/zoo", body);
  if (!request) {
    require_helpful(request.error());
    return;
  }
  ++accepted;
  std::ignore = request->prefixes_beyond({});
  std::set<std::string> wants;
  for (const Url& url : request->pack.urls()) {
    git::PackName pack = git::PackName::parse(url).value_or(git::PackName());
    require(pack.depth == request->pack.depth && is_one_line(pack.filter),
            "a pack's URL keeps its options");
    wants.merge(pack.wants);
  }
  require(wants == request->pack.wants, "the URLs have every want");
}

void check_refs(std::string_view body) {
  const Result<git::Refs> refs = git::refs_in_response(body);
  if (!refs) {
    require_helpful(refs.error());
    return;
  }
  require(git::refs_in_text(git::text_of(*refs)).value() == *refs, "refs survive a lock");
  require(git::refs_in_response(git::listing_of(*refs, {})).value() == *refs,
          "refs survive being listed");
  require(git::lines_in(git::advertisement_of(*refs, 0)).has_value(),
          "an advertisement is well framed");
}

std::optional<std::string> pack_in(std::string_view body, std::size_t step) {
  std::string pack;
  git::PackReader reader;
  const git::PacketReader::Visitor append = [&](std::string_view bytes) {
    pack += bytes;
    return Result<void>();
  };
  for (std::size_t at = 0; at < body.size(); at += step) {
    if (!reader.add(body.substr(at, step), append)) return std::nullopt;
  }
  return reader.is_complete() ? std::optional(pack) : std::nullopt;
}

void check_pack(std::string_view body) {
  require(pack_in(body, 3) == pack_in(body, body.size()),
          "a pack does not depend on how it arrives");
}

}  // namespace
}  // namespace mm::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace mm;
  const std::string_view text = fuzz::text_of(data, size);
  fuzz::check_request(text);
  fuzz::check_refs(text);
  fuzz::check_pack(text);
  return 0;
}
