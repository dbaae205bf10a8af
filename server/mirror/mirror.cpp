#include "server/mirror/mirror.h"

#include "server/mirror/errand.h"
#include "server/mirror/reply.h"
#include "server/policy/credentials.h"
#include "server/store/versions.h"

namespace mm {

Task<Result<void>> Mirror::serve(Visit& visit, const Target& target) {
  visit.handouts = &fills_.handouts();
  const Time time = wall_time();
  const std::shared_ptr<const Ready> ready = shelf_.find_for_hit(target.key);
  if (ready && is_usable(target, ready->entry.version, ready->learned) &&
      is_fresh(ready->entry, target.ttl, time)) {
    visit.outcome = Outcome::hit;
    shelf_.note_hit(*ready, time);
    co_return co_await send_stored(visit, *ready);
  }
  // On the heap, to keep the frame of a hit small.
  const auto errand =
      std::make_unique<Errand>(settings_, secrets_, uplink_, stock_, shelf_, fills_, visit, target);
  co_return co_await errand->run();
}

Task<Result<bool>> Mirror::serve_public_blob(Visit& visit, const Sha256& sha256) {
  visit.handouts = &fills_.handouts();
  Result<std::shared_ptr<const Ready>> ready = shelf_.find_for_hit(blob_key(sha256));
  if (!*ready) ready = co_await disk_.run(&Shelf::load_blob, shelf_, sha256);
  if (!ready) co_return ready.error();
  if (!*ready) co_return false;

  visit.outcome = Outcome::hit;
  shelf_.note_hit(**ready, wall_time());
  const Result<void> sent = co_await send_stored(visit, **ready);
  if (!sent) co_return sent.error();
  co_return true;
}

Task<std::optional<Mirror::Grant>> Mirror::grant_of(const Visit& visit, const Sha256& sha256) {
  const Request& request = visit.request;
  const std::vector<Headers> offers =
      credentials_for(request.headers, request.peer.remote.address, nullptr, settings_.upstream);
  for (const Headers& credentials : offers) {
    const std::string audience = secrets_.audience_of(credentials);
    const auto find = [&] { return store_.catalog().read(versions::granted, sha256, audience); };
    const Result<std::optional<std::string>> found = co_await disk_.run(std::ref(find));
    const std::string key = found ? found->value_or("") : "";
    // A key with a concealed secret leads nowhere.
    const Result<Url> url = Url::parse(key);
    if (url && !has_secret_query(key)) co_return Grant{*url, audience};
  }
  co_return std::nullopt;
}

}  // namespace mm
