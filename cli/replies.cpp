#include "cli/replies.h"

#include <fmt/format.h>

#include "cli/map_file.h"
#include "cli/output.h"
#include "common/event_loop.h"
#include "config/map_text.h"
#include "config/reply_files.h"
#include "server/protocols/git/names.h"
#include "server/protocols/lfs/lfs.h"
#include "server/store/drift.h"
#include "server/upstream/reply_drift.h"
#include "server/upstream/reply_fetch.h"

namespace mm::cli {
namespace {

Json reply_finding(const RecordedReply& reply, std::string_view state, const std::string& detail) {
  const std::optional<git::Name> refs = git::Name::parse(reply.key.url);
  return {{"url", refs ? refs->repository : reply.key.url.str()},
          {"reply", reply.key.name()},
          {"state", state},
          {"detail", detail}};
}

// A body that cannot be read leads to nothing.
RecordedReply in_memory(RecordedReply reply) {
  const Result<std::string> body = body_of(reply);
  reply.text = body ? *body : "";
  return reply;
}

}  // namespace

Replies replies_for(const UrlMap& map, const std::vector<std::string>& urls) {
  if (urls.empty()) return map.replies;
  Replies found;
  for (const std::string& text : urls) {
    const Result<Url> url = Url::parse(text);
    if (!url) continue;
    for (const std::string_view method : {"GET", "POST"}) {
      for (const RecordedReply* reply : replies_to(map.replies, method, *url))
        found.emplace(reply->key.name(), *reply);
    }
    const std::string refs = "GET " + git::stored_prefix(git::repository_at(*url));
    for (auto at = map.replies.lower_bound(refs);
         at != map.replies.end() && at->first.starts_with(refs); ++at)
      found.insert(*at);
  }
  return found;
}

std::optional<std::vector<std::string>> urls_of_files(const UrlMap& map,
                                                      std::vector<std::string> urls) {
  const auto is_only_reply = [&](const std::string& text) {
    return !replies_for(map, {text}).empty() &&
           map.mappings.find(Url::parse(text).value().str()) == nullptr;
  };
  if (std::erase_if(urls, is_only_reply) != 0 && urls.empty()) return std::nullopt;
  return urls;
}

Json reply_drift(const MapEditor& editor, const RecordedReply& reply) {
  const RecordedReply whole = in_memory(reply);
  const Result<ReplyDrift> found = run_here(compare_reply(editor.upstream(), whole));
  if (!found) return reply_finding(reply, drift::unreachable, found.error().cause);
  return reply_finding(reply, found->has_changed ? drift::changed : drift::unchanged,
                       found->detail);
}

void note_dropped_objects(const std::vector<Url>& removed) {
  if (std::ranges::any_of(removed, [](const Url& url) { return lfs::object_at(url).has_value(); }))
    print_note("the LFS objects are no longer pinned; record the job again before making a bundle");
}

Result<Replies> accept_replies(const MapEditor& editor, const Replies& replies) {
  Replies accepted;
  Dependents dependents;
  const Mappings mappings = mappings_of(editor.map());
  for (const auto& [name, reply] : replies) {
    Result<RecordedReply> current = run_here(current_reply(editor.upstream(), reply));
    if (!current) return current.error();
    if (!are_same(reply, *current))
      dependents.add(dependents_of(in_memory(reply), &*current, mappings));
    accepted.emplace(name, std::move(*current));
  }
  const Edit replace = [&](std::string_view text) -> Result<std::string> {
    for (auto& [name, reply] : accepted)
      MM_TRY(move_body_to(reply_folder_of(editor.file()), reply));
    Result<std::string> changed = without_mappings(text, dependents.removed);
    if (changed) changed = with_mappings(*changed, dependents.added);
    return changed ? with_replies(*changed, accepted) : changed;
  };
  MM_TRY(edit_file(editor.file(), replace));
  MM_TRY(tidy_reply_folder(editor.file()));
  note_dropped_objects(dependents.removed);
  return accepted;
}

Result<std::string> without_dependents(std::string_view text, const UrlMap& map,
                                       const Replies& replies) {
  Dependents dependents;
  const Mappings mappings = mappings_of(map);
  for (const auto& [name, reply] : replies)
    dependents.add(dependents_of(in_memory(reply), nullptr, mappings));
  return without_mappings(text, dependents.removed);
}

Mappings mappings_of(const UrlMap& map) { return map.mappings.with_prefix(""); }

// As an edit, so that no other command is between writing a body and naming it.
Result<void> tidy_reply_folder(const fs::path& map_file) {
  return edit_file(map_file, [&](std::string_view text) -> Result<std::string> {
    const Result<UrlMap> map = parse_url_map(text);
    if (!map) return map.error();
    remove_unused_bodies(reply_folder_of(map_file), map->replies);
    return std::string(text);
  });
}

}  // namespace mm::cli
