#include "server/store/rekeying.h"

#include <fmt/format.h>

#include <map>
#include <vector>

#include "common/text.h"

namespace mm::rekeying {
namespace {

using Rewrite = std::function<std::string(std::string_view)>;

struct Column {
  std::string table;
  std::string name;
};

std::vector<Column> columns_with_urls(Database& database) {
  std::vector<Column> columns;
  Rows rows = database.query(
      "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
      " WHERE t.type = 'table' AND c.name IN ('key', 'companion', 'source', 'detail')");
  while (rows.next()) columns.push_back({rows.text(0), rows.text(1)});
  return columns;
}

// An event's detail is a sentence, so each word is looked at.
std::string with_urls_rewritten(std::string_view text, const Rewrite& rewrite) {
  std::string rewritten;
  while (!text.empty()) {
    const auto [word, rest] = cut(text, ' ');
    rewritten += word.find("://") == npos ? std::string(word) : rewrite(word);
    if (word.size() < text.size()) rewritten += ' ';
    text = rest;
  }
  return rewritten;
}

// In one pass, since most of these columns have no index.
void rewrite_column(Database& database, const Column& column, const Rewrite& rewrite) {
  Rows rows = database.query(
      fmt::format("SELECT DISTINCT {1} FROM {0} WHERE instr({1}, '?')", column.table, column.name));
  while (rows.next()) {
    const std::string before = rows.text(0);
    const std::string after = with_urls_rewritten(before, rewrite);
    if (after != before) database.run("INSERT INTO rewritten VALUES (?, ?)", before, after);
  }
  database.run(fmt::format(
      "UPDATE OR REPLACE {0} SET {1} = (SELECT later FROM rewritten WHERE earlier = {1})"
      " WHERE {1} IN (SELECT earlier FROM rewritten)",
      column.table, column.name));
  database.run("DELETE FROM rewritten");
}

}  // namespace

bool is_due(Database& database) {
  return database.number("SELECT count(*) FROM pending_upgrades WHERE name = 'keys'") != 0;
}

void rewrite_urls(Database& database, const Rewrite& rewrite) {
  database.run_script("CREATE TABLE rewritten (earlier TEXT PRIMARY KEY, later TEXT NOT NULL)");
  for (const Column& column : columns_with_urls(database))
    rewrite_column(database, column, rewrite);
  database.run_script("DROP TABLE rewritten");
  database.run("DELETE FROM pending_upgrades WHERE name = 'keys'");
}

void rewrite_mappings(Database& database,
                      const std::function<std::string(const std::string&)>& rewrite) {
  std::map<std::string, std::string> texts;
  for (Rows rows = database.query("SELECT key, mapping FROM mappings WHERE instr(mapping, '?')");
       rows.next();) {
    texts.emplace(rows.text(0), rewrite(rows.text(1)));
  }
  for (const auto& [key, text] : texts)
    database.run("UPDATE mappings SET mapping = ? WHERE key = ?", text, key);
}

}  // namespace mm::rekeying
