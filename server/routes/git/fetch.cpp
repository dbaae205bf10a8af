#include "server/routes/git/fetch.h"

#include "server/mirror/serve/reply.h"
#include "server/protocols/adapters.h"
#include "server/routes/driver/document.h"
#include "server/routes/git/bare_repository.h"
#include "server/routes/git/refs.h"
#include "server/store/versions.h"

namespace mm::git {
namespace {

// How many of a repository's latest packs are considered, besides those in the map.
constexpr int most_stored_packs = 256;

using OpenPack = std::shared_ptr<const OpenEntry>;

// The cheapest way comes first: the stored response to the same request, then git on other packs,
// and last upstream.
class PackFetch {
 public:
  PackFetch(const RoutedRequest& routed, const UploadRequest& request, std::string_view body,
            int version)
      : routed_(routed), request_(request), body_(body), version_(version) {}

  Task<Result<void>> serve() {
    const bool is_one_response = request_.is_exact && own_.size() == 1;
    if (is_one_response) {
      const OpenPack stored = co_await stored_pack(own_.front());
      if (stored || routed_.map.find(own_.front().str()) != nullptr)
        co_return co_await send_response(own_.front(), stored);
    }
    const std::vector<Url> others = co_await likely_packs();
    if (!others.empty()) {
      Result<void> served = co_await run_git(others);
      if (served || context_.client.status() != 0 || served.error().upstream_status == 401 ||
          served.error().code == Errc::unauthorized)
        co_return served;
    }
    if (is_one_response) co_return co_await send_response(own_.front(), nullptr);
    // Upstream sends such a client only what it lacks.
    const Rule* rule = routed_.routing.rule;
    const bool may_pass = !services_.settings.offline && !services_.settings.is_recording &&
                          (!routed_.mode().strict || rule != nullptr);
    if (request_.has_objects && may_pass) co_return co_await pass();
    co_return co_await run_git(own_);
  }

 private:
  // A private pack cannot be revalidated, so the list of refs shows that its caller still has
  // access.
  Task<OpenPack> stored_pack(const Url& url) {
    const Result<Target> target = routed_.target_at(url);
    if (!target) co_return nullptr;
    const OpenPack stored = co_await routed_.stored_copy(*target);
    if (!stored || stored->entry.version.visibility == Visibility::everyone) co_return stored;
    const Url refs = refs_url(wanted_.repository).value_or(url);
    Target proof = target_of(refs, Routing(), services_.secrets);
    proof.ttl = services_.settings.credential_ttl;
    const Result<driver::StoredDocument> read =
        co_await driver::read_document(services_, plain_, proof, driver::no_body());
    co_return read || read.error().code == Errc::offline ? stored : nullptr;
  }

  // A bundle pins its packs, but upstream never sends the same bytes twice.
  [[nodiscard]] Result<Target> target_to_fetch(const Url& url) const {
    Result<Target> target = routed_.target_at(url);
    if (!target || services_.fleet != nullptr) return target;
    return target_of(url, Routing(), services_.secrets);
  }

  Task<Result<void>> send_response(const Url& url, OpenPack stored) {
    const Result<Target> target = target_to_fetch(url);
    if (!target) co_return target.error();
    Result<void> sent;
    if (stored) {
      services_.mirror.memory_cache().note_hit(*stored, wall_time());
      context_.outcome = Outcome::hit;
      RequestContext inner{plain_, context_.client};
      inner.outcome = Outcome::hit;
      sent = co_await send_stored(inner, *stored);
    } else {
      context_.needs_length = false;
      sent = co_await routed_.serve_as(plain_, *target);
    }
    if (!sent) co_return co_await routed_.with_challenge(sent.error(), target->key);
    note_use(routed_, target->key, stored ? stored->entry.version.sha256 : context_.sha256);
    co_return sent;
  }

