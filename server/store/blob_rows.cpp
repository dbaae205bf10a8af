#include "server/store/blob_rows.h"

namespace mm::blob_rows {
namespace {

std::string select(std::string_view rest) {
  return std::string(
             "SELECT sha256, size, verified_at, verified_at = 0 AND NOT EXISTS"
             " (SELECT 1 FROM versions WHERE sha256 = b.sha256) AS stranded FROM blobs b WHERE ")
      .append(rest);
}

}  // namespace

std::optional<Row> find(Database& database, const Sha256& sha256) {
  return database.query(select("sha256 = ?"), sha256).first<Row>();
}

std::vector<Row> stranded(Database& database) {
  return database.query(select("verified_at = 0 AND stranded")).all<Row>();
}

std::vector<Row> due(Database& database, const Row& last, Time cutoff) {
  return database
      .query(select("(verified_at, sha256) > (?, ?) AND verified_at <= ?"
                    " ORDER BY verified_at, sha256 LIMIT 100"),
             last.verified_at, last.sha256, cutoff)
      .all<Row>();
}

std::vector<Sha256> expected(Database& database, const std::string& prefix) {
  return database
      .query(
          "SELECT sha256 FROM blobs WHERE sha256 BETWEEN ?1 AND ?2"
          " UNION SELECT v.sha256 FROM versions v"
          " CROSS JOIN entries e ON e.key = v.key AND e.version_id = v.id"
          " WHERE v.sha256 BETWEEN ?1 AND ?2"
          " AND NOT EXISTS (SELECT 1 FROM shipments s WHERE s.version_id = v.id AND arrived)",
          prefix, prefix + "g")
      .all<Sha256>();
}

void put(Database& database, const Sha256& sha256, std::uint64_t size, Time verified_at) {
  // Two statements, because the totals follow only insertions and deletions.
  database.run("DELETE FROM blobs WHERE sha256 = ? AND size != ?", sha256, size);
  database.run(
      "INSERT INTO blobs VALUES (?1, ?2, ?3) ON CONFLICT (sha256) DO UPDATE SET verified_at = ?3",
      sha256, size, verified_at);
}

void mark(Database& database, const Sha256& sha256, Time verified_at) {
  database.run("UPDATE blobs SET verified_at = ? WHERE sha256 = ?", verified_at, sha256);
}

void erase(Database& database, const Sha256& sha256) {
  database.run("DELETE FROM blobs WHERE sha256 = ?", sha256);
}

std::optional<BlockChecksums> checksums(Database& database, const Row& row) {
  Rows rows = database.query("SELECT checksums FROM blob_checksums WHERE sha256 = ?", row.sha256);
  return rows.next() ? decode_checksums(rows.text(0), row.size) : std::nullopt;
}

void put_checksums(Database& database, const Sha256& sha256, const BlockChecksums& checksums) {
  database.run(
      "INSERT INTO blob_checksums VALUES (?1, ?2)"
      " ON CONFLICT (sha256) DO UPDATE SET checksums = ?2 WHERE checksums != ?2",
      sha256, encode_checksums(checksums));
}

bool is_private(Database& database, const Sha256& sha256) {
  return database.number("SELECT min(visibility) FROM versions WHERE sha256 = ?", sha256) != 0;
}

bool is_public(Database& database, const Sha256& sha256) {
  return database.number("SELECT 1 FROM versions WHERE sha256 = ? AND visibility = 0", sha256) != 0;
}

bool needs_no_credentials(Database& database, const Sha256& sha256) {
  return database.number("SELECT 1 FROM versions WHERE sha256 = ? AND visibility < 2", sha256) != 0;
}

std::vector<Sha256> all_private(Database& database) {
  return database
      .query(
          "SELECT DISTINCT sha256 FROM versions v INDEXED BY private_versions WHERE visibility > 0"
          " AND NOT EXISTS (SELECT 1 FROM versions WHERE sha256 = v.sha256 AND visibility = 0)")
      .all<Sha256>();
}

std::vector<Holder> holders(Database& database, const Sha256& sha256) {
  return database
      .query(
          "SELECT v.key, e.audience, v.kept FROM versions v"
          " LEFT JOIN entries e ON e.key = v.key AND e.version_id = v.id WHERE v.sha256 = ?",
          sha256)
      .all<Holder>();
}

}  // namespace mm::blob_rows
