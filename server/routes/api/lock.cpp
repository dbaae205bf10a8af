// Making a pinned map of recorded traffic.

#include <fmt/format.h>

#include <limits>
#include <map>
#include <set>

#include "config/map_text.h"
#include "config/optional_requests.h"
#include "config/presets.h"
#include "config/recording.h"
#include "server/policy/credentials.h"
#include "server/policy/query_parameters.h"
#include "server/policy/replies.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/git.h"
#include "server/protocols/git/names.h"
#include "server/protocols/github/github.h"
#include "server/protocols/s3/s3.h"
#include "server/routes/api/jobs.h"
#include "server/routes/api/locked_snapshots.h"
#include "server/routes/api/pins.h"
#include "server/routes/api/stored_text.h"
#include "server/routes/driver/document.h"
#include "server/routes/replies/recorder.h"
#include "server/store/blob_rows.h"

namespace mm::api {
namespace {

// The map decides first, then the URL's name, and last what upstream's response looked like.
bool is_for_a_file(traffic::Kind kind, const Url& url, const Routing& routing) {
  if (kind == traffic::Kind::passed_other) return false;
  if (routing.mapping != nullptr ||
      (kind == traffic::Kind::mirrored && protocol_for(url).handshake(url) != nullptr))
    return true;
  if (repository_protocol_for(url) != nullptr) return false;
  const Rule* rule = routing.rule != nullptr ? routing.rule : registry_rule_for(url);
  if (rule == nullptr) rule = recording_map().rule_for(url);
  return rule != nullptr ? rule->action == Action::mirror : kind != traffic::Kind::passed_read;
}

bool needs_login(const Error& error) {
  return error.code == Errc::upstream_refused &&
         (error.upstream_status == 401 || error.upstream_status == 403);
}

// The last bytes of a stored file, if they are a commit's id. Blocks.
std::string commit_at_end_of(Store& store, const Sha256& sha256) {
  std::string end(40, '\0');
  const Result<std::optional<Blob>> blob = store.blobs().open(sha256);
  if (!blob || !*blob || (*blob)->status.size < end.size()) return "";
  return (*blob)->file.read((*blob)->status.size - end.size(), end) && is_commit(end) ? end : "";
}

Result<std::vector<traffic::Item>> recorded_traffic(const Call& call) {
  const Result<traffic::Filter> filter = traffic_filter(call);
  if (!filter) return filter.error();
  const Services& services = call.services;
  Result<std::vector<traffic::Item>> items = services.store.catalog().read([&](Database& database) {
    if (services.settings.role != Role::job || call.parameter("since") != "start")
      return traffic::list(database, {.limit = std::numeric_limits<int>::max()}, *filter);
    std::vector<traffic::Item> own = services.traffic.own_items();
    for (traffic::Item& item : own) {
      const std::optional<blob_rows::Row> row =
          item.sha256 ? blob_rows::find(database, *item.sha256) : std::nullopt;
      if (row) item.size = row->size;
    }
    return own;
  });
  // Among the items of one URL, the latest with a known hash comes first.
  if (items) {
    std::ranges::sort(*items, std::greater(), [](const traffic::Item& item) {
      return std::pair(item.sha256.has_value(), item.last_seen);
    });
  }
  return items;
}

class Lock {
 public:
  Lock(const Services& services, const std::vector<traffic::Item>& items)
      : services_(services), map_(services.map.for_clients()) {
    for (const traffic::Item& item : items) {
      (item.kind == traffic::Kind::failed ? failed_ : answered_).insert(item.key);
    }
    for (const MappingTable* table : {map_->added.get(), &map_->file->mappings}) {
      for (const auto& [url, mapping] : table->items()) {
        if (has_secret_query(url)) redacted_[services.secrets.redact(url)] = mapping.get();
      }
    }
  }

