#include "server/routes/driver/transfer.h"

#include "common/encoding.h"
#include "server/protocols/chunk_transfer.h"
#include "server/routes/driver/document.h"
#include "server/routes/driver/listings.h"

namespace mm::driver {
namespace {

// Keeps other sealed text from passing for a ticket.
constexpr std::string_view ticket_mark = "ticket\n";

std::string ticket_for(const Secrets& secrets, const Request& request) {
  return to_hex(secrets.seal(std::string(ticket_mark) + credentials_in(request.headers).wire()));
}

// A request with the credentials of the client that got the ticket.
Result<Request> redeem(const TransferRequest& transfer, std::string_view ticket) {
  const std::string text =
      transfer.services.secrets.unseal(from_hex(ticket).value_or("")).value_or("");
  if (!text.starts_with(ticket_mark))
    return Error{Errc::unauthorized, "this mirror has not issued that token", "ask it for one"};
  return Request{.method = "GET",
                 .headers = Headers::parse(text.substr(ticket_mark.size())),
                 .peer = transfer.context.request.peer};
}

Task<Result<Document>> plan_for(const TransferRequest& transfer, const ChunkTransfer::Plan& plan) {
  const Headers& asked = transfer.context.request.headers;
  const std::string_view ticket = cut(asked.get("Authorization"), ' ').second;
  const Result<Request> request = redeem(transfer, ticket);
  if (!request) co_return request.error();
  const Result<FileListing> listing =
      co_await read_listing(transfer.services, *request, transfer.resource, Reach::upstream);
  if (!listing) co_return listing.error();
  const auto file = std::ranges::find_if(
      *listing, [&](const auto& entry) { return entry.second.transfer_id == plan.id; });
  if (file == listing->end() || !file->second.size)
    co_return Error{Errc::not_found, "no file of " + transfer.resource.name() + " has this id",
                    "empty the client's cache"};
  const std::uint64_t size = *file->second.size;
  const ByteRange range = select_range(asked.get("Range"), size).value_or(ByteRange{0, size});
  if (range.empty()) co_return Document{416};
  co_return transfer.resource.protocol->transfer().plan(transfer.resource.file(file->first), range,
                                                        transfer.endpoint, ticket);
}

Task<Result<Document>> piece_for(const TransferRequest& transfer,
                                 const ChunkTransfer::Piece& piece) {
  RequestContext& context = transfer.context;
  const Result<Request> request = redeem(transfer, piece.ticket);
  if (!request) co_return request.error();
  const Url url = transfer.resource.file(piece.path).url();
  if (const Rule* ban = ban_on(transfer.map, url)) co_return denial_by(*ban);
  const Target target = transfer.target_for(url);
  context.url = target.key;
  context.is_listed = true;
  const Result<StoredDocument> part =
      co_await read_part(transfer.services, *request, target, piece.range, context.client);
  if (!part) co_return part.error();
  context.outcome = part->outcome;
  context.sha256 = part->sha256;
  Document whole = transfer.resource.protocol->transfer().piece(part->body);
  const std::optional<ByteRange> range =
      select_range(context.request.headers.get("Range"), whole.body.size());
  if (!range) co_return whole;
  if (range->empty()) co_return Document{416};
  whole.fields.add("Content-Range", ContentRange{*range, whole.body.size()}.str());
  co_return Document{206, whole.fields, whole.body.substr(range->begin, range->size())};
}

}  // namespace

Task<Result<void>> serve_transfer(const TransferRequest& transfer) {
  RequestContext& context = transfer.context;
  const ChunkTransfer& protocol = transfer.resource.protocol->transfer();
  const ChunkTransfer::Step step = protocol.step_of(transfer.resource);
  context.is_listed = false;
  Result<Document> document = Document{404};
  if (std::holds_alternative<ChunkTransfer::Grant>(step)) {
    document = protocol.grant(transfer.resource, transfer.endpoint,
                              ticket_for(transfer.services.secrets, context.request), wall_time());
  } else if (const auto* plan = std::get_if<ChunkTransfer::Plan>(&step)) {
    document = co_await plan_for(transfer, *plan);
  } else if (const auto* piece = std::get_if<ChunkTransfer::Piece>(&step)) {
    document = co_await piece_for(transfer, *piece);
  }
  if (!document) co_return document.error();
  document->fields.add("Cache-Control", "no-store");
  co_await send_document(context.client, *document);
  co_return Result<void>();
}

}  // namespace mm::driver
