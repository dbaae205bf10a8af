#include "server/routes/driver/listings.h"

#include <fmt/format.h>
#include "server/http/messages.h"
#include "server/mirror/cache/target.h"
#include "server/policy/credentials.h"
#include "server/routes/driver/document.h"

namespace mm::driver {
namespace {

Task<Result<StoredDocument>> read_page(const Services& services, const Request& request,
                                       const Resource& page, Reach reach,
                                       const BodyFilter& wants_body) {
  const Url url = page.url();
  Target target = target_of(url, Routing(), services.secrets);
  target.has_sources = reach == Reach::upstream;
  co_return co_await read_document(services, request, target, wants_body);
}

// Null if no listing is stored that this client may read.
Task<std::shared_ptr<const FileListing>> stored_listing(const Services& services,
                                                        const Request& request,
                                                        const Resource& commit, Reach reach) {
  const Resource first_page = commit.listing();
  const Url url = first_page.url();
  // A listing may be masked for one caller and whole for another.
  std::string name = url.str();
  for (const Headers& offer : credentials_for(request.headers, request.peer.remote.address, &url,
                                              services.settings.upstream))
    name += " " + services.secrets.auth_scope_of(offer);
  std::shared_ptr<const FileListing> listing = services.revisions.listing_at(name);
  if (listing) {
    // Read the first page as this client anyway, to check that the client has access.
    const Result<StoredDocument> page =
        co_await read_page(services, request, first_page, reach, no_body());
    if (!page) listing.reset();
    co_return listing;
  }
  Result<FileListing> read = co_await read_listing(services, request, commit, Reach::store_only);
  if (!read && reach == Reach::upstream)
    read = co_await read_listing(services, request, commit, reach, 1);
  if (!read) co_return nullptr;
  listing = std::make_shared<FileListing>(std::move(*read));
  services.revisions.note_listing(name, listing);
  co_return listing;
}

}  // namespace

Task<Result<FileListing>> read_listing(const Services& services, const Request& request,
                                       const Resource& commit, Reach reach, int most_pages) {
  const RepositoryProtocol& protocol = *commit.protocol;
  FileListing listing;
  Resource page = commit.listing();
  for (int count = 0; count < most_pages; ++count) {
    const Result<StoredDocument> document =
        co_await read_page(services, request, page, reach, any_body());
    if (!document) co_return document.error();
    const Result<void> added = co_await services.disk.run(&RepositoryProtocol::add_page, protocol,
                                                          listing, document->body);
    if (!added) co_return added.error();
    std::optional<Resource> next = protocol.next_page(page, document->fields);
    if (!next) co_return listing;
    page = std::move(*next);
  }
  co_return Error{Errc::protocol,
                  fmt::format("{}'s list of files does not end", protocol.names().title),
                  "map single files"};
}

Task<Result<bool>> answer_from_listing(const Services& services, RequestContext& context,
                                       const Resource& resource, std::string_view body,
                                       Reach reach) {
  const std::shared_ptr<const FileListing> listing =
      co_await stored_listing(services, context.request, resource, reach);
  if (!listing) co_return false;

  Result<std::optional<Document>> reply = co_await services.disk.run(
      &RepositoryProtocol::reply_from, *resource.protocol, *listing, resource, body);
  if (!reply) co_return reply.error();
  std::optional<Document>& document = *reply;
  if (!document) co_return false;

  document->fields.add("Cache-Status", "modelmirror; hit");
  // The listing may be a private repository's.
  document->fields.add("Cache-Control", "private");
  context.outcome = Outcome::hit;
  co_await send_document(context.client, *document);
  co_return true;
}

}  // namespace mm::driver
