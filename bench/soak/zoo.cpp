#include "bench/soak/zoo.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "tests/support/content.h"
#include "tests/support/lies.h"

namespace mm::soak {
namespace {

using test::Exchange;
using test::kib;

constexpr unsigned file_count = 500;

enum class Fault : std::uint8_t {
  error,
  rate_limit,
  expired_link,
  page,
  stall,
  cut,
  cut_chunks,
  cut_without_length,
  without_length,
  range_ignored,
  range_shifted,
  range_capped,
  range_as_whole,
  flipped_bit,
  none,
};

Kind kind_of(unsigned number) {
  if (number % 25 == 0) return Kind::pinned;
  if (number % 50 == 1) return Kind::added;
  return std::array{Kind::steady, Kind::changing, Kind::announced}.at(number % 3);
}

// False if the fault is not one that withholds the file.
bool refuse(Exchange& exchange, Fault fault) {
  switch (fault) {
    case Fault::error: exchange.reply(503, "busy"); return true;
    case Fault::rate_limit: exchange.reply(429, "later", {{"Retry-After", "0"}}); return true;
    case Fault::expired_link: exchange.reply(302, "", {{"Location", "/expired"}}); return true;
    case Fault::page: exchange.reply(200, "<html>Quota exceeded</html>"); return true;
    default: return false;
  }
}

void send_body(Exchange& exchange, int status, test::Headers headers, std::string_view body,
               Fault fault, std::size_t cut_at) {
  const std::string_view start = body.substr(0, cut_at % body.size());
  if (fault == Fault::cut_chunks) {
    headers.add_if_absent("Transfer-Encoding", "chunked");
    exchange.head(status, headers).send(start.empty() ? "" : test::chunk(start)).hang_up();
  } else if (fault == Fault::without_length || fault == Fault::cut_without_length) {
    exchange.head(status, headers).send(fault == Fault::without_length ? body : start).hang_up();
  } else if (fault == Fault::cut || fault == Fault::stall) {
    headers.add_if_absent("Content-Length", std::to_string(body.size()));
    exchange.head(status, headers).send(start);
    if (fault == Fault::stall) std::this_thread::sleep_for(1500ms);
    exchange.hang_up();
  } else {
    exchange.reply(status, body, headers);
  }
}

}  // namespace

Zoo::Zoo(unsigned seed) : seed_(seed) {
  std::mt19937 random(seed);
  for (unsigned number = 0; number < file_count; ++number) {
    Specimen& file = files_.emplace_back();
    file.kind = kind_of(number);
    file.path = fmt::format("/{}/{}.bin", file.kind == Kind::changing ? "new" : "old", number);
    // On both sides of the size up to which the mirror keeps a file in memory.
    const std::size_t size = 6 * kib + random() % (number % 8 == 0 ? 120 * kib : 24 * kib);
    file.versions.fill(test::weights(size, static_cast<unsigned>(random())));
    file.versions[1][10] ^= 1;
    file.versions[1].back() ^= 1;
    file.digest = test::repr_digest(file.versions[0]);
    file.validators = random() % 4;
    origin_.on(file.path, [this, &file](Exchange& exchange) { answer(exchange, file); });
  }
  origin_.on("/expired", [](Exchange& exchange) { exchange.reply(403, "expired"); });
  origin_.stop_recording();
}

test::Json Zoo::url_map() const {
  test::Json map = {{"version", 1}};
  map["rules"].push_back(
      {{"match", "http://zoo.test/new/**"}, {"action", "mirror"}, {"ttl", "1s"}});
  map["rules"].push_back({{"match", "http://zoo.test/**"}, {"action", "mirror"}});
  for (const Specimen& file : files_) {
    if (file.kind != Kind::pinned) continue;
    map["mappings"][file.url()] = {{"sha256", test::sha256_hex(file.versions[0])}};
  }
  return map;
}

// It never looks at If-Range, so a range may well be of the other version.
void Zoo::answer(Exchange& exchange, const Specimen& file) {
  std::mt19937 random(seed_ + static_cast<unsigned>(answers_++));
  std::size_t from = std::min(test::range_start(exchange), file.versions[0].size() - 1);
  // A download that is being resumed has met one fault already, and the second tells more.
  const bool is_faulty = is_hostile_ && random() % (from > 0 ? 2 : 3) == 0;
  const Fault fault =
      is_faulty ? static_cast<Fault>(random() % static_cast<unsigned>(Fault::none)) : Fault::none;
  if (is_faulty) ++faults_;
  if (refuse(exchange, fault)) return;

  std::size_t version = file.kind == Kind::added && is_hostile_ ? 1 : 0;
  if (file.kind == Kind::changing) version = random() % 2;
  std::string content = file.versions.at(version);
  const bool has_hash = file.kind == Kind::announced || file.kind == Kind::pinned;
  if (fault == Fault::flipped_bit && has_hash) content[random() % content.size()] ^= 4;

  test::Headers headers;
  if (file.validators >= 2) headers.add_if_absent("ETag", fmt::format("\"{}\"", version));
  if (file.validators == 1) headers.add_if_absent("ETag", "W/\"same\"");
  if (file.kind == Kind::announced) headers.add_if_absent("Repr-Digest", file.digest);

  if (fault == Fault::range_ignored) from = 0;
  const bool is_part = from > 0 && fault != Fault::range_as_whole;
  std::size_t count = content.size() - from;
  if (is_part && fault == Fault::range_capped) count = std::min(count, 6 * kib);
  if (is_part) {
    headers.add_if_absent("Content-Range", test::content_range(from, from + count, content.size()));
  }
  if (is_part && fault == Fault::range_shifted) --from;
  // Never twice at one place: a body without framing that does so cannot be told from a file.
  send_body(exchange, is_part ? 206 : 200, headers, std::string_view(content).substr(from, count),
            fault, ++file.cuts * 7919);
}

}  // namespace mm::soak
