#include "server/routes/replies/recorder.h"

#include <fmt/format.h>
#include <algorithm>

#include "config/optional_requests.h"
#include "config/recording.h"
#include "config/reply_files.h"
#include "server/policy/client_fields.h"
#include "server/policy/query_parameters.h"
#include "server/policy/secrets.h"
#include "server/policy/upstream_errors.h"

namespace mm {

Result<void> Recorder::add(RecordedReply reply) {
  MM_TRY(move_body_to(folder_, reply));
  const std::string name = reply.key.name();
  std::unique_lock lock(mutex_);
  Replies& replies = recording_.replies;
  const auto earlier = replies.find(name);
  if (earlier == replies.end() && replies.size() >= max_replies) {
    lock.unlock();
    add_gap(reply.key, fmt::format("a lock holds at most {} replies", max_replies),
            "split the job");
    return {};
  }
  if (const auto gap = recording_.gaps.find(name); gap != recording_.gaps.end()) {
    if (gap->second.is_final) return {};
    recording_.gaps.erase(gap);
  }
  if (earlier != replies.end() && earlier->second.status != 401 &&
      !are_same(earlier->second, reply))
    recording_.unsteady.insert(without_query(reply.key.url));
  replies.insert_or_assign(name, std::move(reply));
  return {};
}

void Recorder::note_served(const ReplyKey& key, std::string_view accept) {
  const std::string name = key.name();
  const std::scoped_lock lock(mutex_);
  recording_.replies.erase(name);
  const auto gap = recording_.gaps.find(name);
  if (gap != recording_.gaps.end() && !gap->second.is_final) recording_.gaps.erase(gap);
  if (!accept.empty()) accepts_[key.url.str()] = accept;
}

void Recorder::add_gap(const ReplyKey& key, std::string cause, std::string_view remedy, Gap gap) {
  if (is_optional_request(key.url)) return;
  const std::string name = key.name();
  const std::string shown = without_query(key.url);
  const std::scoped_lock lock(mutex_);
  if (gap == Gap::passing && (recording_.replies.contains(name) || recording_.gaps.contains(name)))
    return;
  recording_.replies.erase(name);
  recording_.gaps[name] = {
      .kind = Problem::Kind::not_locked,
      .url = shown,
      .cause = "it is not locked: " + std::move(cause),
      .remedy = fmt::format(
          R"({}, or leave it unchecked with this rule in the lock: {{"match": "{}", "action": "pass"}})",
          remedy, shown),
      .is_final = gap == Gap::final};
}

void Recorder::add_secret_url(const Url& url) {
  add_gap(
      {.url = Url::parse(without_query(url)).value()}, "its query may hold a secret",
      R"(if it holds none, pin a file with `modelmirror add URL --map FILE` or give an API a rule with "action": "record")");
}

void Recorder::note_object(const Url& url) {
  const std::scoped_lock lock(mutex_);
  objects_.insert(url.str());
}

bool Recorder::is_object(const Url& url) const {
  const std::scoped_lock lock(mutex_);
  return objects_.contains(url.str());
}

void Recorder::note_links(const SignedLinks& links) {
  const std::scoped_lock lock(mutex_);
  for (const auto& [stable, link] : links) links_.insert_or_assign(stable, link);
}

std::optional<Url> Recorder::signed_link_for(const Url& link) const {
  const std::scoped_lock lock(mutex_);
  const auto found = links_.find(link.str());
  return found == links_.end() ? std::nullopt : std::optional(found->second);
}

void Recorder::note_guest_cookies(const Headers& response) {
  const std::scoped_lock lock(mutex_);
  for (const Header& field : response) {
    if (iequals(field.name, "Set-Cookie"))
      guest_cookies_.emplace(trim(cut(field.value, ';').first));
  }
}

void Recorder::distrust_cookies(const Headers& request) {
  const std::scoped_lock lock(mutex_);
  for (const std::string_view cookie : split(request.get("Cookie"), ';')) {
    login_cookies_.emplace(cookie);
  }
}

Headers Recorder::possible_credentials(const Headers& request) const {
  Headers fields = credentials_in(request);
  fields.add(unknown_fields(request));
  const auto is_guests = [&](std::string_view cookie) {
    return guest_cookies_.contains(cookie) && !login_cookies_.contains(cookie);
  };
  const std::scoped_lock lock(mutex_);
  if (std::ranges::all_of(split(request.get("Cookie"), ';'), is_guests)) fields.remove("Cookie");
  return fields;
}

std::string Recorder::accept_of(const Url& url) const {
  const std::scoped_lock lock(mutex_);
  const auto found = accepts_.find(url.str());
  return found == accepts_.end() ? "" : found->second;
}

Recorder::Recording Recorder::recording() const {
  const std::scoped_lock lock(mutex_);
  return recording_;
}

}  // namespace mm
