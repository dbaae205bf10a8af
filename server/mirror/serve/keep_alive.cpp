#include "server/mirror/serve/keep_alive.h"

namespace mm {
namespace {

// Well below the shortest read timeouts in use, yet hours pass before a client's head size limit.
constexpr Duration interval = 2s;

Instant next_sign(RequestContext& context) {
  if (!context.next_sign_of_life) context.next_sign_of_life = now() + interval;
  return *context.next_sign_of_life;
}

}  // namespace

Task<bool> keep_alive(RequestContext& context, std::optional<ExpectedHead> expected) {
  if (now() < next_sign(context)) co_return true;
  context.next_sign_of_life = now() + interval;
  co_return co_await context.client.keep_waiting(expected);
}

Task<bool> wait_alive(RequestContext& context, AsyncEvent& event, AsyncEvent::Epoch seen,
                      Instant deadline, std::optional<ExpectedHead> expected) {
  co_await event.wait(seen, std::min(deadline, next_sign(context)));
  co_return co_await keep_alive(context, expected);
}

Task<bool> sleep_alive(RequestContext& context, Instant until,
                       std::optional<ExpectedHead> expected) {
  AsyncEvent never;
  bool is_there = true;
  while (is_there && now() < until)
    is_there = co_await wait_alive(context, never, never.epoch(), until, expected);
  co_return is_there;
}

}  // namespace mm