  Task<> add(const traffic::Item& item) {
    if (item.kind == traffic::Kind::tunnelled) {
      pass_tunnel(item.key);
      co_return;
    }
    if (item.kind == traffic::Kind::snapshot) {
      snapshots_.add_commit(item);
      co_return;
    }
    const Mapping* by_hash = item.sha256 ? map_->find_by_pin(*item.sha256) : nullptr;
    Result<Url> url = Url::parse(item.key);
    if (!url && by_hash != nullptr) url = by_hash->url;
    if (const auto found = redacted_.find(item.key); found != redacted_.end())
      url = found->second->url;
    if (!url) co_return;
    const Routing routing = route(*map_, {}, EntryPoint::mirror_url, true, *url);
    if (routing.mapping == nullptr && is_telemetry(*url)) co_return;
    if (item.kind == traffic::Kind::failed) {
      add_failure(item, *url, routing);
      co_return;
    }
    if (snapshots_.take(item, *url)) co_return;
    // A recording keeps its replies out of the traffic. A snapshot covers the calls about it.
    const bool is_file =
        item.kind == traffic::Kind::mirrored && (recorder_ != nullptr || resource_of(*url));
    if (!is_file && !is_for_a_file(item.kind, *url, routing)) {
      if (recorder_ != nullptr && routing.resource) co_return;
      passes_.insert(pass_pattern_for(*url));
    } else if (has_secret_query(url->str()) && !may_name_secret(routing)) {
      add_secret(item, *url, routing);
    } else {
      const Result<void> pinned = co_await pin(item, *url, routing);
      if (!pinned) add_unpinned(item, *url, pinned.error());
    }
  }

  Task<> store_listings() { return snapshots_.store_listings(services_); }

  [[nodiscard]] Json json() const {
    Json map = {{"version", 1}, {"mappings", mappings_}, {"rules", Json::array()}};
    for (const std::string& url : unsteady_) map["mappings"].erase(url);
    map["mappings"].update(snapshots_.json());
    for (const auto& [name, reply] : replies_) map["replies"][name] = reply;
    if (!replies_.empty()) map["version"] = 2;
    for (const std::string& pattern : passes_) {
      if (Pattern::parse(pattern)) map["rules"].push_back({{"match", pattern}, {"action", "pass"}});
    }
    return {{"map", map}, {"notes", notes_}};
  }

 private:
  // An error is an ordinary response for a page or an API. A file that failed never gets a pass
  // rule, since --strict would then let any bytes through.
  void add_failure(const traffic::Item& item, const Url& url, const Routing& routing) {
    if (answered_.contains(item.key) || routing.mapping != nullptr) return;
    const bool is_in_revision = resource_of(url).has_value();
    const bool is_passed = recorder_ == nullptr
                               ? !is_for_a_file(item.kind, url, routing)
                               : routing.rule != nullptr && routing.rule->action == Action::pass;
    if (!is_in_revision && is_passed) {
      passes_.insert(pass_pattern_for(url));
    } else if (!is_optional_request(url)) {
      leave_out(url, "the job's request for it failed");
    }
  }

  // `run` needs such a URL to pin a line that its lock already has, and writes it nowhere else.
  [[nodiscard]] bool may_name_secret(const Routing& routing) const {
    return routing.mapping != nullptr && services_.settings.is_recording;
  }

  void add_secret(const traffic::Item& item, const Url& url, const Routing& routing) {
    if (routing.mapping != nullptr) {
      notes_.insert(without_query(url) +
                    " is left out, since its query may hold a secret; if it holds none, copy its "
                    "line from the map");
    } else if (has_only_failed(item)) {
      leave_out(url, "the job's download of it failed");
    } else if (recorder_ != nullptr) {
      recorder_->add_secret_url(url);
    } else if (names_credential(url.str())) {
      pass_file(url, "its query holds a secret");
    } else {
      notes_.insert(without_query(url) +
                    " is not recorded, so --strict will refuse it: its query may hold a secret; if "
                    "it holds none, pin it with: modelmirror add URL --map FILE");
    }
  }

  // A file gets a pass rule only if the job could fetch it and the mirror lacks the login.
  void add_unpinned(const traffic::Item& item, const Url& url, const Error& error) {
    if (needs_login(error) && !has_only_failed(item) && recorder_ == nullptr) {
      pass_file(url, error.cause);
    } else if (needs_login(error) && recorder_ != nullptr && recorder_->is_object(url)) {
      recorder_->add_gap({.url = url}, "it is private, and the job has read only a part of it",
                         "have the job download it whole");
    } else {
      leave_out(url, error.cause);
    }
  }

  // Whether the job got only the head or a part of a mirrored file, and then an error.
  [[nodiscard]] bool has_only_failed(const traffic::Item& item) const {
    return item.kind == traffic::Kind::mirrored && !item.sha256 && failed_.contains(item.key);
  }

  void pass_file(const Url& url, std::string_view why) {
    passes_.insert(pass_pattern_for(url));
    notes_.insert(fmt::format("{} is passed, not pinned: {}", without_query(url), why));
  }

