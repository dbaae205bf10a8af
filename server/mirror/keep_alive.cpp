#include "server/mirror/keep_alive.h"

namespace mm {
namespace {

// Well below the shortest read timeouts in use, and hours from any limit on a head's size.
constexpr Duration interval = 2s;

Instant next_sign(Visit& visit) {
  if (!visit.next_sign_of_life) visit.next_sign_of_life = now() + interval;
  return *visit.next_sign_of_life;
}

}  // namespace

Task<bool> keep_alive(Visit& visit, std::optional<ExpectedHead> expected) {
  if (now() < next_sign(visit)) co_return true;
  visit.next_sign_of_life = now() + interval;
  co_return co_await visit.client.keep_waiting(expected);
}

Task<bool> wait_alive(Visit& visit, Wakeup& wakeup, Wakeup::Epoch seen, Instant deadline,
                      std::optional<ExpectedHead> expected) {
  co_await wakeup.wait(seen, std::min(deadline, next_sign(visit)));
  co_return co_await keep_alive(visit, expected);
}

Task<bool> sleep_alive(Visit& visit, Instant until, std::optional<ExpectedHead> expected) {
  Wakeup never;
  bool is_there = true;
  while (is_there && now() < until)
    is_there = co_await wait_alive(visit, never, never.epoch(), until, expected);
  co_return is_there;
}

}  // namespace mm
