#include "server/policy/retries.h"

#include <gtest/gtest.h>

#include "server/policy/upstream_errors.h"

namespace mm {
namespace {

const Instant start = Instant() + 1h;
const AttemptFailure broke_off{{Errc::broken_off, "cut"}};

AttemptFailure refused_with(int status) { return {{Errc::upstream_refused, "no", "", status}}; }

TEST(Retries, BackOffAndEndWithTheWindow) {
  Retries retries(1, 30s, start);
  Instant last = start;
  int turns = 0;
  for (; const std::optional<Retries::NextAttempt> turn = retries.next(); ++turns) {
    last = turn->not_before;
    retries.note(0, broke_off, last);
  }

  EXPECT_GT(last, start + 25s);
  EXPECT_LE(last, start + 30s);
  EXPECT_LT(turns, 20);
}

TEST(Retries, GoOnAtOnceWhileThereIsProgress) {
  Retries retries(1, 30s, start);
  for (Instant time = start; time < start + 1h; time += 1min) {
    retries.note(0, {.error = broke_off.error, .progress = time}, time);
    ASSERT_EQ(retries.next().value().not_before, time);
  }
}

TEST(Retries, TryAnotherSourceWhileOneHasAskedForAPause) {
  Retries retries(2, 30s, start);
  retries.note(0, {.error = {Errc::rate_limited}, .retry_after = 10s}, start);
  EXPECT_EQ(retries.next().value().source, 1U);

  retries.note(1, refused_with(404), start);
  EXPECT_EQ(retries.next().value().not_before, start + 10s);
}

TEST(Retries, KeepAStatusOnlyIfEverySourceAgrees) {
  for (const int second : {404, 403}) {
    Retries retries(2, 30s, start);
    retries.note(0, refused_with(404), start);
    retries.note(1, refused_with(second), start);

    EXPECT_FALSE(retries.next());
    EXPECT_EQ(retries.verdict().code == Errc::upstream_refused, second == 404);
  }
}

Error refusal(int status, Headers fields) {
  return {.upstream_status = status, .headers = std::move(fields)};
}

TEST(RetryAfter, CountsAQuotaOnlyWhenItIsSpent) {
  const Headers spent = {{"RateLimit", R"("pages";r=9;t=5, "api";r=0;t=120)"}};
  EXPECT_EQ(retry_after(refusal(429, spent), wall_time()), 120s);
  EXPECT_EQ(retry_after(refusal(503, spent), wall_time()), std::nullopt);
  EXPECT_EQ(retry_after(refusal(429, {{"RateLimit", R"("api";r=480;t=213)"}}), wall_time()),
            std::nullopt);
  EXPECT_EQ(retry_after(refusal(404, {{"Retry-After", "59"}}), wall_time()), std::nullopt);
}

TEST(RetryAfter, ReadsSecondsDatesAndResetTimes) {
  const Time noon = parse_http_date("Tue, 01 Sep 2026 12:00:00 GMT").value();
  const std::string soon = std::to_string(noon.time_since_epoch() / 1s + 7);

  EXPECT_EQ(retry_after(refusal(429, {{"Retry-After", "7"}}), noon), 7s);
  EXPECT_EQ(retry_after(refusal(429, {{"Retry-After", "Tue, 01 Sep 2026 12:00:07 GMT"}}), noon),
            7s);
  EXPECT_EQ(retry_after(refusal(429, {{"Retry-After", "Tue, 01 Sep 2026 11:00:00 GMT"}}), noon),
            0s);
  EXPECT_EQ(retry_after(refusal(429, {{"X-RateLimit-Reset", soon}}), noon), 7s);
  EXPECT_EQ(retry_after(refusal(429, {{"Retry-After", "-7"}}), noon), std::nullopt);
}

TEST(RetryAfter, IsNeverTooLongForTheClock) {
  for (const Header& field : {Header{"Retry-After", "9223372036854775807"},
                              Header{"Retry-After", "Fri, 31 Dec 9999 23:59:59 GMT"},
                              Header{"X-RateLimit-Reset", "1798000000000"}}) {
    EXPECT_LE(retry_after(refusal(429, {field}), wall_time()).value(), 366 * 24h) << field.value;
  }
}

}  // namespace
}  // namespace mm
