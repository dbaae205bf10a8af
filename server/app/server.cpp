#include "server/app/server.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <list>

#include "common/crypto.h"
#include "common/event_loop.h"
#include "common/periodic.h"
#include "config/fields.h"
#include "server/app/local_ca.h"
#include "server/app/map_file.h"
#include "server/fleet/fleet.h"
#include "server/mirror/cache/key_upgrade.h"
#include "server/mirror/map/other_maps.h"
#include "server/mirror/mirror.h"
#include "server/net/listener.h"
#include "server/routes/api/additions.h"
#include "server/routes/driver/revisions.h"
#include "server/routes/objects/assembly.h"
#include "server/routes/router.h"
#include "server/routes/traffic_log.h"
#include "server/routes/unmapped_log.h"
#include "server/routes/usage_report.h"
#include "server/store/scrub.h"
#include "server/upstream/roots.h"

namespace mm {
namespace {

// These threads wait for the disk far more than they compute.
constexpr unsigned disk_threads = 8;

std::string host_name() {
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  return lower(name.data());
}

void report(const auto& done) {
  if (!done) spdlog::warn("{}", done.error().message());
}

// What has to be opened, and so can fail, before anything runs.
struct Resources {
  Resources(Settings given, Disk* other_disk)
      : settings(std::move(given)),
        given_admin_token(settings.admin_token),
        map_file(settings.map_file, settings.role),
        disk(other_disk != nullptr ? *other_disk : real_disk) {}

  Result<void> open() {
    Result<UrlMap> file = map_file.load();
    if (!file) return file.error();
    MM_TRY(check_roots(settings.upstream));
    MM_TRY(open_store());
    MM_TRY(open_ca());
    MM_TRY(open_socket());
    return settings.bucket.path ? open_fleet(std::move(*file)) : open_map(std::move(*file));
  }

  Result<void> open_map(UrlMap file) {
    secrets = std::make_unique<Secrets>(secret_key);
    const bool is_file_only = settings.role == Role::job && !settings.map_file.empty();
    if (settings.role != Role::server && !settings.is_recording) use_map(settings.map_file, file);
    map = std::make_unique<LiveMap>(*store, *secrets, is_file_only);
    return map->open(std::move(file));
  }

  void use_map(const fs::path& file, const UrlMap& url_map) {
    const Result<FolderLocks::Lease> lease = register_map(*store, *secrets, file, url_map);
    report(lease);
    if (lease) map_in_use = *lease;
  }

  // The map needs the secret key, which may come from the fleet.
  Result<void> open_fleet(UrlMap file) {
    Result<std::unique_ptr<Bucket>> opened = Bucket::open(settings);
    if (!opened) return opened.error();
    bucket = std::move(*opened);
    NodeKeys node_keys = node_keys_of(*store, settings.role, given_admin_token, secret_key);
    const Result<JoinResult> joined = join_fleet(*bucket, node_keys);
    if (joined && joined->secret != secret_key) {
      MM_TRY(change_secret(*store, file.mappings, secret_key, joined->secret));
      secret_key = node_keys.secret = joined->secret;
    }
    MM_TRY(open_map(std::move(file)));

    const bool shares_ca = settings.ca_cert.empty() && settings.role != Role::job;
    fleet = std::make_unique<Fleet>(*bucket, *store, node_keys, *secrets, *map,
                                    shares_ca ? &ca : nullptr);
    ca.share(fleet->ca());
    return fleet->open(joined);
  }

  Result<void> open_store() {
    Result<std::unique_ptr<Store>> opened = Store::open(
        disk, settings.data_dir, settings.store, settings.role, PrivateRoots::from_environment());
    if (!opened) return opened.error();
    store = std::move(*opened);
    const std::scoped_lock setting_up(store->folder().locks().setup);
    MM_TRY(store->folder().place_keys(disk));
    const Result<std::string> key = keep_secret(disk, store->folder().secret());
    if (!key) return key.error();
    secret_key = *key;
    MM_TRY(upgrade_keys(store->catalog(), Secrets(secret_key)));

    if (!settings.admin_token.empty()) return {};
    const Result<std::string> token = settings.role == Role::job
                                          ? random_hex(32)
                                          : keep_secret(disk, store->folder().admin_token());
    if (!token) return token.error();
    settings.admin_token = *token;
    return {};
  }

  Result<void> open_ca() {
    const std::scoped_lock setting_up(store->folder().locks().setup);
    if (settings.ca_cert.empty()) {
      return settings.role == Role::job ? ca.adopt(Authority::generate(wall_time()))
                                        : ca.open(disk, store->folder().ca_folder());
    }
    const Result<PemPair> pem = read_pem_pair(settings.ca_cert, settings.ca_key);
    const Result<void> adopted = pem ? ca.adopt(*pem) : pem.error();
    return adopted ? adopted : located("--ca-cert and --ca-key", adopted.error());
  }

