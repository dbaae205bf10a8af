#include <fmt/format.h>

#include <ranges>
#include <thread>

#include "cli/batch.h"
#include "cli/child.h"
#include "cli/commands/commands.h"
#include "cli/map_file.h"
#include "cli/runner_files.h"
#include "common/json.h"
#include "config/map_text.h"
#include "config/recording.h"

namespace mm::cli {
namespace {

// The user's map, and below its rules those that intercept every host and mirror its files.
Result<void> use_recording_map(Settings& settings, const fs::path& folder) {
  Json map = {{"version", 1}, {"mappings", Json::object()}, {"rules", Json::array()}};
  const Result<UrlMap> own = settings.map_file.empty() ? UrlMap() : load_url_map(settings.map_file);
  if (!own) return own.error();
  for (const auto& [url, mapping] : own->mappings.items()) {
    map["mappings"][key_of(*mapping)] = value_of(*mapping, "");
  }
  for (const UrlMap* rules : {&*own, &recording_map()}) {
    for (const Rule& rule : rules->rules) map["rules"].push_back(json_of(rule));
  }
  settings.map_file = folder / "url_map.json";
  return write_file(settings.map_file, dump_json(map));
}

struct Summary {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t passed = 0;
  std::uint64_t refused = 0;
  std::uint64_t failed = 0;
  std::uint64_t intercepted = 0;
  std::uint64_t bytes_from_store = 0;
  std::vector<std::string> refused_urls;