  void leave_out(const Url& url, std::string_view why) {
    if (recorder_ != nullptr) {
      recorder_->add_gap({.url = url}, std::string(why), "record again");
      return;
    }
    notes_.insert(
        fmt::format("{} is not recorded, so --strict will refuse it: {}; record again, or "
                    "add a deny rule if the job is to do without it",
                    without_query(url), why));
  }

  void note_versions(const traffic::Item& item, const Url& url) {
    if (recorder_ == nullptr) {
      notes_.insert(item.key + " has had several versions; the latest is pinned");
      return;
    }
    unsteady_.insert(url.str());
    recorder_->add_gap({.url = url}, "the job got several files from it, and a pin holds one",
                       "have the job ask for only one");
  }

  void pass_tunnel(const std::string& authority) {
    const Result<Url> url =
        Url::parse((authority.ends_with(":80") ? "http://" : "https://") + authority);
    if (!url) return;
    passes_.insert(fmt::format("{}/**", url->origin()));
    if (map_->file->passes_all_of(url->host(), url->port())) return;
    notes_.insert(authority +
                  " was tunnelled, so nothing on it is pinned; run --lock sees into it");
  }

  Task<Result<void>> pin(const traffic::Item& item, const Url& url, const Routing& routing) {
    const Locking locking = protocol_for(url).locking_of(url);
    if (locking == Locking::by_name) {
      add_pack(url, routing);
      co_return Result<void>();
    }
    if (const auto known = hashes_.find(url.str()); known != hashes_.end()) {
      if (item.sha256 && item.sha256 != known->second) note_versions(item, url);
      co_return Result<void>();
    }
    Mapping mapping = mapping_for(url, routing);
    mapping.sha256 = item.sha256;
    mapping.size = item.size;
    if (item.sha256 && !item.size && services_.settings.is_recording) {
      notes_.insert(without_query(url) +
                    " is pinned, but not stored; raise --max-size if the store is full, and run: "
                    "modelmirror sync");
    }
    if (!item.sha256) {
      // The hash is unknown: the file was passed through, or only a part was requested.
      const Target target = target_of(url, routing, services_.secrets);
      const Result<driver::StoredDocument> file = co_await fetch_digest(target);
      if (!file) co_return file.error();
      mapping.sha256 = file->sha256;
      mapping.size = file->size;
    }
    // A learned hash may be years old, and no clean runner could get those bytes any more.
    if (services_.settings.is_recording && routing.mapping != nullptr && !routing.mapping->sha256) {
      const bool is_upstream = co_await has_source_of(*routing.mapping, mapping.sha256);
      if (!is_upstream) {
        notes_.insert(
            fmt::format("{} is not pinned, since no source has the bytes that the job got; "
                        "see: modelmirror drift",
                        item.key));
        co_return Result<void>();
      }
    }
    if (routing.mapping == nullptr && mapping.sources.empty() && is_branch_zipball(url)) {
      const std::string commit =
          co_await services_.disk.run(commit_at_end_of, services_.store, *mapping.sha256);
      if (!commit.empty()) mapping.sources = {zipball_at(url, commit), url};
    }
    hashes_[url.str()] = mapping.sha256;
    if (routing.mapping == nullptr || oci::Name::parse(url))
      co_return co_await services_.disk.run(&Lock::add_by_protocol, *this, mapping,
                                            routing.mapping == nullptr);
    mappings_[url.str()] = value_of(mapping, "");
    co_return Result<void>();
  }

  void add_pack(const Url& url, const Routing& routing) {
    git::PackName pack = git::PackName::parse(url).value_or(git::PackName());
    // A lock must serve a client that has nothing.
    pack.haves.clear();
    for (const Url& whole : pack.urls())
      mappings_[whole.str()] = value_of(mapping_for(whole, whole == url ? routing : Routing()), "");
    snapshots_.add_clone(pack.repository);
  }

