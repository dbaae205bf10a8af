#pragma once

#include <functional>
#include <memory>

#include "cli/command.h"
#include "cli/output.h"
#include "common/sha256.h"
#include "server/app/server.h"
#include "server/upstream/exchange.h"

namespace mm::cli {

// From --server or MODELMIRROR_SERVER. May be empty.
std::string named_server(const Arguments& arguments);
// The user has named the peer, so no address is off limits.
UpstreamConfig direct_upstream();
// "url=…", for the query of a route.
std::string query_parameter(std::string_view name, std::string_view value);

// A client of the admin API. Uses the named server, else the server running on the data folder,
// else an in-process server that it starts there for its own lifetime. Thread-safe.
class AdminClient {
 public:
  // Gives the next piece of a body, valid until the next call; empty at its end.
  using Reader = std::function<Result<std::string_view>()>;
  using Writer = std::function<Result<void>(std::string_view piece)>;

  static Result<AdminClient> connect(const Arguments& arguments);
  static AdminClient of(const Server& server);

  // `route` is what follows /api/v1. An answer without a body gives null.
  [[nodiscard]] Result<Json> call(std::string_view method, std::string_view route,
                                  const Json& body = nullptr) const;
  // The items of all the pages of a list.
  [[nodiscard]] Result<Json> list(std::string_view route) const;
  // The mirror keeps the bytes only if they have that hash.
  [[nodiscard]] Result<void> upload(const Sha256& sha256, std::uint64_t size,
                                    const Reader& read) const;
  // `path` starts at the server's root.
  [[nodiscard]] Result<void> read(std::string_view path, const Writer& write) const;

  // With no final slash.
  [[nodiscard]] const std::string& server() const { return server_; }
  // The in-process server. Null if a server was running already.
  [[nodiscard]] const Server* embedded_server() const { return embedded_server_.get(); }

 private:
  struct Message {
    std::string_view method;
    std::string path;
    std::optional<std::uint64_t> size;
    Reader read;
  };

  Result<void> find_server(const Settings& settings);
  [[nodiscard]] Task<Result<void>> exchange(const Message& message, const Writer& write) const;
  [[nodiscard]] Error refusal(const UpstreamHead& head, std::string_view body) const;
  [[nodiscard]] Error unreachable(const Error& error) const;

  std::unique_ptr<Server> embedded_server_;
  std::string server_;
  std::string token_;
  UpstreamConfig upstream_config_ = direct_upstream();
};

// As AdminClient::connect, but a data folder that is not there is refused instead of being made:
// a mistyped one would otherwise pass for sound, or replace a backup with an empty catalog.
Result<AdminClient> connect_to_existing(const Arguments& arguments);

}  // namespace mm::cli