  [[nodiscard]] std::uint64_t requests() const { return hits + misses + passed + refused + failed; }
};

Result<Summary> summary_of(const AdminClient& admin) {
  const Result<Json> status = admin.call("GET", "/status");
  const Result<Json> unmapped = status ? admin.list("/unmapped") : status;
  if (!unmapped) return unmapped.error();
  const auto sum = [&](std::initializer_list<const char*> outcomes, const char* what = "requests") {
    std::uint64_t total = 0;
    for (const char* outcome : outcomes)
      total += status->at("outcomes").at(outcome).at(what).get<std::uint64_t>();
    return total;
  };
  Summary summary{sum({"hit", "stale", "revalidated", "restored"}),
                  sum({"miss", "collapsed", "relayed"}),
                  sum({"pass", "tunnel"}),
                  sum({"refused"}),
                  sum({"failed"}),
                  sum({"intercept"}),
                  sum({"hit", "stale", "revalidated", "restored"}, "bytes")};
  for (const Json& item : *unmapped) {
    if (summary.refused != 0 && item.at("refused") != 0 &&
        item.at("last_seen") >= status->at("started_at")) {
      summary.refused_urls.push_back(item.value("url", ""));
    }
  }
  return summary;
}

void report(const Arguments& arguments, const Summary& summary, int status) {
  constexpr std::size_t most_shown = 20;
  for (const std::string& url : summary.refused_urls | std::views::take(most_shown)) {
    print_note("refused, as the map lacks it: " + url);
  }
  print_note(fmt::format("{} hits ({}), {} misses, {} passed through, {} refused, {} failed",
                         summary.hits, format_size(summary.bytes_from_store), summary.misses,
                         summary.passed, summary.refused, summary.failed));
  if (summary.requests() == 0) {
    print_note(summary.intercepted == 0
                   ? "warning: the command made no request through the mirror; it may ignore "
                     "http_proxy and https_proxy, or have its files in a cache of its own"
                   : "warning: the command connected but made no request through the mirror; it "
                     "may not trust the CA in SSL_CERT_FILE");
  }
  if (!arguments.wants_json()) return;
  print_line(dump_json({{"exit_code", status},
                        {"hits", summary.hits},
                        {"misses", summary.misses},
                        {"passed", summary.passed},
                        {"refused", summary.refused},
                        {"failed", summary.failed},
                        {"refused_urls", summary.refused_urls}}));
}

// A file is committed just after its last byte is sent, and only then is its size known.
void wait_for_fills(const AdminClient& admin) {
  const auto is_running = [&] {
    const Result<Json> fills = admin.list("/fills");
    return fills && !fills->empty();
  };
  while (is_running()) std::this_thread::sleep_for(20ms);
}

// A map that is its own lock keeps all that it has, and gains the pins and the rules.
Result<std::string> merged(std::string_view text, const UrlMap& lock) {
  const Result<UrlMap> own = parse_url_map(text);
  if (!own) return own.error();
  std::vector<Mapping> mappings;
  for (const auto& [url, locked] : lock.mappings.items()) {
    const Mapping* present = own->mappings.find(url);
    Mapping& mapping = mappings.emplace_back(present != nullptr ? *present : *locked);
    mapping.sha256 = locked->sha256;
    mapping.size = locked->size;
    if (mapping.snapshot) mapping.snapshot->commit = locked->snapshot->commit;
  }
  const Result<std::string> pinned = with_mappings(text, mappings);
  return pinned ? with_rules(*pinned, lock.rules) : pinned;
}

Result<void> write_lock(const AdminClient& admin, const fs::path& file, const fs::path& map_file) {
  const FillWatch watch(admin, file.filename());
  wait_for_fills(admin);
  const Result<Json> lock = admin.call("POST", "/locks?since=start");
  if (!lock) return lock.error();
  for (const Json& note : lock->at("notes")) print_note("warning: " + note.get<std::string>());
  const std::string text = map_text(lock->at("map"));
  const Result<UrlMap> map = parse_url_map(text);
  if (!map) return map.error();
  std::error_code absent;
  MM_TRY(fs::equivalent(file, map_file, absent)
             ? edit_file(file, [&](std::string_view own) { return merged(own, *map); })
             : write_file(file, text));
  print_note(fmt::format("{} pins {} files, and has {} pass rules", file.string(),
                         map->mappings.items().size(), map->rules.size()));
  return {};
}

Result<std::vector<Variable>> variables_for(const Server& server, const std::string& job,
                                            const fs::path& folder) {
  const MirrorAccess access{Url::parse(server.url()).value(), job, server.settings().client_token};
  Result<std::vector<Variable>> variables =
      prepare_runner(access, server.trusted_roots(), folder, folder);
  if (!variables) return variables;
  // So that the command can use modelmirror itself, whose data folder is taken.
  variables->push_back({"MODELMIRROR_SERVER", server.url()});
  variables->push_back({"MODELMIRROR_ADMIN_TOKEN", server.settings().admin_token});
  if (!access.token.empty()) variables->push_back({"MODELMIRROR_CLIENT_TOKEN", access.token});
  return variables;
}

Result<Exit> run(const Arguments& arguments) {
  if (!arguments.has("COMMAND")) {
    return Error{Errc::invalid, "there is no command to run",
                 "put it after --, as in: modelmirror run -- pytest"};
  }
  Arguments own = arguments;
  own.settings.try_emplace("listen", std::vector<std::string>{"127.0.0.1:0"});
  Result<Settings> settings = own.load_settings();
  const Result<TemporaryFolder> folder = settings ? TemporaryFolder::make() : settings.error();
  if (!folder) return folder.error();
  const fs::path map_file = settings->map_file;
  const fs::path lock_file = arguments.one("--lock");
  settings->role = Role::job;
  settings->is_recording = !lock_file.empty();
  settings->admin_token.clear();
  settings->drain_timeout = std::min<Duration>(settings->drain_timeout, 1s);
  // Under --strict every host is intercepted as it is, and more rules would let more through.
  if (!lock_file.empty() && !settings->strict) MM_TRY(use_recording_map(*settings, folder->path()));

  hold_signals_for_child();
  const Result<std::unique_ptr<Server>> server = Server::start(*settings, {});
  const Result<std::vector<Variable>> variables =
      server ? variables_for(**server, arguments.one("--job"), folder->path()) : server.error();
  if (!variables) return variables.error();
  const int status = run_child(arguments.all("COMMAND"), *variables);

  const AdminClient admin = AdminClient::of(**server);
  if (const Result<Summary> summary = summary_of(admin)) report(arguments, *summary, status);
  if (!lock_file.empty() && status == 0) MM_TRY(write_lock(admin, lock_file, map_file));
  if (!lock_file.empty() && status != 0) {
    print_note(fmt::format("{} is not written, since the command failed", lock_file.string()));
  }
  return static_cast<Exit>(status);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Run a command with a mirror of its own, and exit with its status",
          .example = "modelmirror run --map url_map.json --strict -- pytest tests/",
          .scope = Scope::server,
          .parameters = {{"COMMAND", "", "The command and its arguments, after --", false, true},
                         {"--lock", "FILE", "Write a pinned map of what the command fetched"},
                         {"--job", "NAME", "A label for its requests"}},
          .run = run};
}

}  // namespace mm::cli
