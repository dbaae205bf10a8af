#include "server/formats/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/json.h"
#include "server/formats/element_type.h"
#include "server/formats/report_view.h"

namespace mm::formats {
namespace {

using Ports = std::vector<Port>;

template <class... Values>
void tell(Diff& diff, Topic topic, fmt::format_string<Values...> text, Values&&... values) {
  diff.changes.push_back({topic, fmt::format(text, std::forward<Values>(values)...)});
}

template <class Items>
auto by_name(const Items& items) {
  std::map<std::string_view, const typename Items::value_type*> found;
  for (const auto& item : items) found.try_emplace(item.name, &item);
  return found;
}

// FLOAT and f32 are one type, so a model can be compared with its conversion.
bool same_type(const std::string& a, const std::string& b) {
  return a == b || (element_type(a) != nullptr && element_type(a) == element_type(b));
}

// What a dimension accepts. A symbol accepts anything, as an unknown one does; a range does not.
Dimension demand_of(const Dimension& dimension) {
  const auto* size = std::get_if<std::int64_t>(&dimension);
  const auto* symbol = std::get_if<std::string>(&dimension);
  const bool binds = size ? *size >= 0 : symbol && symbol->find("..") != std::string::npos;
  return binds ? dimension : Dimension();
}

bool same_shape(const Port& a, const Port& b) {
  if (!a.shape || !b.shape) return a.shape == b.shape;
  return std::ranges::equal(*a.shape, *b.shape, {}, demand_of, demand_of);
}

void compare_port(Diff& diff, std::string_view kind, const Port& old, const Port& now) {
  if (!same_type(old.type, now.type)) {
    tell(diff, Topic::interface, "{} type changed: {}: {} -> {}", kind, now.name, old.type,
         now.type);
  }
  if (!same_shape(old, now)) {
    tell(diff, Topic::interface, "{} shape changed: {}: {} -> {}", kind, now.name, describe(old),
         describe(now));
  } else if (old.type == now.type && describe(old) != describe(now)) {
    tell(diff, Topic::other, "{} dimensions relabelled: {}: {} -> {}", kind, now.name,
         describe(old), describe(now));
  }
  for (const std::string& alias : old.aliases) {
    if (alias == old.name || alias == now.name || std::ranges::count(now.aliases, alias) > 0) {
      continue;
    }
    tell(diff, Topic::interface, "{} tensor name removed: {}: {}", kind, now.name, alias);
  }
}

void compare_ports(Diff& diff, std::string_view kind, const Ports& before, const Ports& after) {
  const auto old_ports = by_name(before);
  const auto new_ports = by_name(after);
  const auto is_rename = [&](std::size_t at) {
    return at < before.size() && at < after.size() && !new_ports.contains(before[at].name) &&
           !old_ports.contains(after[at].name) && same_type(before[at].type, after[at].type) &&
           same_shape(before[at], after[at]);
  };
  std::vector<const Port*> kept;
  for (std::size_t at = 0; at < before.size(); ++at) {
    const Port& old = before[at];
    if (old_ports.at(old.name) != &old) continue;  // One value may be given out twice.
    if (is_rename(at)) {
      tell(diff, Topic::interface, "{} renamed: {} -> {}", kind, old.name, after[at].name);
    } else if (const auto now = new_ports.find(old.name); now != new_ports.end()) {
      compare_port(diff, kind, old, *now->second);
      kept.push_back(now->second);
    } else {
      tell(diff, Topic::interface, "{} removed: {} {}", kind, old.name, describe(old));
    }
  }
  for (std::size_t at = 0; at < after.size(); ++at) {
    if (old_ports.contains(after[at].name) || is_rename(at)) continue;
    tell(diff, Topic::interface, "{} added: {} {}", kind, after[at].name, describe(after[at]));
  }
  // Many callers go by position.
  if (!std::ranges::is_sorted(kept)) {
    std::vector<std::string_view> names;
    for (const Port& port : after) names.emplace_back(port.name);
    tell(diff, Topic::interface, "{}s reordered: now {}", kind, fmt::join(names, ", "));
  }
}

// Tells what was added, removed or changed among the members of two objects.
void compare_members(Diff& diff, Topic topic, std::string_view kind, const Json& before,
                     const Json& after) {
  for (const auto& [key, old] : before.items()) {
    if (!after.contains(key)) {
      tell(diff, topic, "{} removed: {} {}", kind, key, dump_json(old));
    } else if (dump_json(after[key]) != dump_json(old)) {
      tell(diff, topic, "{} changed: {} {} -> {}", kind, key, dump_json(old),
           dump_json(after[key]));
    }
  }
  for (const auto& [key, now] : after.items()) {
    if (!before.contains(key)) tell(diff, topic, "{} added: {} {}", kind, key, dump_json(now));
  }
}

void compare_tensors(Diff& diff, const Report& before, const Report& after) {
  const auto old_tensors = by_name(before.tensors);
  const auto new_tensors = by_name(after.tensors);
  for (const Tensor& now : after.tensors) {
    if (old_tensors.contains(now.name)) continue;
    tell(diff, Topic::tensor, "tensor added: {} {}", now.name, describe(now));
  }
  for (const Tensor& old : before.tensors) {
    if (new_tensors.contains(old.name)) continue;
    tell(diff, Topic::tensor, "tensor removed: {} {}", old.name, describe(old));
  }
  for (const Tensor& old : before.tensors) {
    const auto found = new_tensors.find(old.name);
    if (found == new_tensors.end()) continue;
    const Tensor& now = *found->second;
    if (!same_type(old.type, now.type) || old.shape != now.shape) {
      tell(diff, Topic::tensor, "tensor changed: {}: {} -> {}", old.name, describe(old),
           describe(now));
    } else if (old.digest && now.digest && *old.digest != *now.digest) {
      tell(diff, Topic::tensor, "tensor changed: {}: other values", old.name);
    }
  }
}

void compare_facts(Diff& diff, const Json& before, const Json& after) {
  for (const auto& [key, old] : before.items()) {
    if (!after.contains(key) || key == "sha256") continue;
    if (old.is_object() && after[key].is_object()) {
      compare_members(diff, Topic::other, key, old, after[key]);
    } else if (dump_json(old) != dump_json(after[key])) {
      tell(diff, Topic::other, "{} changed: {} -> {}", key, dump_json(old), dump_json(after[key]));
    }
  }
}

void tell_problems(Diff& diff, std::string_view which, const Report& report) {
  for (const Problem& problem : report.problems) {
    if (problem.fault == Fault::broken) {
      tell(diff, Topic::interface, "the {} file is broken: {}", which, problem.text);
    } else {
      tell(diff, Topic::other, "note on the {} file: {}", which, problem.text);
    }
  }
}

Diff by_topic(const Diff& found) {
  Diff ordered;
  for (const Topic topic : {Topic::interface, Topic::opset, Topic::tensor, Topic::other}) {
    std::ranges::copy_if(found.changes, std::back_inserter(ordered.changes),
                         [&](const Change& change) { return change.topic == topic; });
  }
  return ordered;
}

}  // namespace

bool Diff::interface_differs() const {
  return std::ranges::count(changes, Topic::interface, &Change::topic) > 0;
}

std::vector<std::string> Diff::lines(std::size_t limit) const {
  std::vector<std::string> told;
  for (std::size_t at = 0; at < std::min(limit, changes.size()); ++at) {
    told.push_back(changes[at].text);
  }
  if (changes.size() > limit) told.push_back(fmt::format("and {} more", changes.size() - limit));
  return told;
}

Diff diff(const Report& before, const Report& after) {
  Diff found;
  // Half a list would show as removals that never were.
  const bool comparable = before.complete && after.complete;
  if (before.format != after.format) {
    tell(found, comparable ? Topic::other : Topic::interface, "format changed: {} -> {}",
         before.format, after.format);
  }
  if (comparable) {
    compare_ports(found, "input", before.inputs, after.inputs);
    compare_ports(found, "output", before.outputs, after.outputs);
    compare_ports(found, "column", before.columns, after.columns);
    compare_members(found, Topic::opset, "opset", before.opsets, after.opsets);
    compare_tensors(found, before, after);
    if (before.format == after.format) compare_facts(found, before.facts, after.facts);
  }
  if (before.size != after.size) {
    tell(found, Topic::other, "size changed: {} -> {} bytes", before.size, after.size);
  }
  const std::string old_hash = before.facts.value("sha256", "");
  const std::string new_hash = after.facts.value("sha256", "");
  if (found.changes.empty() && !old_hash.empty() && !new_hash.empty() && old_hash != new_hash) {
    tell(found, Topic::other, "the bytes differ, in parts that are not compared");
  }
  tell_problems(found, "old", before);
  tell_problems(found, "new", after);
  return by_topic(found);
}

Json to_json(const Diff& diff) {
  constexpr std::array topics = {"interface", "opsets", "tensors", "other"};
  Json json = {{"interface_differs", diff.interface_differs()}, {"changes", diff.lines()}};
  for (const char* topic : topics) json[topic] = Json::array();
  for (const Change& change : diff.changes) {
    json[topics.at(static_cast<std::size_t>(change.topic))].push_back(change.text);
  }
  return json;
}

}  // namespace mm::formats