  // Some protocols lock more, or less, than a file's hash. Blocks.
  Result<void> add_by_protocol(Mapping& mapping, bool is_new) {
    const Url& url = mapping.url;
    const Protocol& protocol = protocol_for(url);
    const std::optional<oci::Name> image = oci::Name::parse(url);
    const bool is_manifest = image && image->kind == oci::Name::Kind::manifest;
    const bool is_reply = is_new && protocol.locking_of(url) == Locking::as_reply;
    const bool is_object =
        recorder_ != nullptr ? recorder_->is_object(url) : &protocol == &s3::adapter();
    const auto stored = services_.mirror.memory_cache().load_unchecked(
        url.str(), mapping.sha256.value_or(Sha256()));
    if (!stored) return stored.error();
    if (!*stored && (is_manifest || is_reply)) return evicted_at_once();
    const Version version = *stored ? (*stored)->entry.version : Version();
    const Result<std::string> text = is_manifest || is_reply ? text_of(**stored) : std::string();
    if (!text) return text.error();

    // Without its refs, a private repository could not be pinned at all.
    if (is_reply && (version.visibility == Visibility::everyone || git::Name::parse(url))) {
      Result<Capture> seen = capture_file(url, version.description.headers, *text);
      if (!seen) return seen.error();
      if (version.visibility != Visibility::everyone)
        seen->reply.headers.add("Cache-Control", "private");
      replies_[seen->reply.key.name()] = json_of(seen->reply);
      return {};
    }
    if (is_new && !resource_of(url)) mapping.headers = fields_to_lock(url, version, is_object);
    const Result<oci::Manifest> manifest =
        is_manifest ? oci::Manifest::parse(*text) : oci::Manifest();
    mappings_[url.str()] =
        value_of(is_new && manifest ? with_permanent_source(mapping, version) : mapping, "");
    if (!manifest) return {};
    // The client may have had some of the blobs already.
    for (const oci::Descriptor& blob : manifest->blobs) {
      const Mapping part = pin_of(image.value_or(oci::Name()), "blobs", blob);
      mappings_.emplace(part.url.str(), value_of(part, ""));
    }
    return {};
  }

  // Asked for as a client would, so that a stored copy is revalidated.
  Task<Result<driver::StoredDocument>> fetch_digest(const Target& target) {
    Request request{.headers = own_credentials(target.url, services_.settings.upstream)};
    if (recorder_ != nullptr) request.headers.add("Accept", recorder_->accept_of(target.url));
    Result<driver::StoredDocument> file =
        co_await driver::read_document(services_, request, target, driver::no_body());
    if (file &&
        (!file->sha256 || (file->outcome == Outcome::stale && services_.settings.is_recording))) {
      co_return Error{Errc::upstream_failed, "upstream did not confirm its bytes"};
    }
    co_return file;
  }

  Task<bool> has_source_of(const Mapping& mapping, std::optional<Sha256> sha256) {
    for (const Url& source : mapping.sources_or_url()) {
      Target target = target_of(source, Routing(), services_.secrets);
      target.ttl = 0s;
      target.timeout = 24h;
      const Result<driver::StoredDocument> file = co_await fetch_digest(target);
      // Only the job has the login for a private file.
      if (file ? file->sha256 == sha256 : needs_login(file.error())) co_return true;
    }
    co_return false;
  }

  Mapping mapping_for(const Url& url, const Routing& routing) {
    Mapping mapping = routing.mapping != nullptr ? *routing.mapping : Mapping{.url = url};
    if (routing.mapping == nullptr && recorder_ != nullptr)
      mapping.accept = recorder_->accept_of(url);
    if (routing.rule != nullptr && !routing.rule->sources.empty()) {
      if (const auto sources = routing.rule->sources_for(url)) mapping.sources = *sources;
    }
    const auto is_secret = [](const Url& source) { return has_secret_query(source.str()); };
    if (std::erase_if(mapping.sources, is_secret) != 0) {
      notes_.insert(without_query(url) + " has a source with a secret in it, which is left out");
    }
    return mapping;
  }

  const Services& services_;
  Recorder* const recorder_ = services_.recorder;
  const std::shared_ptr<const EffectiveMap> map_;
  Json mappings_ = Json::object();
  std::map<std::string, Json> replies_;
  std::map<std::string, std::optional<Sha256>> hashes_;  // What the job got, by URL.
  LockedSnapshots snapshots_;
  std::set<std::string> failed_;  // Keys for which a request failed.
  std::set<std::string> answered_;
  std::set<std::string> unsteady_;
  std::map<std::string, const Mapping*> redacted_;  // Mappings with a secret, by redacted key.
  std::set<std::string> passes_;
  std::set<std::string> notes_;
};

}  // namespace

Task<Result<Response>> make_lock(const Call& call) {
  const Result<std::vector<traffic::Item>> items =
      co_await call.services.disk.run(recorded_traffic, call);
  if (!items) co_return items.error();
  Lock lock(call.services, *items);
  for (const traffic::Item& item : *items) co_await lock.add(item);
  if (call.services.recorder != nullptr) co_await lock.store_listings();
  co_return json_response(lock.json());
}

}  // namespace mm::api
