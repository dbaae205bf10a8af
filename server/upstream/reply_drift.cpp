#include "server/upstream/reply_drift.h"

#include <fmt/ranges.h>

#include "common/text.h"
#include "server/protocols/git/names.h"
#include "server/protocols/git/refs.h"

namespace mm {
namespace {

std::string moved_refs(const git::Refs& before, const git::Refs& after) {
  constexpr std::size_t most_shown = 10;
  std::vector<std::string> changes;
  for (const auto& [name, ref] : before) {
    const auto now = after.find(name);
    if (now == after.end()) {
      changes.push_back(name + " is gone");
    } else if (now->second != ref) {
      changes.push_back(fmt::format("{} was {}, and is {}", name, ref.id, now->second.id));
    }
  }
  for (const auto& [name, ref] : after) {
    if (!before.contains(name)) changes.push_back(name + " is new");
  }
  if (const std::size_t count = changes.size(); count > most_shown) {
    changes.resize(most_shown);
    changes.push_back(fmt::format("and {} more", count - most_shown));
  }
  return fmt::format("{}", fmt::join(changes, "; "));
}

std::string change_between(const RecordedReply& before, const RecordedReply& after) {
  if (git::Name::parse(before.key.url)) {
    const Result<git::Refs> old_refs = git::refs_in_text(before.text.value_or(""));
    const Result<git::Refs> new_refs = git::refs_in_text(after.text.value_or(""));
    if (old_refs && new_refs) return moved_refs(*old_refs, *new_refs);
  }
  const std::string_view location = after.headers.get("Location");
  return location.empty() ? fmt::format("its reply had {} bytes, and now has {} other bytes",
                                        before.size, after.size)
                          : fmt::format("it now leads to {}", cut(location, '?').first);
}

}  // namespace

Task<Result<ReplyDrift>> compare_reply(const UpstreamConfig& upstream_config,
                                       const RecordedReply& reply) {
  const Result<Capture> current = co_await fetch_reply(upstream_config, reply.key);
  if (!current) co_return current.error();
  const RecordedReply& fresh = current->reply;
  // A refusal may have been recorded without its body.
  if (are_same(fresh, reply) || (reply.status >= 400 && fresh.status == reply.status))
    co_return ReplyDrift{false, "", reply.sha256};
  if (fresh.status != reply.status)
    co_return ReplyDrift{true,
                         fmt::format("its status was {}, and is {}", reply.status, fresh.status),
                         fresh.sha256};
  const Result<Capture> again = co_await fetch_reply(upstream_config, reply.key);
  if (again && !are_same(again->reply, fresh) && !git::Name::parse(reply.key.url))
    co_return ReplyDrift{false, "it differs on every request, so only its status is compared",
                         reply.sha256};
  co_return ReplyDrift{true, change_between(reply, fresh), fresh.sha256};
}

Task<Result<RecordedReply>> current_reply(const UpstreamConfig& upstream_config,
                                          const RecordedReply& earlier) {
  Result<Capture> current = co_await fetch_reply(upstream_config, earlier.key);
  if (!current) co_return current.error();
  if (holds_secret(current->reply))
    co_return Error{Errc::denied, "its reply now holds a secret",
                    "remove it with: modelmirror rm URL"};
  if (earlier.headers.lists("Cache-Control", "private"))
    current->reply.headers.set("Cache-Control", "private");
  co_return std::move(current->reply);
}

}  // namespace mm
