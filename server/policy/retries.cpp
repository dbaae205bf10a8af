#include "server/policy/retries.h"

#include <algorithm>

namespace mm {
namespace {

constexpr int max_second_chances = 2;
// Another source may have other bytes, so the source that has delivered gets this many tries first.
constexpr int tries_before_switching = 3;

bool is_our_own(Errc code) {
  return code == Errc::no_space || code == Errc::disk || code == Errc::busy ||
         code == Errc::bucket || code == Errc::conflict || code == Errc::internal;
}

Duration back_off(int failures) {
  if (failures == 0) return 0ms;
  return std::min<Duration>(100ms * (1U << std::min(failures - 1, 6)), 4s);
}

}  // namespace

bool is_transient(Errc code) {
  return code == Errc::unreachable || code == Errc::timeout || code == Errc::broken_off ||
         code == Errc::upstream_failed || code == Errc::rate_limited;
}

Retries::Retries(std::size_t sources, Duration window, Instant now)
    : records_(sources, Record{.not_before = now}), window_(window), last_progress_(now) {}

std::optional<Retries::NextAttempt> Retries::next() const {
  std::optional<NextAttempt> turn;
  for (std::size_t source = 0; source < records_.size(); ++source) {
    const Record& record = records_[source];
    if (record.given_up) continue;
    if (source == productive_ && record.failures < tries_before_switching)
      return NextAttempt{source, record.not_before};
    if (!turn || record.not_before < turn->not_before)
      turn = NextAttempt{source, record.not_before};
  }
  return turn;
}

void Retries::note(std::size_t source, const AttemptFailure& failed_attempt, Instant now) {
  if (is_our_own(failed_attempt.error.code)) {
    records_ = {Record{.error = failed_attempt.error, .given_up = true}};
    return;
  }
  Record& record = records_[source];
  record.error = failed_attempt.error;
  record.is_cache_tier = failed_attempt.is_cache_tier;
  record.failures = failed_attempt.progress ? 0 : record.failures + 1;
  record.not_before =
      now + std::max(back_off(record.failures), failed_attempt.retry_after.value_or(0ms));
  if (failed_attempt.progress) {
    last_progress_ = *failed_attempt.progress;
    productive_ = source;
    if (is_transient(failed_attempt.error.code)) record.second_chances = 0;
  }

  if (failed_attempt.is_cache_tier && !failed_attempt.progress) {
    record.given_up =
        !failed_attempt.may_be_last_copy || !is_transient(failed_attempt.error.code) ||
        failed_attempt.error.code == Errc::timeout || ++record.second_chances > max_second_chances;
  } else if (is_transient(failed_attempt.error.code) && !failed_attempt.is_final) {
    record.given_up = record.not_before > now && record.not_before > last_progress_ + window_;
  } else {
    const bool may_be_transient =
        failed_attempt.may_be_transient || failed_attempt.error.code == Errc::dns;
    record.given_up = failed_attempt.is_final || !may_be_transient ||
                      ++record.second_chances > max_second_chances;
  }
}

void Retries::defer(std::size_t source, Instant until) {
  // After a local failure, a single record stands for all sources.
  if (source < records_.size())
    records_[source].not_before = std::max(records_[source].not_before, until);
}

Error Retries::verdict() const {
  const auto counting = std::ranges::find(records_, false, &Record::is_cache_tier);
  const Record& first = counting == records_.end() ? records_.front() : *counting;
  Error verdict = first.error;
  for (const Record& record : records_) {
    if (&record == &first || record.is_cache_tier) continue;
    const Error& error = record.error;
    verdict.cause += "; " + error.cause;
    if (error.code == verdict.code && error.upstream_status == verdict.upstream_status) continue;
    verdict.code = Errc::upstream_failed;
    verdict.remedy = "repair one of these sources, or add another";
    if (error.code == Errc::upstream_refused) verdict.upstream_status = error.upstream_status;
  }
  return verdict;
}

}  // namespace mm
