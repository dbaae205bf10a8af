#include "server/routes/git/fetch.h"

#include "server/http/messages.h"
#include "server/http/status.h"
#include "server/mirror/serve/reply.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/git.h"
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
  PackFetch(const RoutedRequest& routed, const UploadRequest& request, const Refs& refs,
            std::string_view body, int version)
      : routed_(routed), request_(request), refs_(refs), body_(body), version_(version) {}

  Task<Result<void>> serve() {
    const bool is_one_response =
        request_.is_plain && request_.is_done && request_.haves.empty() && own_.size() == 1;
    if (is_one_response) {
      is_locked_ = routed_.map.find(own_.front().str()) != nullptr;
      if (may_have_lost_tags(own_)) co_return co_await send_with_all_tags();
      const OpenPack stored = co_await stored_pack(own_.front());
      if (stored || is_locked_) co_return co_await send_response(own_.front(), stored);
    }
    const std::vector<Url> known = co_await known_packs();
    Result<void> from_store = Error{Errc::not_found};
    if (const std::vector<Url> likely = likely_among(known); !likely.empty())
      from_store = co_await run_git(likely);
    if (is_final(from_store)) co_return from_store;
    Result<void> served = co_await ask_upstream(is_one_response);
    if (is_final(served)) co_return served;
    if (from_store.error().code == Errc::internal) co_return from_store;
    if (is_locked_ || known.empty() || services_.settings.offline) co_return served;
    // An earlier clone and the fetches after it may add up to this one.
    const Result<void> rescued = co_await run_git(known);
    co_return rescued ? rescued : served;
  }

 private:
  [[nodiscard]] bool is_final(const Result<void>& served) const {
    return served || has_lost_tag_ || context_.client.status() != 0 ||
           status_of(served.error()).status == 401;
  }

  // Upstream adds the tags that it has when it is asked, which need not be those of the lock. Git
  // would leave the others out without a word.
  [[nodiscard]] bool may_have_lost_tags(const std::vector<Url>& urls) const {
    const auto leaves_tags_open = [&](const Url& url) {
      const PackName pack = PackName::parse(url).value_or(PackName());
      return !pack.tags_hash.empty() && !pack.wants_all_tags(refs_);
    };
    return is_locked_ && wanted_.has_tags && std::ranges::any_of(urls, leaves_tags_open);
  }

  // A workspace gets only what it lacks, but a lock must serve a client that has nothing.
  Task<Result<void>> ask_upstream(bool is_one_response) {
    if (is_one_response) co_return co_await send_response(own_.front(), nullptr);
    const bool may_pass = !services_.settings.is_recording &&
                          (!routed_.mode().strict || routed_.routing.rule != nullptr);
    const bool is_update = may_pass && !request_.haves.empty() && wanted_.depth == 0;
    if (is_update && request_.is_plain && own_.size() == 1) co_return co_await send_update();
    if (is_update && !services_.settings.offline) co_return co_await pass();
    Result<void> served = co_await run_git(own_);
    if (is_final(served) || !may_pass || services_.settings.offline) co_return served;
    co_return co_await pass();
  }

  Task<Result<void>> send_update() {
    if (!request_.is_done) {
      const Response response = response_of(result_type, request_.acknowledgments());
      co_await send(context_.client, response);
      co_return Result<void>();
    }
    PackName update = wanted_;
    update.haves = request_.haves;
    const Url url = update.urls().front();
    const OpenPack stored = co_await stored_pack(url);
    co_return co_await send_response(url, stored);
  }

  // Null unless the client may have it.
  Task<OpenPack> stored_pack(const Url& url) {
    const Result<Target> target = routed_.target_at(url);
    if (!target) co_return nullptr;
    const OpenPack stored = co_await routed_.stored_copy(*target);
    if (!stored || stored->entry.version.visibility == Visibility::everyone) co_return stored;
    const Result<void> access = co_await check_access(routed_, wanted_.repository);
    co_return access ? stored : nullptr;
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

  // The repository's packs in the map, or else those in the store.
  Task<std::vector<Url>> known_packs() {
    const std::string prefix = stored_prefix(wanted_.repository) + "pack/";
    std::vector<Url> packs;
    for (const Mapping* mapping : routed_.map.with_prefix(prefix)) packs.push_back(mapping->url);
    is_locked_ = !packs.empty();
    // What a recording locks must not depend on what happens to be stored.
    if (is_locked_ || services_.settings.is_recording) co_return packs;
    const auto find = [&] {
      return services_.store.catalog().read(versions::stored_keys, prefix, most_stored_packs);
    };
    const Result<std::vector<std::string>> keys = co_await services_.disk.run(std::ref(find));
    if (!keys) co_return packs;
    for (const std::string& key : *keys) packs.push_back(Url::parse(key).value());
    co_return packs;
  }

  // One pack that has it all, or else all that may help where upstream is not to be relied on.
  [[nodiscard]] std::vector<Url> likely_among(std::vector<Url> packs) const {
    const auto name_of = [](const Url& url) { return PackName::parse(url).value_or(PackName()); };
    const auto whole = std::ranges::find_if(
        packs, [&](const Url& url) { return name_of(url).covers(wanted_, refs_); });
    if (whole != packs.end()) return {*whole};
    if (services_.settings.offline) return packs;
    std::erase_if(packs, [&](const Url& url) {
      return !name_of(url).filter.empty() && name_of(url).filter != wanted_.filter;
    });
    if (is_locked_) return packs;
    // A partial clone asks for single files, which the latest full clone probably has.
    const bool wants_files = !wanted_.filter.empty() && !wanted_.has_tags;
    const auto full =
        std::ranges::find_if(packs, [&](const Url& url) { return name_of(url).covers({}, refs_); });
    return wants_files && full != packs.end() ? std::vector{*full} : std::vector<Url>();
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

  Task<Result<void>> add_packs(const std::vector<Url>& urls) {
    for (const Url& url : urls) {
      Result<OpenPack> pack = co_await stored_pack(url);
      if (!*pack) pack = co_await fetch_pack(url);
      if (!pack) co_return pack.error();
      services_.mirror.memory_cache().note_hit(**pack, wall_time());
      unpacked_.push_back(*pack);
      const Result<void> added = co_await repository_->add_pack(**pack);
      if (!added) co_return added;
    }
    co_return Result<void>();
  }

  // A host keeps the object of a tag for a while after the tag has moved.
  Task<Result<void>> add_lost_tags() {
    const Result<Refs> lost = co_await repository_->lost_tags(refs_);
    if (!lost || lost->empty()) co_return lost ? Result<void>() : lost.error();
    PackName pack{.repository = wanted_.repository};
    for (const auto& [name, tag] : *lost) {
      pack.wants.insert(tag.id);
      pack.haves.insert(tag.peeled);
    }
    const std::vector<Url> urls = pack.urls();
    Result<void> added = co_await add_packs(urls);
    if (added) co_return added;
    has_lost_tag_ = true;
    Error error = added.error();
    error.cause = fmt::format("the lock's {} has moved, and cannot be fetched: {}",
                              printable(lost->begin()->first), error.cause);
    error.remedy = "take the repository's new refs with: modelmirror accept";
    co_return error;
  }

  // Makes a new repository of these packs.
  Task<Result<void>> unpack(const std::vector<Url>& urls) {
    context_.outcome = Outcome::hit;
    Result<TemporaryFolder> folder = co_await services_.disk.run(TemporaryFolder::make);
    if (!folder) co_return folder.error();
    repository_ = std::make_unique<BareRepository>(services_.disk, std::move(*folder));
    unpacked_.clear();
    Result<void> state = co_await repository_->create(format_of(*wanted_.wants.begin()));
    if (state) state = co_await add_packs(urls);
    if (state && may_have_lost_tags(urls)) state = co_await add_lost_tags();
    co_return state;
  }

  Task<Result<void>> answer_from_repository() {
    Result<void> state = co_await repository_->set_refs(refs_, wanted_.wants);
    if (state) state = co_await repository_->upload_pack(body_, version_, context_.client);
    if (!state) co_return state;
    for (const OpenPack& pack : unpacked_)
      note_use(routed_, pack->entry.version.key, pack->entry.version.sha256);
    co_return state;
  }

  Task<Result<void>> run_git(const std::vector<Url>& urls) {
    const Result<void> unpacked = co_await unpack(urls);
    if (!unpacked) co_return unpacked;
    co_return co_await answer_from_repository();
  }

  // The stored response does if it lacks no tag. Git could not even repeat some filtered ones.
  Task<Result<void>> send_with_all_tags() {
    const Result<void> unpacked = co_await unpack(own_);
    if (!unpacked) co_return unpacked;
    if (unpacked_.size() > 1) co_return co_await answer_from_repository();
    const Outcome outcome = context_.outcome;
    const Result<void> sent = co_await send_response(own_.front(), unpacked_.front());
    context_.outcome = outcome;
    co_return sent;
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
  const Refs& refs_;
  const std::string_view body_;
  const int version_;
  const Services& services_ = routed_.services;
  RequestContext& context_ = routed_.context;
  const PackName wanted_ = request_.pack_under(refs_);
  const std::vector<Url> own_ = wanted_.urls();
  const Request plain_ = plain_request(context_.request);
  std::unique_ptr<BareRepository> repository_;
  std::vector<OpenPack> unpacked_;  // Those in `repository_`.
  bool is_locked_ = false;
  bool has_lost_tag_ = false;
};

}  // namespace

Task<Result<void>> serve_fetch(const RoutedRequest& routed, const UploadRequest& request,
                               const Refs& refs, std::string_view body, int version) {
  PackFetch fetch(routed, request, refs, body, version);
  co_return co_await fetch.serve();
}

}  // namespace mm::git
