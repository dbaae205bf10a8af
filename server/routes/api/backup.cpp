// A copy of the live catalog.

#include "server/routes/api/call.h"
#include "server/store/snapshot.h"

namespace mm::api {
namespace {

Task<Result<Response>> send_catalog(const Call& call) {
  const auto copy = co_await call.services.disk.run(snapshot_catalog, call.services.store);
  if (!copy) co_return copy.error();
  const Result<FileStatus> status = (*copy)->status();
  if (!status) co_return status.error();

  call.client.begin({.fields = "Content-Type: application/vnd.sqlite3\r\n"
                               "Content-Disposition: attachment; filename=catalog.sqlite\r\n"
                               "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n",
                     .length = status->size});
  const ByteRange whole{0, status->size};
  const bool sent = co_await call.client.write(**copy, whole);
  if (sent) co_await call.client.finish("");
  co_return Response();
}

}  // namespace

Routes backup_routes() { return {{"GET", "/backup", send_catalog}}; }

}  // namespace mm::api