  // One pack that has it all, or else every pack that may help where upstream is not to be relied
  // on.
  Task<std::vector<Url>> likely_packs() {
    const std::string prefix = stored_prefix(wanted_.repository) + "pack/";
    std::vector<Url> packs;
    for (const Mapping* mapping : routed_.map.with_prefix(prefix)) packs.push_back(mapping->url);
    const bool is_locked = !packs.empty();
    // What a recording locks must not depend on what happens to be stored.
    if (!is_locked && !services_.settings.is_recording) {
      const auto find = [&] {
        return services_.store.catalog().read(versions::stored_keys, prefix, most_stored_packs);
      };
      const Result<std::vector<std::string>> keys = co_await services_.disk.run(std::ref(find));
      for (const std::string& key : keys ? *keys : std::vector<std::string>())
        packs.push_back(Url::parse(key).value());
    }
    const auto name_of = [](const Url& url) { return PackName::parse(url).value_or(PackName()); };
    const auto whole =
        std::ranges::find_if(packs, [&](const Url& url) { return name_of(url).covers(wanted_); });
    if (whole != packs.end()) co_return std::vector{*whole};
    if (services_.settings.offline) co_return packs;
    std::erase_if(packs, [&](const Url& url) {
      return !is_locked || (!name_of(url).filter.empty() && name_of(url).filter != wanted_.filter);
    });
    co_return packs;
  }

  Task<Result<OpenPack>> fetch_pack(const Url& url) {
    const Result<Target> target = target_to_fetch(url);
    if (!target) co_return target.error();
    const Result<driver::StoredDocument> fetched =
        co_await driver::read_document(services_, plain_, *target, driver::no_body());
    if (!fetched) co_return co_await routed_.with_challenge(fetched.error(), target->key);
    context_.outcome = fetched->outcome;
    co_await services_.fills.settled(Instant::max());
    const OpenPack stored = co_await routed_.stored_copy(*target);
    co_return stored ? Result<OpenPack>(stored) : evicted_at_once();
  }

  Task<Result<void>> run_git(const std::vector<Url>& urls) {
    const Result<Refs> refs =
        co_await refs_for(routed_, request_, services_.settings.credential_ttl);
    if (!refs) co_return refs.error();
    Result<TemporaryFolder> folder = co_await services_.disk.run(TemporaryFolder::make);
    if (!folder) co_return folder.error();
    BareRepository repository(services_.disk, std::move(*folder));
    Result<void> state = co_await repository.create(format_of(*wanted_.wants.begin()), *refs);
    std::vector<Version> used;
    for (auto url = urls.begin(); state && url != urls.end(); ++url) {
      Result<OpenPack> pack = co_await stored_pack(*url);
      if (!*pack) pack = co_await fetch_pack(*url);
      if (!pack) co_return pack.error();
      services_.mirror.memory_cache().note_hit(**pack, wall_time());
      used.push_back((*pack)->entry.version);
      state = co_await repository.add_pack(**pack);
    }
    if (state) state = co_await repository.upload_pack(body_, version_, context_.client);
    if (!state) co_return state;
    for (const Version& version : used) note_use(routed_, version.key, version.sha256);
    co_return state;
  }

  // The client has not seen any redirect of the repository.
  Task<Result<void>> pass() {
    const std::optional<Grant> grant =
        services_.upstream_config.grants->find(stored_prefix(wanted_.repository), plain_.headers);
    const bool has_moved = grant && grant->url.origin() == routed_.url.origin();
    const Url url =
        has_moved ? grant->url : Url::parse(wanted_.repository + "/git-upload-pack").value();
    const Forwarding forwarding = routed_.forwarding();
    co_return co_await pass_through(context_, url, forwarding, services_.upstream_config);
  }

  const RoutedRequest& routed_;
  const UploadRequest& request_;
  const std::string_view body_;
  const int version_;
  const Services& services_ = routed_.services;
  RequestContext& context_ = routed_.context;
  const PackName& wanted_ = request_.pack;
  const std::vector<Url> own_ = wanted_.urls();
  const Request plain_ = plain_request(context_.request);
};

}  // namespace

Task<Result<void>> serve_fetch(const RoutedRequest& routed, const UploadRequest& request,
                               std::string_view body, int version) {
  PackFetch fetch(routed, request, body, version);
  co_return co_await fetch.serve();
}

}  // namespace mm::git
