#include "bench/soak/clients.h"

#include <fmt/core.h>

#include "common/periodic.h"

namespace mm::soak {
namespace {

using test::Ending;
using test::Reply;

// One program that downloads one file. None of its requests has If-Range.
class Download {
 public:
  Download(const Specimen& file, std::string agent, std::mt19937& random, const Clients::Plan& plan,
           std::optional<test::Connection>& connection, Tally& tally)
      : file_(file),
        agent_(std::move(agent)),
        random_(random),
        plan_(plan),
        connection_(connection),
        tally_(tally) {}

  void run() {
    switch (random_() % 10) {
      case 0: read_end(); break;
      case 1: read_in_parts(); break;
      case 2: read_whole(true); break;
      default: read_whole(false);
    }
  }

 private:
  [[nodiscard]] std::size_t size() const { return file_.versions[0].size(); }

  test::Request request_for(const std::string& range) {
    test::Request request{
        .target = random_() % 2 == 0 ? file_.url() : "/http/zoo.test" + file_.path,
        .headers = {{"User-Agent", agent_}}};
    if (!range.empty()) request.headers.add_if_absent("Range", "bytes=" + range);
    return request;
  }

  // Waits while the server is being started again.
  [[nodiscard]] test::Connection connect() const {
    for (const Instant end = now() + test::patience;; std::this_thread::sleep_for(20ms)) {
      try {
        return test::Connection(test::Wire::to(plan_.port));
      } catch (const std::system_error&) {
        if (now() > end) throw;
      }
    }
  }

  Reply ask(const std::string& range) {
    if (!connection_) connection_.emplace(connect());
    Reply reply = connection_->ask(request_for(range));
    if (reply.ending != Ending::whole) connection_.reset();
    return reply;
  }

  // Counts the reply if it has failed. True if a downloader would keep it.
  bool looks_good(const Reply& reply, int status) {
    const bool is_gone = reply.status >= 400 && file_.kind == Kind::added;
    if (reply.ending == Ending::timed_out || is_gone) {
      complain(tally_.broken, "NOT SERVED", reply);
    } else if (reply.status >= 400) {
      ++tally_.refused;
    } else if (reply.status == 0 || reply.ending == Ending::aborted) {
      ++tally_.aborted;
    } else if (reply.ending != Ending::whole || reply.status != status) {
      complain(tally_.wrong, "ENDED AS IF WHOLE", reply);
    } else {
      return true;
    }
    return false;
  }

  bool check(const char* how, std::string_view bytes, const Reply& last, std::size_t from = 0) {
    const auto is = [&](std::string_view version) { return bytes == version.substr(from); };
    if (!is(file_.versions[0]) && (file_.kind != Kind::changing || !is(file_.versions[1]))) {
      complain(tally_.wrong, how, last);
      return false;
    }
    ++tally_.right;
    const std::string status = last.headers["Cache-Status"];
    if (status.find("hit") != std::string::npos) ++tally_.hits;
    if (status.find("stored=?0") != std::string::npos) ++tally_.relayed;
    return true;
  }

  void complain(std::atomic<std::size_t>& count, const char* what, const Reply& reply) const {
    ++count;
    fmt::print(stderr, "{}: {} for {}: {} with {} bytes, {}\n{}", what, file_.url(), agent_,
               reply.status, reply.body.size(), test::name_of(reply.ending), reply.headers.str());
  }

  // A download that is aborted is resumed. With `loses_end`, so is one that the server took for
  // finished, as when the client is killed before it has written all.
  void read_whole(bool loses_end) {
    const Reply first = ask("");
    std::string held = first.status == 200 ? first.body : "";
    if (looks_good(first, 200)) {
      if (!check("WRONG", held, first) || !loses_end) return;
      held.resize(1 + random_() % (size() - 1));
    }
    for (int tries = 0; tries < 3 && !held.empty() && held.size() < size(); ++tries) {
      std::this_thread::sleep_for(Duration(random_() % (4 * plan_.pause.count() + 1)));
      const Reply rest = ask(fmt::format("{}-", held.size()));
      if (rest.status == 206) held += rest.body;
      if (looks_good(rest, 206) && check("WRONG WHEN RESUMED", held, rest)) ++tally_.resumed;
    }
  }

  void read_end() {
    const std::size_t from = 1 + random_() % (size() - 1);
    const Reply reply = ask(fmt::format("{}-", from));
    if (looks_good(reply, 206)) check("WRONG END", reply.body, reply, from);
  }

  // Three at once, in any order. Those that fail are asked for once more.
  void read_in_parts() {
    std::array<std::string, 3> parts;
    std::array<std::size_t, 3> order = {0, 1, 2};
    Reply last;
    for (int round = 0; round < 2; ++round) {
      std::ranges::shuffle(order, random_);
      std::vector<std::pair<std::size_t, test::Connection>> running;
      for (const std::size_t part : order) {
        if (!parts.at(part).empty()) continue;
        running.emplace_back(part, connect());
        running.back().second.send(
            request_for(fmt::format("{}-{}", part * size() / 3, (part + 1) * size() / 3 - 1)));
      }
      for (auto& [part, connection] : running) {
        last = connection.finish();
        if (looks_good(last, 206)) parts.at(part) = last.body;
      }
    }
    if (std::ranges::any_of(parts, &std::string::empty)) return;
    if (check("WRONG IN PARTS", parts[0] + parts[1] + parts[2], last)) ++tally_.in_parts;
  }

  const Specimen& file_;
  const std::string agent_;
  std::mt19937& random_;
  const Clients::Plan& plan_;
  std::optional<test::Connection>& connection_;
  Tally& tally_;
};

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
  for (unsigned count = 0;
       sleep_unless_stopped(stop, now() + Duration(random() % (2 * plan_.pause.count() + 1)));
       ++count) {
    // Most go to a few files, so that fills are shared; the rest keep the store evicting.
    const std::size_t choices = random() % 4 == 0 ? zoo_.files().size() : 40;
    const Specimen& file = zoo_.files()[random() % choices];
    Download(file, fmt::format("soak-{}-{}", number, count), random, plan_, connection, tally_)
        .run();
  }
}

}  // namespace mm::soak
