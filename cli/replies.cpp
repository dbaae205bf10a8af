#include "cli/replies.h"

#include <fmt/format.h>

#include "cli/map_file.h"
#include "common/event_loop.h"
#include "config/map_text.h"
#include "config/reply_files.h"
#include "server/store/drift.h"
#include "server/upstream/reply_fetch.h"

namespace mm::cli {
namespace {

Json reply_finding(const RecordedReply& reply, std::string_view state, const std::string& detail) {
  return {{"url", reply.key.url.str()},
          {"reply", reply.key.name()},
          {"state", state},
          {"detail", detail}};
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
  const Result<Capture> current = run_here(fetch_reply(editor.upstream(), reply.key));
  if (!current) return reply_finding(reply, drift::unreachable, current.error().cause);
  const RecordedReply& fresh = current->reply;
  // A refusal may have been recorded without its body.
  if (are_same(fresh, reply) || (reply.status >= 400 && fresh.status == reply.status))
    return reply_finding(reply, drift::unchanged, "");
  if (fresh.status != reply.status) {
    return reply_finding(reply, "changed",
                         fmt::format("its status was {}, and is {}", reply.status, fresh.status));
  }
  const Result<Capture> again = run_here(fetch_reply(editor.upstream(), reply.key));
  if (again && !are_same(again->reply, fresh))
    return reply_finding(reply, drift::unchanged,
                         "it differs on every request, so only its status is compared");
  const std::string_view location = fresh.headers.get("Location");
  return reply_finding(
      reply, "changed",
      location.empty() ? fmt::format("its reply had {} bytes, and has {}", reply.size, fresh.size)
                       : fmt::format("it now leads to {}", cut(location, '?').first));
}

Result<Replies> accept_replies(const MapEditor& editor, const Replies& replies) {
  Replies accepted;
  Replies changed;
  for (const auto& [name, reply] : replies) {
    Result<Capture> current = run_here(fetch_reply(editor.upstream(), reply.key));
    if (!current) return current.error();
    if (holds_secret(current->reply))
      return Error{Errc::denied, "its reply now holds a secret",
                   "remove it with: modelmirror rm URL --map FILE"};
    if (!are_same(reply, current->reply)) changed.emplace(name, reply);
    accepted.emplace(name, std::move(current->reply));
  }
  const Edit replace = [&](std::string_view text) -> Result<std::string> {
    for (auto& [name, reply] : accepted)
      MM_TRY(move_body_to(reply_folder_of(editor.file()), reply));
    const Result<std::string> rest = without_links(text, editor.map(), changed);
    return rest ? with_replies(*rest, accepted) : rest;
  };
  MM_TRY(edit_file(editor.file(), replace));
  MM_TRY(tidy_reply_folder(editor.file()));
  return accepted;
}

Result<std::string> without_links(std::string_view text, const UrlMap& map,
                                  const Replies& replies) {
  std::vector<Url> links;
  for (const auto& [url, mapping] : map.mappings.items()) {
    if (is_stable_link(mapping->url) && reply_with_link(replies, mapping->url) != nullptr)
      links.push_back(mapping->url);
  }
  return links.empty() ? std::string(text) : without_mappings(text, links);
}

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
