#include "server/store/search.h"

#include <fmt/format.h>

#include <limits>
#include <map>

#include "common/encoding.h"
#include "server/store/detached.h"

namespace mm::search {
namespace {

constexpr std::size_t max_words = 8;
constexpr std::size_t max_word_size = 4096;
// With fewer digits, words like "face" and "2022" would match hashes by chance.
constexpr std::size_t min_hash_digits = 6;

// Keys have all but ASCII escaped.
std::string as_in_a_key(std::string_view word) {
  std::string escaped;
  for (const char& byte : word) {
    escaped += (byte & 0x80) != 0 ? percent_encode({&byte, 1}) : std::string(1, byte);
  }
  return escaped;
}

std::string like_pattern(std::string_view word) {
  std::string pattern = "%";
  for (const char byte : as_in_a_key(word)) {
    if (byte == '%' || byte == '_' || byte == '\\') pattern += '\\';
    pattern += byte;
  }
  return pattern + "%";
}

std::optional<std::string> hash_prefix_in(std::string_view word) {
  std::string digits = lower(istarts_with(word, "sha256:") ? word.substr(7) : word);
  const bool is_hex = digits.find_first_not_of("0123456789abcdef") == std::string::npos;
  if (!is_hex || digits.size() < min_hash_digits) return std::nullopt;
  return digits;
}

// The id and the rank of each candidate. A cursor is "ID.RANK", or an id where that is the rank.
Rows candidates(Database& database, const Query& query, const PageRequest& page) {
  std::string conditions = page.key.empty() ? "?3 = ''" : "key = ?3";
  std::vector<std::string> values;
  for (const std::string& word : query.words) {
    conditions += R"( AND (key LIKE ? ESCAPE '\')";
    values.push_back(like_pattern(word));
    if (const std::optional<std::string> digits = hash_prefix_in(word)) {
      conditions += " OR sha256 LIKE ?";
      values.push_back(*digits + "%");
    }
    conditions += ")";
  }
  const auto [id, rank] = cut(page.after, '.');
  const auto bound = [](std::string_view digits) {
    return parse_number(digits).value_or(std::numeric_limits<std::int64_t>::max());
  };
  const std::string sql =
      query.rank == "id"
          ? fmt::format("SELECT id FROM versions WHERE id < ?2 AND {} ORDER BY id DESC", conditions)
          : fmt::format(
                "SELECT id, {0} FROM versions WHERE ({0}, id) < (?1, ?2) AND {1}"
                " ORDER BY {0} DESC, id DESC",
                query.rank, conditions);
  Rows rows = database.query(sql, bound(rank), bound(id), page.key);
  for (const std::string& value : values) rows.bind(value);
  return rows;
}

// A separate query, so that the joins run only for the rows of one page.
std::optional<Match> match_with_id(Database& database, std::int64_t id) {
  Rows row = database.query(
      "SELECT key, v.sha256, v.size, source, fetched_at, used_at, hits,"
      // Of the versions that jobs' own maps lead to, the one that was stored last is current.
      " EXISTS (SELECT 1 FROM entries e WHERE key = v.key AND version_id = v.id"
      " AND NOT EXISTS (SELECT 1 FROM entries WHERE key = e.key AND audience = e.audience"
      " AND (scope = '', version_id) > (e.scope = '', e.version_id))), visibility, kept"
      " FROM versions v CROSS JOIN blobs b ON b.sha256 = v.sha256 WHERE id = ? AND status = 200",
      id);
  if (!row.next() || row.text(0).starts_with(detached_prefix)) return std::nullopt;
  return Match{row.text(0),
               row.sha256(1),
               row.size(2),
               row.text(3),
               row.time(4),
               row.time(5),
               row.size(6),
               row.integer(7) != 0,
               static_cast<Visibility>(row.integer(8)) != Visibility::everyone,
               row.integer(9) != 0};
}

}  // namespace

Result<Query> parse_query(std::string_view words, std::string_view sort) {
  static const std::map<std::string_view, std::string_view> columns = {
      {"", "id"}, {"newest", "id"}, {"size", "size"}, {"hits", "hits"}, {"used", "used_at"}};
  const auto column = columns.find(sort);
  if (column == columns.end()) {
    return Error{Errc::invalid, "there is no such sort", "give newest, size, hits or used"};
  }
  Query query{.rank = column->second};
  // LIKE would take a NUL for the end of its pattern.
  for (const std::string_view word : split(words, ' ')) {
    query.words.push_back(without_controls(word.substr(0, max_word_size)));
  }
  if (query.words.size() <= max_words) return query;
  return Error{Errc::invalid, "the search has too many words",
               fmt::format("give at most {}", max_words)};
}

Page find(Database& database, Query query, const PageRequest& page) {
  // Bytes that a URL has had before keep their id when they come back.
  if (!page.key.empty() && query.rank == "id") query.rank = "fetched_at";
  Page found;
  std::string cursor;
  for (Rows rows = candidates(database, query, page); rows.next();) {
    std::optional<Match> match = match_with_id(database, rows.integer(0));
    if (!match) continue;
    if (found.matches.size() == page.limit) {
      found.next = cursor;
      break;
    }
    found.matches.push_back(std::move(*match));
    cursor = query.rank == "id" ? rows.text(0) : rows.text(0) + "." + rows.text(1);
  }
  return found;
}

}  // namespace mm::search