  Result<void> open_socket() {
    if (!settings.tls_cert.empty()) {
      const Result<PemPair> pem = read_pem_pair(settings.tls_cert, settings.tls_key);
      const Result<std::shared_ptr<SSL_CTX>> context = pem ? server_context(*pem) : pem.error();
      if (!context) return located("--tls-cert and --tls-key", context.error());
      tls = *context;
    }
    Result<ListeningSocket> opened = ListeningSocket::open(settings.listen);
    if (!opened) return opened.error();
    socket = std::move(*opened);
    settings.listen = socket.address;
    settings.aliases.push_back(host_name());
    return {};
  }

  Settings settings;
  const std::string given_admin_token;
  MapFile map_file;
  Disk real_disk;
  Disk& disk;
  const Time started = wall_time();
  std::unique_ptr<Store> store;
  FolderLocks::Lease map_in_use;
  std::string secret_key;
  std::unique_ptr<Secrets> secrets;
  std::unique_ptr<LiveMap> map;
  LocalCa ca;
  std::unique_ptr<Bucket> bucket;  // These two are null without --bucket.
  std::unique_ptr<Fleet> fleet;
  std::shared_ptr<SSL_CTX> tls;
  ListeningSocket socket;
};

}  // namespace

class Server::Parts {
 public:
  Parts(std::unique_ptr<Resources> resources, const ServerOptions& options)
      : base(std::move(resources)),
        upstream_config_(make_upstream_config()),
        log_(options.access_log, settings_.log_format),
        is_short_lived_(settings_.role != Role::server),
        job_log_(options.job_log),
        recorder_(options.recorder) {
    StoreHooks hooks{
        .is_mapped = [this](const std::string& key) { return base->map->is_mapped(key); },
        .take_accesses = [this] { return memory_.take_accesses(); },
        .on_changed = [this](const std::string& key) { memory_.forget(key); },
        .knows_map = !settings_.map_file.empty(),
        .is_short_lived = is_short_lived_};
    if (fleet_ != nullptr) hooks.claim = std::bind_front(&Fleet::claim, fleet_);
    if (fleet_ != nullptr) hooks.is_in_bucket = std::bind_front(&Fleet::has_copy, fleet_);
    hooks.read_other_maps = [this] {
      return needs_of_other_maps(store_, *base->secrets, settings_.map_file);
    };
    hooks.check_allowed = [this](const Version& version) {
      return base->map->check_not_banned(version.key, version.sha256);
    };
    store_.attach(std::move(hooks));
    const std::vector<Executor> executors = add_loops();
    for (EventLoop& loop : loops_) prepare_for_exchanges(loop.executor());
    if (prefetcher_) prefetcher_->start(executors.back());
    listener_ = std::make_unique<Listener>(
        std::move(base->socket),
        Service{router_, disk_pool_, [this] { return base->ca.authority(); }, base->tls,
                settings_.idle_timeout, settings_.max_connections},
        executors);
    start_periodic_tasks();
    if (settings_.role != Role::command) start_upkeep();
    if (fleet_ != nullptr) fleet_->start();
  }
  Parts(const Parts&) = delete;

  ~Parts() {
    const Instant deadline = now() + settings_.drain_timeout;
    listener_->drain();
    listener_->wait_until_empty(deadline);
    listener_->cut_short();
    fills_.close(now() + 5s);
    listener_->wait_until_empty(now() + 500ms);
    if (fleet_ != nullptr) fleet_->finish_uploads(is_short_lived_ ? Instant::max() : deadline);
    periodic_tasks_.clear();

    // A worker may be using a task's frame, and a task may be using any other part. So tasks are
    // destroyed after the workers stop, and before the other parts.
    for (EventLoop& loop : loops_) loop.stop();
    if (fleet_ != nullptr) fleet_->stop();
    disk_pool_.stop();
    fill_pool_.stop();
    idle_pool_.stop();
    loops_.clear();
    fills_.resume_guard().flush();
    flush_counts();
  }

  void stop_prefetching() {
    if (prefetcher_) prefetcher_->stop();
  }

  const std::unique_ptr<Resources> base;

 private:
  [[nodiscard]] UpstreamConfig make_upstream_config() const {
    return {.settings = settings_.upstream,
            .via = "1.1 modelmirror-" + random_hex(6),
            .self = settings_.listen,
            .check_redirect = [this](const Url& target) {
              return base->map->check_not_banned(base->secrets->redact(target.str()), std::nullopt);
            }};
  }

  std::vector<Executor> add_loops() {
    std::vector<Executor> executors;
    executors.reserve(settings_.threads);
    while (executors.size() < settings_.threads)
      executors.push_back(loops_.emplace_back().executor());
    return executors;
  }

  std::unique_ptr<Prefetcher> make_prefetcher() {
    if (settings_.role != Role::job || settings_.map_file.empty()) return nullptr;
    return std::make_unique<Prefetcher>(settings_, *base->secrets, base->map->for_clients(),
                                        mirror_.cache(), fills_);
  }

