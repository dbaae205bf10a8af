#include "cli/drift_changes.h"

#include <deque>
#include <map>
#include <string>

#include "cli/batch.h"
#include "cli/change_details.h"
#include "cli/replies.h"
#include "common/event_loop.h"
#include "common/json.h"
#include "server/protocols/adapters.h"
#include "server/store/drift.h"
#include "server/upstream/reply_drift.h"

namespace mm::cli {
namespace {

// For a finding that has no new version to describe.
EntryChange as_found(const EntryName& name, const Json& finding) {
  EntryChange change{.kind = name.kind, .name = name.str(), .state = text_of(finding, "state")};
  if (finding.value("acknowledged", false)) change.state += " (acknowledged)";
  if (const std::string detail = text_of(finding, "detail"); !detail.empty())
    change.details.push_back(detail);
  return change;
}

// Like `accept`, this downloads the pinned files that have changed.
EntryChange moved_snapshot(const MapEditor& editor, const EntryGroup& before, const Json& finding) {
  const std::string commit = text_of(finding, "upstream_commit");
  const Mapping next = pinned_to(*before.mapping, {.commit = commit});
  std::map<std::string, std::string> changes;
  for (const Json& file : member_in(finding, "changed_files"))
    changes[text_of(file, "path")] = text_of(file, "change");
  std::deque<Mapping> pins;
  EntryGroup after{before.kind, before.name, &next};
  for (const auto& [path, old] : before.parts) {
    if (changes[path] == "removed") continue;
    Mapping& pin = pins.emplace_back(*old);
    after.parts[path] = &pin;
    pin.url = resource_of(old->url).value_or(Resource()).at(commit).url();
    if (changes[path].empty()) continue;
    const Result<Stored> stored = editor.fetch({{pin.url}});
    pin = stored ? pinned_to({pin.url}, *stored) : Mapping{pin.url};
  }
  return describe_change(editor, {&before, &after}, false);
}

EntryChange change_of(const MapEditor& editor, const EntryGroups& groups, const Mapping& mapping,
                      const Json& finding) {
  const auto group = groups.find(group_key_of(mapping));
  const bool has_changed = text_of(finding, "state") == drift::changed;
  if (has_changed && group != groups.end() && mapping.snapshot)
    return moved_snapshot(editor, group->second, finding);
  Mapping next = mapping;
  next.sha256 = Sha256::from_hex(text_of(finding, "upstream_sha256"));
  next.size.reset();
  if (!has_changed || group == groups.end() || !next.sha256 || mapping.reply)
    return as_found(entry_name_of(mapping), finding);
  // The mirror may have learned the hash that the map lacks.
  Mapping held = mapping;
  held.sha256 = Sha256::from_hex(text_of(finding, "sha256"));
  const EntryGroup before{group->second.kind, group->second.name, &held};
  const EntryGroup after{before.kind, before.name, &next};
  return describe_change(editor, {&before, &after}, false);
}

EntryChange change_of(const MapEditor& editor, const RecordedReply& reply, const Json& finding) {
  const EntryName name = entry_name_of(reply);
  if (text_of(finding, "state") != drift::changed) return as_found(name, finding);
  const Result<RecordedReply> current = run_here(current_reply(editor.upstream(), reply));
  if (!current) return as_found(name, finding);
  const EntryGroup before{name.kind, name.str(), nullptr, &reply};
  const EntryGroup after{name.kind, name.str(), nullptr, &*current};
  return describe_change(editor, {&before, &after}, false);
}

}  // namespace

std::vector<EntryChange> changes_of_findings(const MapEditor& editor,
                                             const std::vector<Item>& items, const Json& findings,
                                             unsigned threads) {
  Mappings mappings = mappings_of(editor.map());
  for (const Item& item : items) {
    if (!editor.has_file()) mappings.push_back(&item.mapping);
  }
  const EntryGroups groups = entry_groups_of(mappings, {});
  std::vector<std::size_t> places;
  for (std::size_t at = 0; at < findings.size(); ++at) {
    if (text_of(findings[at], "state") != drift::unchanged) places.push_back(at);
  }
  std::vector<EntryChange> changes(places.size());
  in_parallel(editor.admin(), places.size(), threads, [&](std::size_t number) {
    const std::size_t at = places[number];
    const Json& finding = findings[at];
    changes[number] =
        at < items.size()
            ? change_of(editor, groups, items[at].mapping, finding)
            : change_of(editor, editor.map().replies.at(text_of(finding, "reply")), finding);
  });
  return changes;
}

}  // namespace mm::cli
