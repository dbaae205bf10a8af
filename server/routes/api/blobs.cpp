// Uploading, downloading and removing stored files.

#include <fmt/format.h>

#include "common/crypto.h"
#include "server/formats/inspect.h"
#include "server/formats/names.h"
#include "server/routes/api/call.h"
#include "server/routes/api/upload.h"
#include "server/store/blob_rows.h"
#include "server/store/detached.h"
#include "server/store/versions.h"

namespace mm::api {
namespace {

constexpr std::size_t block_size = 1 * mib;

Result<Sha256> hash_in_path(const Call& call) {
  if (const std::optional<Sha256> hash = Sha256::from_hex(call.id)) return *hash;
  return Error{Errc::invalid, "this is not a SHA-256", "give its 64 hex digits"};
}

Task<Result<void>> receive(const Call& call, Upload& upload) {
  const std::optional<std::uint64_t> size =
      parse_number(call.request.headers.get("Content-Length"));
  Result<void> state = co_await call.services.disk.run(&Upload::begin, upload, size);
  std::string block;
  for (bool has_more = true; state && has_more;) {
    const Result<std::string_view> piece = co_await call.client.read_body();
    if (!piece) co_return piece.error();
    block += *piece;
    has_more = !piece->empty();
    if (has_more && block.size() < block_size) continue;
    state = co_await call.services.disk.run(&Upload::add, upload, block);
    block.clear();
  }
  co_return state;
}

Task<Result<Response>> put_blob(const Call& call) {
  const Result<Sha256> hash = hash_in_path(call);
  if (!hash) co_return hash.error();
  Upload upload(call.services.store, *hash);
  const Result<void> received = co_await receive(call, upload);
  const Result<void> ended = co_await call.services.disk.run(&Upload::end, upload, received);
  if (!ended) co_return ended.error();
  Response stored = json_response({{"sha256", hash->hex()}, {"size", upload.size()}},
                                  upload.was_stored_already() ? 200 : 201);
  Fleet* const fleet = call.services.fleet;
  if (fleet == nullptr) co_return stored;
  // Upload to the bucket now: the file has no source, and its mapping may be sent to another node.
  const Result<void> uploaded =
      co_await fleet->workers().run(&Uploader::upload_bytes, fleet->uploader(), *hash);
  if (!uploaded) co_return uploaded.error();
  co_return stored;
}

// Refuses a blob that could only be fetched with a client's own credentials.
Result<Blob> open_blob(const Call& call) {
  Store& store = call.services.store;
  const Result<Sha256> hash = hash_in_path(call);
  if (!hash) return hash.error();
  const Result<bool> shared = store.catalog().read(blob_rows::needs_no_credentials, *hash);
  Result<std::optional<Blob>> blob = shared ? store.blobs().open(*hash) : shared.error();
  if (!blob) return blob.error();
  if (*blob && *shared) return std::move(**blob);
  return Error{Errc::not_found, "no stored file has this hash", "fetch it, or upload it"};
}

Task<Result<Response>> get_blob(const Call& call) {
  const Result<Blob> blob = co_await call.services.disk.run(open_blob, call);
  if (!blob) co_return blob.error();
  const ByteRange whole{0, blob->status.size};
  call.client.begin({.fields = "Content-Type: application/octet-stream\r\n", .length = whole.end});
  const bool is_connected = co_await call.client.write(blob->file, whole);
  if (is_connected) co_await call.client.finish("");
  co_return Response();
}

Result<Response> list_companions(const Call& call) {
  const Result<Blob> blob = open_blob(call);
  const Result<formats::SharedSource> source =
      blob ? formats::source_of(blob->file, blob->status.size) : blob.error();
  const Result<std::vector<formats::Companion>> companions =
      source ? formats::companions_of(**source, call.parameter("name")) : source.error();
  if (!companions) return companions.error();
  const Result<Url> own = call.url();
  Json items = Json::array();
  for (const formats::Companion& companion : *companions) {
    items.push_back({{"name", companion.name}, {"required", companion.required}});
    const std::optional<std::string> name = formats::safe_name(companion.name);
    if (!own || !name) continue;
    if (const Result<Url> url = formats::url_beside(*own, *name)) items.back()["url"] = url->str();
  }
  return page_response(std::move(items), "");
}

}  // namespace

Routes blob_routes() {
  return {{"GET", "/blobs/{sha256}", get_blob},
          {"PUT", "/blobs/{sha256}", put_blob, Sharing::changes},
          {"GET", "/blobs/{sha256}/companions", on_worker<list_companions>}};
}

}  // namespace mm::api
