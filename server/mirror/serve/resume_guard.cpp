#include "server/mirror/serve/resume_guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

namespace mm {
namespace {

constexpr std::size_t kept_of_each_kind = 10'000;
constexpr std::size_t most_records = 2 * kept_of_each_kind + 2'000;
// Beyond this many concurrent responses to one client, equal ranges are recorded once.
constexpr std::size_t most_under_way = 64;

template <class Records>
auto records_between(Records& records, const DeliveryKey& first, const DeliveryKey& last) {
  return std::ranges::subrange(records.lower_bound(first), records.upper_bound(last));
}

template <class Records>
auto records_of_client(Records& records, const DeliveryKey& key) {
  return records_between(records, {key.resource, key.client, 0},
                         {key.resource, key.client, open_end});
}

bool is_for_range(const Selection& selection) {
  return selection.status == 206 || selection.status == 416;
}

}  // namespace

ResumeGuard::ResumeGuard(Disk& disk, const fs::path& folder) : log_(disk, folder) {
  learn_from_log();
}

void ResumeGuard::learn_from_log() {
  std::map<DeliveryKey, Delivery> logged;
  log_.read([&](const DeliveryKey& key, Delivery delivery) {
    logged.insert_or_assign(key, std::move(delivery));
  });
  const std::scoped_lock lock(mutex_);
  for (auto& [key, delivery] : logged) {
    if (records_.contains(key)) continue;
    Record& record = record_at(key, delivery.content);
    record.logged = delivery.possibly_held();
    record.delivery = std::move(delivery);
  }
}

ResumeGuard::Record& ResumeGuard::record_at(const DeliveryKey& key, const ContentId& content) {
  const auto [place, is_new] = records_.try_emplace(key, Record{{.content = content}});
  if (is_new && content.sha256 == 0) awaiting_verdict_.emplace(key.fetch, key);
  return place->second;
}

std::string ResumeGuard::line_of(const DeliveryKey& key) {
  const auto found = records_.find(key);
  if (found == records_.end()) return "";
  found->second.logged = found->second.delivery.possibly_held();
  return DeliveryLog::line_of(key, found->second.delivery);
}

void ResumeGuard::confirm(std::string_view fetch, const Sha256& sha256) {
  conclude(fingerprint(fetch),
           [&](ContentId& content) { content.sha256 = fingerprint(sha256.bytes()); });
}

void ResumeGuard::mark_bad(std::string_view fetch) {
  conclude(fingerprint(fetch), [](ContentId& content) { content.trusts_etag = false; });
}

void ResumeGuard::conclude(std::uint64_t fetch, const std::function<void(ContentId&)>& change) {
  const std::scoped_lock lock(mutex_);
  std::string lines;
  for (auto [item, end] = awaiting_verdict_.equal_range(fetch); item != end; ++item) {
    change(records_.at(item->second).delivery.content);
    lines += line_of(item->second);
  }
  awaiting_verdict_.erase(fetch);
  log_.append(std::move(lines));
}

Extents ResumeGuard::sent_of(std::string_view fetch) {
  const std::scoped_lock lock(mutex_);
  Extents sent;
  for (auto [item, end] = awaiting_verdict_.equal_range(fingerprint(fetch)); item != end; ++item)
    sent.add(records_.at(item->second).delivery.possibly_held());
  return sent;
}

// Finished downloads are far commoner, so they have a limit of their own.
void ResumeGuard::forget_oldest() {
  std::array<std::vector<std::pair<Time, DeliveryKey>>, 2> kinds;
  for (const auto& [key, record] : records_)
    kinds.at(record.delivery.is_unfinished() ? 1 : 0).emplace_back(record.delivery.time, key);
  for (auto& ranked : kinds) {
    if (ranked.size() <= kept_of_each_kind) continue;
    const auto kept = ranked.end() - kept_of_each_kind;
    std::ranges::nth_element(ranked, kept);
    for (const auto& [time, key] : std::ranges::subrange(ranked.begin(), kept)) records_.erase(key);
  }
  std::erase_if(awaiting_verdict_,
                [this](const auto& item) { return !records_.contains(item.second); });
}

void ResumeGuard::flush() {
  // The new file must have the lines of other processes too.
  const bool is_long = log_.is_long();
  if (is_long) learn_from_log();
  const std::scoped_lock lock(mutex_);
  if (records_.size() > most_records) forget_oldest();
  const bool has_rotated = is_long && log_.rotate();
  if (has_rotated || log_.follow_rotation()) {
    for (const auto& [key, record] : records_) unlogged_.insert(key);
  }
  std::string lines;
  for (const DeliveryKey& key : std::exchange(unlogged_, {})) lines += line_of(key);
  if (log_.append(std::move(lines)) && has_rotated) log_.remove_former();
}

GuardedResponse::GuardedResponse(ResumeGuard& guard, RequestContext& context,
                                 std::string_view resource, std::string_view job)
    : guard_(guard), context_(context), resource_(resource), job_(job) {
  context.guarded = this;
}

GuardedResponse::~GuardedResponse() {
  context_.guarded = nullptr;
  if (!planned_) return;
  const Responder& client = context_.client;
  const ByteRange sent{planned_->begin, planned_->begin + client.body_bytes()};
  const bool is_range = client.status() == 206;
  const DeliveryKey key = key_of(content_);

  const std::scoped_lock lock(guard_.mutex_);
  Delivery& delivery = guard_.record_at(key, content_).delivery;
  const bool has_ended_file = client.finished() && !is_range;
  // A write that fails has still sent some of its bytes, though not the last of the response.
  const ByteRange reached =
      client.finished()
          ? sent
          : planned_->first(sent.size() + Responder::max_write_size)
                .within({0, std::min(planned_->end, context_.file_size.value_or(open_end)) - 1});
  delivery.note_end(*planned_, reached, is_range,
                    has_ended_file ? sent.size() : context_.file_size);
  delivery.time = wall_time();
  guard_.unlogged_.insert(key);
}

// A client is told apart by its peer name, job and User-Agent, which is the best that can be done.
DeliveryKey GuardedResponse::key_of(const ContentId& content) const {
  const Request& request = context_.request;
  const std::string client =
      fmt::format("{}\n{}\n{}", request.peer.name, job_, request.headers.get("User-Agent"));
  return {fingerprint(resource_), fingerprint(client), content.fetch};
}

RangeRequest GuardedResponse::request_for(const ContentId& content, const Selection& selection,
                                          std::uint64_t size) const {
  const Headers& headers = context_.request.headers;
  const std::uint64_t first = RangeSpec::parse(range_in(headers))->first.value_or(0);
  const std::string_view named = headers.get(headers.has("If-Match") ? "If-Match" : "If-Range");
  return {.content = content,
          .size = size,
          .range = selection.status == 206 ? selection.range : ByteRange{first, first},
          .form = range_form(headers, size),
          .names_etag = fingerprint(named) == content.etag,
          .time = wall_time()};
}

bool GuardedResponse::mixes_versions(const ContentId& content, const Selection& selection,
                                     std::uint64_t size) {
  const std::scoped_lock lock(guard_.mutex_);
  return would_mix(content, selection, size);
}

bool GuardedResponse::would_mix(const ContentId& content, const Selection& selection,
                                std::uint64_t size) const {
  if (!is_for_range(selection) || context_.request.is_head()) return false;
  const RangeRequest request = request_for(content, selection, size);
  const DeliveryKey key = key_of(content);
  std::vector<Delivery> own;
  std::vector<Delivery> others = history_;
  // If this version is new, clients have been getting the older versions until now.
  if (std::ranges::none_of(others,
                           [&](const Delivery& old) { return old.content.is_same_as(content); })) {
    for (Delivery& old : others) old.time = request.time;
  }

  for (const auto& item : records_of_client(guard_.records_, key))
    own.push_back(item.second.delivery);
  if (request.is_resume()) {
    for (const auto& item : records_between(guard_.records_, {key.resource, 0, 0},
                                            {key.resource, open_end, open_end})) {
      if (!item.second.delivery.content.is_same_as(content)) others.push_back(item.second.delivery);
    }
  }
  return mm::mixes_versions(request, own, others);
}

void GuardedResponse::note_refusal(const RangeRequest& request) {
  const DeliveryKey own = key_of(request.content);
  for (auto& [key, record] : records_of_client(guard_.records_, own)) {
    Delivery& delivery = record.delivery;
    if (delivery.refused_at || delivery.content.is_same_as(request.content)) continue;
    delivery.refused_at = request.range.begin;
    guard_.unlogged_.insert(key);
  }
}

Result<void> GuardedResponse::begin(const ContentId& content, const Selection& selection,
                                    std::optional<std::uint64_t> size) {
  const DeliveryKey key = key_of(content);
  // One lock for the check and the record, or parallel ranges could each miss the other.
  const std::scoped_lock lock(guard_.mutex_);
  if (size && would_mix(content, selection, *size)) {
    const RangeRequest request = request_for(content, selection, *size);
    if (request.is_resume()) note_refusal(request);
    return Error{Errc::mixed_versions,
                 "this client may hold part of another version of the file, or bytes that have "
                 "failed their check",
                 "delete the partial file, and download it from its start"};
  }
  if (selection.range.empty() || context_.request.is_head()) return {};
  content_ = content;
  planned_ = selection.range;
  ResumeGuard::Record& record = guard_.record_at(key, content);
  std::vector<ByteRange>& under_way = record.delivery.under_way;
  if (under_way.size() < most_under_way || std::ranges::count(under_way, *planned_) == 0)
    under_way.push_back(*planned_);
  record.delivery.time = wall_time();
  std::string lines = record.logged.covers(*planned_) ? "" : guard_.line_of(key);
  for (auto& [other_key, other] : records_of_client(guard_.records_, key)) {
    if (!other.delivery.content.is_same_as(content) && other.delivery.supersede())
      lines += guard_.line_of(other_key);
  }
  guard_.log_.append(std::move(lines));
  return {};
}

void GuardedResponse::confirm(const Sha256& sha256) {
  if (content_.sha256 != 0) return;
  guard_.conclude(content_.fetch,
                  [&](ContentId& content) { content.sha256 = fingerprint(sha256.bytes()); });
}

}  // namespace mm
