#include "server/fleet/ledger.h"

#include "common/json.h"

namespace mm {
namespace {

using layout::Json;

// A new node reads the snapshot and fewer than this many entries.
constexpr std::uint64_t snapshot_interval = 32;
constexpr Duration identity_interval = 1min;

std::string text_of(const membership::LedgerCopy& copy) {
  Json values = Json::object();
  for (const auto& [name, value] : copy.values)
    values[name] = value.empty() ? Json() : Json::parse(value);
  return layout::text_of({{"position", copy.position}, {"values", std::move(values)}});
}

Result<std::optional<membership::LedgerCopy>> read_copy(Bucket& bucket, const std::string& name) {
  Result<std::optional<layout::Document>> document = layout::read(bucket, name);
  if (!document) return document.error();
  if (!*document) return std::nullopt;
  Json& json = (*document)->json;
  if (!json["position"].is_number_unsigned() || !json["values"].is_object())
    return (*document)->damaged();
  membership::LedgerCopy copy{.position = json["position"].get<std::uint64_t>()};
  for (const auto& [key, value] : json["values"].items())
    copy.values[key] = value.is_null() ? "" : dump_json(value);
  return std::optional(std::move(copy));
}

Ledger::Values changes_between(const Ledger::Values& before, Ledger::Values after) {
  for (const auto& [name, value] : before) {
    if (after[name] == value) after.erase(name);
  }
  return after;
}

void fold(membership::LedgerCopy& copy, const membership::LedgerCopy& changes) {
  copy.position = changes.position;
  for (const auto& [name, value] : changes.values) {
    copy.values[name] = value;
    if (value.empty()) copy.values.erase(name);
  }
}

// A node that mistook a lost entry for the end of the log would fork the history there.
Result<void> check_no_gap(Bucket& bucket, std::uint64_t missing) {
  Result<std::optional<Object>> entry = bucket.head(layout::ledger_entry(missing + 1));
  if (entry && !*entry) return {};
  // Both entries may have been written just now.
  if (entry) entry = bucket.head(layout::ledger_entry(missing));
  if (!entry) return entry.error();
  if (*entry) return {};
  return Error{Errc::bucket, bucket.name() + "/" + layout::ledger_entry(missing) + " is missing",
               "put it back, and keep lifecycle rules from removing objects there", 200};
}

}  // namespace

Result<void> Ledger::resume(membership::LedgerCopy copy, std::string fleet) {
  const std::scoped_lock turn(turn_);
  fleet_ = std::move(fleet);
  identity_due_ = now() + identity_interval;
  {
    const std::scoped_lock lock(mutex_);
    copy_ = std::move(copy);
  }
  Result<std::optional<membership::LedgerCopy>> read = read_copy(bucket_, layout::ledger_snapshot);
  if (!read) return read.error();
  membership::LedgerCopy end = *read && (*read)->position > copy_.position ? **read : copy_;
  while (true) {
    read = read_copy(bucket_, layout::ledger_entry(end.position + 1));
    if (!read) return read.error();
    if (!*read) break;
    fold(end, {end.position + 1, (*read)->values});
  }
  if (!bucket_.is_read_only()) MM_TRY(check_no_gap(bucket_, end.position + 1));
  if (end.position == copy_.position && !copy_.is_unread) return {};
  // Apply only the net change, so that values added and removed meanwhile do not affect the folder.
  return advance({end.position, changes_between(copy_.values, end.values)});
}

Result<void> Ledger::catch_up() {
  const std::scoped_lock turn(turn_);
  if (now() >= identity_due_) MM_TRY(check_identity());
  return read_to_end();
}

Result<void> Ledger::append(const std::function<Result<Values>()>& decide) {
  const std::scoped_lock turn(turn_);
  for (int race = 0; race < layout::max_races; ++race) {
    MM_TRY(read_to_end());
    Result<Values> values = decide();
    if (!values) return values.error();
    if (values->empty()) return {};

    MM_TRY(check_identity());
    const membership::LedgerCopy entry{copy_.position + 1, std::move(*values)};
    const Result<bool> is_written =
        bucket_.put_if(layout::ledger_entry(entry.position), text_of(entry));
    if (!is_written) return is_written.error();
    if (!*is_written) continue;
    MM_TRY(advance(entry));
    // A stale or missing snapshot only means more entries to read.
    if (entry.position % snapshot_interval == 0)
      std::ignore = bucket_.put(layout::ledger_snapshot, text_of(copy_));
    return {};
  }
  return layout::contended("the ledger");
}

// Without this check, an emptied bucket would look like an idle one.
Result<void> Ledger::check_identity() {
  if (fleet_.empty()) return {};
  identity_due_ = Instant();
  const Result<std::optional<layout::Document>> manifest = layout::read(bucket_, layout::manifest);
  if (!manifest) return manifest.error();
  if (!*manifest || (*manifest)->text("id") != fleet_) {
    return Error{Errc::bucket,
                 bucket_.name() + " has been emptied, or belongs to another fleet now",
                 "restart this node, and it will upload what it has", 200};
  }
  identity_due_ = now() + identity_interval;
  return {};
}

Result<void> Ledger::read_to_end() {
  while (true) {
    const std::uint64_t next = copy_.position + 1;
    const Result<std::optional<membership::LedgerCopy>> entry =
        read_copy(bucket_, layout::ledger_entry(next));
    if (!entry) return entry.error();
    if (!*entry) return {};
    MM_TRY(advance({next, (*entry)->values}));
  }
}

Result<void> Ledger::advance(const membership::LedgerCopy& changes) {
  MM_TRY(apply_(changes));
  const std::scoped_lock lock(mutex_);
  fold(copy_, changes);
  return {};
}

layout::Json Ledger::value(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = copy_.values.find(name);
  return found == copy_.values.end() ? Json() : Json::parse(found->second, nullptr, false);
}

Ledger::Values Ledger::values() const {
  const std::scoped_lock lock(mutex_);
  return copy_.values;
}

}  // namespace mm
