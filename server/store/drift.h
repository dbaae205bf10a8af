#pragma once

#include "common/sqlite.h"
#include "server/store/records.h"

// How each mapping compared with its own URL when that was last checked.
namespace mm::drift {

constexpr std::string_view unchanged = "unchanged";
constexpr std::string_view changed = "changed";
constexpr std::string_view gone = "gone";
constexpr std::string_view unreachable = "unreachable";  // Whether it changed is unknown.

struct Finding {
  std::string key;
  std::string state;
  std::optional<Sha256> sha256;  // What jobs get.
  std::optional<Sha256> upstream_sha256;
  std::string detail;
  bool acknowledged = false;
  Time checked_at;
  std::int64_t id = 0;
  // Whether one of the mapping's other sources answers. Unset keeps what was last found.
  std::optional<bool> has_live_source;

  [[nodiscard]] bool is_dead() const { return state == gone || state == unreachable; }
};

// An acknowledgement lasts for as long as the link stays dead, unless `acknowledge` says otherwise.
// A new `changed` or `gone` finding is logged as an event.
Finding record(Database& database, Finding finding, std::optional<bool> acknowledge);
void set_has_live_source(Database& database, const std::string& key, bool has_live_source);
void forget(Database& database, const std::string& key);
// The cursor is an id.
std::vector<Finding> list(Database& database, const PageRequest& page);

}  // namespace mm::drift
