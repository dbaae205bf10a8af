#pragma once

#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "server/app/server.h"
#include "server/upstream/exchange.h"

namespace mm::cli {

// Talks to the admin API: of the server that was named, else of the one that runs on the data
// folder, else of one that it starts there for as long as it lives.
class AdminClient {
 public:
  static Result<AdminClient> connect(const Arguments& arguments);

  // `route` is what follows /api/v1. An answer without a body gives null.
  [[nodiscard]] Result<Json> call(std::string_view method, std::string_view route,
                                  const Json& body = nullptr) const;

  // A GET whose answer is not JSON, handed over piece by piece.
  using Sink = std::function<Result<void>(std::string_view)>;
  [[nodiscard]] Result<void> download(std::string_view route, const Sink& sink) const;

 private:
  Result<void> find_server(const Settings& settings);
  [[nodiscard]] Task<Result<Json>> exchange(Outgoing request, std::string body,
                                            Sink sink = {}) const;
  [[nodiscard]] Error unreachable(const Error& error) const;

  std::unique_ptr<Server> stand_in_;
  std::string server_;
  std::string token_;
  Uplink uplink_;
};

}  // namespace mm::cli