  void start_periodic_tasks() {
    periodic_tasks_.emplace_back(100ms,
                                 [this](const auto&) { base->map_file.poll(*base->map, store_); });
    periodic_tasks_.emplace_back(200ms, [this](const std::stop_token& stop) {
      const Result<void> refreshed = base->map->refresh_bans();
      report(refreshed);
      if (!refreshed) sleep_unless_stopped(stop, now() + 5s);
    });
    periodic_tasks_.emplace_back(1s, [this](const auto&) { fills_.resume_guard().flush(); });
    // Lists and eviction flush the counts themselves when they need them.
    periodic_tasks_.emplace_back(15s, [this](const std::stop_token& stop) {
      const Instant began = now();
      flush_counts();
      // With very many files in use, this would otherwise take a tenth of a core.
      sleep_unless_stopped(stop, now() + std::min<Instant::duration>(50 * (now() - began), 2min));
    });
  }

  void start_upkeep() {
    const auto pause_for = [](Duration limit) {
      return std::clamp<Duration>(limit / 2, 250ms, 1min);
    };
    periodic_tasks_.emplace_back(pause_for(settings_.store.abandon_after),
                                 [this](const auto&) { report(store_.gc({.is_routine = true})); });
    periodic_tasks_.emplace_back(pause_for(settings_.store.scrub_interval),
                                 [this](const auto& stop) { report(scrub(store_, stop)); });
    periodic_tasks_.emplace_back(24h, [this](const auto&) {
      if (base->ca.expires() > wall_time() + CaControl::warning_period) return;
      spdlog::warn("the CA expires on {}; run: modelmirror ca rotate",
                   iso_date(base->ca.expires()));
    });
  }

  void flush_counts() {
    report(store_.flush_accesses());
    report(unmapped_.flush());
    report(failures_.flush());
    report(traffic_.flush());
    usage_.send();
  }

  const Settings& settings_ = base->settings;
  Store& store_ = *base->store;
  Fleet* const fleet_ = base->fleet.get();
  RemoteTier* const remote_ = fleet_ != nullptr ? &fleet_->remote() : nullptr;
  const UpstreamConfig upstream_config_;
  AccessLog log_;
  const bool is_short_lived_;  // Short-lived: there may be no later start to finish its uploads.
  JobLog* const job_log_;
  Recorder* const recorder_;
  Workers disk_pool_{disk_threads};
  Workers fill_pool_{disk_threads};  // Separate, so a lookup never queues behind a sync.
  Workers idle_pool_{usable_cores(), 19};
  std::list<EventLoop> loops_;  // Those for fills, and then those for clients.
  MemoryCache memory_{store_};
  FillRegistry fills_{add_loops(),      store_,     memory_,
                      *base->map,       fill_pool_, is_short_lived_ ? nullptr : &idle_pool_,
                      upstream_config_, remote_,    settings_.max_fills};
  Mirror mirror_{settings_,  *base->secrets,   store_, memory_, *base->map,
                 disk_pool_, upstream_config_, fills_, remote_};
  const std::unique_ptr<Prefetcher> prefetcher_ = make_prefetcher();
  UnmappedLog unmapped_{store_};
  FailureLog failures_{store_};
  TrafficLog traffic_{store_, settings_.role};
  UsageReport usage_{upstream_config_};
  driver::Revisions revisions_{settings_.role};
  Assemblies assemblies_;
  Additions additions_;
  Router router_{{settings_,   *base->secrets, upstream_config_,  store_,    disk_pool_,
                  *base->map,  fills_,         mirror_,           unmapped_, failures_,
                  traffic_,    additions_,     base->ca,          fleet_,    revisions_,
                  assemblies_, usage_,         prefetcher_.get(), job_log_,  recorder_},
                 log_};
  std::unique_ptr<Listener> listener_;
  std::list<Periodic> periodic_tasks_;
};

Result<std::unique_ptr<Server>> Server::start(Settings settings, ServerOptions options) {
  auto base = std::make_unique<Resources>(std::move(settings), options.disk);
  MM_TRY(base->open());
  std::unique_ptr<Server> server(new Server(std::make_unique<Parts>(std::move(base), options)));
  if (server->settings().role == Role::server) {
    report(replace_file(server->parts_->base->disk, url_file(server->settings().data_dir),
                        server->url() + "\n", Readers::everyone));
  }
  return server;
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Server::~Server() {
  if (settings().role == Role::server)
    report(parts_->base->disk.remove(url_file(settings().data_dir)));
}

const Settings& Server::settings() const { return parts_->base->settings; }

std::string Server::url() const {
  Endpoint address = settings().listen;
  if (address.address.is_unspecified()) {
    address.address =
        IpAddress::parse(address.address.is_v4() ? "127.0.0.1" : "::1").value_or(IpAddress());
  }
  return (parts_->base->tls ? "https://" : "http://") + address.str();
}

std::string Server::trusted_roots() const { return parts_->base->ca.roots(); }

void Server::keep_files_of(const fs::path& file, const UrlMap& lock) {
  Resources& base = *parts_->base;
  base.use_map(file, lock);
  report(mm::keep_files_of(*base.store, *base.secrets, lock, base.started));
}

void Server::stop_prefetching() { parts_->stop_prefetching(); }

void Server::reload_map() { parts_->base->map_file.ask_for_reload(); }

}  // namespace mm
