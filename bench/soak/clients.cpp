#include "bench/soak/clients.h"

#include <fmt/core.h>

#include "common/periodic.h"

namespace mm::soak {
namespace {

using test::Ending;

bool has_right_bytes(const Specimen& file, const test::Reply& reply, std::size_t from) {
  const auto is = [&](std::string_view version) {
    return reply.body == version.substr(reply.status == 206 ? from : 0);
  };
  return is(file.versions[0]) || (file.kind == Kind::changing && is(file.versions[1]));
}

void complain(const char* what, const Specimen& file, const test::Reply& reply) {
  fmt::print(stderr, "{}: {}: {} with {} bytes, {}\n{}", what, file.url(), reply.status,
             reply.body.size(), test::name_of(reply.ending), reply.headers.str());
}

}  // namespace

Clients::Clients(const Zoo& zoo, Tally& tally, const Plan& plan)
    : zoo_(zoo), tally_(tally), plan_(plan) {
  for (unsigned number = 0; number < plan.count; ++number) {
    threads_.emplace_back([this, number](const std::stop_token& stop) { run(stop, number); });
  }
}

Clients::~Clients() {
  for (std::jthread& thread : threads_) thread.request_stop();
}

void Clients::run(const std::stop_token& stop, unsigned number) {
  std::mt19937 random(plan_.seed * 1000 + number);
  std::optional<test::Connection> connection;
  while (sleep_unless_stopped(stop, now() + Duration(random() % (2 * plan_.pause.count() + 1)))) {
    try {
      if (!connection) connection.emplace(test::Wire::to(plan_.port));
    } catch (const std::system_error&) {
      continue;  // The server is being started again.
    }
    if (!download(*connection, random)) connection.reset();
  }
}

// False if the connection is of no more use.
bool Clients::download(test::Connection& connection, std::mt19937& random) {
  // Most go to a few files, so that fills are shared; the rest keep the store evicting.
  const std::size_t choices = random() % 4 == 0 ? zoo_.files().size() : 40;
  const Specimen& file = zoo_.files()[random() % choices];
  test::Request request{.target = random() % 2 == 0 ? file.url() : "/http/zoo.test" + file.path};
  const std::size_t from = random() % 5 == 0 ? random() % file.versions[0].size() : 0;
  if (from > 0) request.headers.add_if_absent("Range", fmt::format("bytes={}-", from));

  const test::Reply reply = connection.ask(std::move(request));
  if (reply.ending == Ending::timed_out || (reply.status >= 400 && file.kind == Kind::added)) {
    ++tally_.broken;
    complain("NOT SERVED", file, reply);
  } else if (reply.status >= 400) {
    ++tally_.refused;
  } else if (reply.status == 0 || reply.ending == Ending::aborted) {
    ++tally_.aborted;
  } else if (reply.ending == Ending::whole && has_right_bytes(file, reply, from)) {
    ++tally_.right;
    const std::string how = reply.headers["Cache-Status"];
    if (how.find("hit") != std::string::npos) ++tally_.hits;
    if (how.find("stored=?0") != std::string::npos) ++tally_.relayed;
  } else {
    ++tally_.wrong;
    complain("WRONG", file, reply);
  }
  return reply.ending == Ending::whole;
}

}  // namespace mm::soak
