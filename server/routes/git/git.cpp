#include "server/routes/git/git.h"

#include <zlib.h>

#include "common/on_exit.h"
#include "common/text.h"
#include "common/units.h"
#include "server/http/messages.h"
#include "server/protocols/git/git.h"
#include "server/routes/git/fetch.h"
#include "server/routes/git/refs.h"

namespace mm::git {
namespace {

constexpr std::size_t max_git_request_size = 16 * mib;
// A client lists the refs just after its first request, which has confirmed them.
constexpr Duration one_conversation = 1min;

Result<std::string> gunzipped(std::string compressed) {
  constexpr int gzip_header = MAX_WBITS + 16;
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(compressed.data()),
                  .avail_in = static_cast<uInt>(compressed.size())};
  int status = inflateInit2(&stream, gzip_header);
  const OnExit end([&] { inflateEnd(&stream); });
  std::string text;
  while (status == Z_OK && text.size() < max_git_request_size) {
    text.resize(stream.total_out + 64 * kib);
    stream.next_out = reinterpret_cast<Bytef*>(&text[stream.total_out]);
    stream.avail_out = 64 * kib;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  text.resize(stream.total_out);
  if (status == Z_STREAM_END) return text;
  return invalid("the request is not gzip of at most " + format_size(max_git_request_size),
                 "fetch fewer refs at a time");
}

Task<Result<void>> send_message(RequestContext& context, std::string_view type, std::string body) {
  Response response = response_of(type, std::move(body));
  response.headers.add("Cache-Control", "no-cache");
  co_await send(context.client, response);
  co_return Result<void>();
}

Task<Result<void>> serve_upload_pack(RoutedRequest& routed, const std::string& repository,
                                     int version) {
  RequestContext& context = routed.context;
  Result<std::string> body =
      co_await read_whole_body(context.request, context.client, max_git_request_size);
  if (!body) co_return body.error();
  routed.body = *body;
  if (context.request.headers.get("Content-Encoding").ends_with("gzip"))
    body = gunzipped(std::move(*body));
  const Result<UploadRequest> request =
      body ? UploadRequest::parse(repository, *body) : body.error();
  if (!request) co_return request.error();
  // Before a long request, git sends an empty one to learn whether it must log in.
  if (request->command == UploadRequest::Command::none)
    co_return co_await send_message(context, result_type, "");
  const Result<Refs> refs = co_await refs_for(routed, *request, one_conversation);
  if (!refs) co_return refs.error();
  if (request->command == UploadRequest::Command::fetch)
    co_return co_await serve_fetch(routed, *request, *refs, *body, version);
  co_return co_await send_message(context, result_type, listing_of(*refs, request->prefixes));
}

}  // namespace

bool is_git_request(const RoutedRequest& routed) {
  const std::optional<Name> name = Name::parse(routed.url);
  const Request& request = routed.context.request;
  if (!name || name->kind == Name::Kind::pack) return false;
  // A repository that is served as plain files can be mapped as those.
  if (name->kind == Name::Kind::advertisement && routed.routing.mapping != nullptr) return false;
  return name->kind == Name::Kind::upload_pack ? request.method == "POST" : request.only_reads();
}

Task<Result<void>> serve(RoutedRequest& routed) {
  RequestContext& context = routed.context;
  const bool is_git = context.request.only_reads() || context.request.headers.get("Content-Type") ==
                                                          "application/x-git-upload-pack-request";
  if (routed.routing.disposition != Routing::Disposition::mirror || !is_git) co_return declined();
  const Name name = Name::parse(routed.url).value_or(Name());
  if (name.kind == Name::Kind::refs) {
    Target target = routed.target();
    routed.keep_current(target);
    co_return co_await routed.services.mirror.serve(context, target);
  }
  context.is_listed = false;
  const int version = context.request.headers.get("Git-Protocol").find("version=2") != npos ? 2 : 0;
  if (name.kind == Name::Kind::upload_pack)
    co_return co_await serve_upload_pack(routed, name.repository, version);
  context.outcome = Outcome::hit;
  const UploadRequest first{
      .command = version == 2 ? UploadRequest::Command::none : UploadRequest::Command::list_refs,
      .is_content_with_usual = true,
      .pack = {.repository = name.repository}};
  const Result<Refs> refs = co_await refs_for(routed, first, 0s);
  if (!refs) co_return refs.error();
  co_return co_await send_message(context, "application/x-git-upload-pack-advertisement",
                                  advertisement_of(*refs, version));
}

}  // namespace mm::git
