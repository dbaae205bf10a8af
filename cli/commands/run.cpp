#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <thread>

#include "cli/batch.h"
#include "cli/child.h"
#include "cli/client_caches.h"
#include "cli/commands/commands.h"
#include "cli/job_report.h"
#include "cli/job_usage.h"
#include "cli/lock_file.h"
#include "cli/map_file.h"
#include "cli/runner_files.h"
#include "common/crypto.h"
#include "common/encoding.h"
#include "common/json.h"
#include "config/map_text.h"
#include "config/recording.h"
#include "config/reply_files.h"
#include "server/routes/replies/recorder.h"

namespace mm::cli {
namespace {

// How long a recording waits for the requests that outlast its command and the fills.
constexpr Duration timeout_for_requests = 10s;

// How long any other job waits for them, to learn what they lead to.
constexpr Duration timeout_for_usage = 200ms;

struct JobFiles {
  fs::path map;                  // --map
  fs::path lock;                 // --lock
  std::optional<UrlMap> locked;  // What the lock had before the job.
  fs::path temporary;
  fs::path usage;           // --usage
  std::string fingerprint;  // Of the map when the job began. Only with --usage.
};

Result<Settings> settings_for_job(const Arguments& arguments) {
  Arguments own = arguments;
  own.settings.try_emplace("listen", std::vector<std::string>{"127.0.0.1:0"});
  Result<Settings> settings = own.load_settings();
  if (!settings) return settings;
  settings->role = Role::job;
  settings->is_recording = !arguments.one("--lock").empty();
  settings->admin_token.clear();
  settings->upstream.is_for_local_job = settings->listen.address.is_loopback();
  // Other users of this machine can reach loopback too.
  if (settings->client_token.empty() && settings->allowed_clients.empty()) {
    settings->client_token = random_hex(16);
  }
  if (std::optional<Parent>& parent = settings->upstream.parent;
      parent && !arguments.one("--job").empty()) {
    const Result<Url> labelled = Url::parse(mirror_prefix({parent->url, arguments.one("--job")}));
    if (labelled) parent->url = *labelled;
  }
  settings->drain_timeout = std::min<Duration>(settings->drain_timeout, 1s);
  return settings;
}

Result<UrlMap> map_and_lock(const JobFiles& files, bool is_strict) {
  std::error_code absent;
  const bool is_one_file =
      fs::weakly_canonical(files.map, absent) == fs::weakly_canonical(files.lock, absent);
  if (files.map.empty() || is_one_file) {
    return files.locked.value_or(is_strict && files.map.empty() ? default_url_map() : UrlMap());
  }
  Result<UrlMap> map = load_url_map(files.map);
  return map && files.locked ? with_lock(std::move(*map), *files.locked) : map;
}

// Builds a map of the user's map and lock, followed by rules that intercept every host and mirror
// its files.
Result<void> use_recording_map(Settings& settings, const JobFiles& files) {
  const Result<UrlMap> own = map_and_lock(files, settings.strict);
  if (!own) return own.error();
  Json map = {{"version", 2}, {"mappings", Json::object()}, {"rules", Json::array()}};
  for (const auto& [url, mapping] : own->mappings.items()) {
    map["mappings"][key_of(*mapping)] = value_of(*mapping, "");
  }
  for (const Rule& rule : own->rules) map["rules"].push_back(json_of(rule));
  // Under --strict every host is intercepted as it is, and more rules would let more through.
  if (!settings.strict) {
    for (const Rule& rule : recording_map().rules) map["rules"].push_back(json_of(rule));
  }
  for (const auto& [name, reply] : own->replies) map["replies"][name] = json_of(reply);
  if (own->policy) map["policy"] = json_or_null(own->policy->json);
  settings.map_file = files.temporary / "url_map.json";
  MM_TRY(copy_bodies_to(reply_folder_of(settings.map_file), own->replies));
  return write_file(settings.map_file, dump_json(map));
}

// What a command must be given to work on this job's map and data folder.
std::string flags_for_fix(const Arguments& arguments, const JobFiles& files, std::string_view url) {
  const bool is_locked = files.locked && files.locked->mappings.find(url) != nullptr;
  const fs::path& map = is_locked || files.map.empty() ? files.lock : files.map;
  std::string flags = map.empty() ? "" : " --map " + shell_word(map.string());
  if (const auto folder = arguments.settings.find("data-dir"); folder != arguments.settings.end()) {
    flags += " --data-dir " + shell_word(folder->second.back());
  }
  return flags;
}

Result<std::vector<Variable>> variables_for(const Server& server, const std::string& job,
                                            const JobFiles& files) {
  const fs::path& folder = files.temporary;
  const Settings& settings = server.settings();
  const MirrorAccess access{Url::parse(server.url()).value(), job, settings.client_token};
  Result<std::vector<Variable>> variables =
      prepare_runner(access, server.trusted_roots(), folder, folder);
  if (!variables) return variables;
  // For mirror URLs, and so that a modelmirror command within the job uses the job's mirror.
  variables->push_back({"MODELMIRROR_SERVER", mirror_prefix({access.server, "", access.token})});
  variables->push_back({"MODELMIRROR_ADMIN_TOKEN", settings.admin_token});
  if (!access.token.empty()) variables->push_back({"MODELMIRROR_CLIENT_TOKEN", access.token});
  // A client does not ask for what is in its own cache, so that would pass for unused.
  if (!settings.is_recording && files.usage.empty()) return variables;
  const Result<std::vector<Variable>> caches = empty_client_caches(folder / "caches");
  if (!caches) return caches.error();
  variables->insert(variables->end(), caches->begin(), caches->end());
  return variables;
}

// A file is committed just after its last byte is sent, and only then is its size known.
void wait_for_fills(const AdminClient& admin) {
  const auto is_running = [&] {
    const Result<Json> fills = admin.list("/fills");
    return fills && !fills->empty();
  };
  while (is_running()) std::this_thread::sleep_for(20ms);
}

bool has_failure(const JobLog& log) {
  return std::ranges::any_of(log.problems(), &Problem::fails_job);
}

// The answer to POST /locks, or null if the job has failed.
Result<Json> recording_of(const Server& server, JobLog& log, const fs::path& file) {
  if (has_failure(log)) return Json();
  const AdminClient admin = AdminClient::of(server);
  const FillWatch watch(admin, file.filename());
  wait_for_fills(admin);
  log.wait_until_idle(now() + timeout_for_requests);
  Result<Json> answer = admin.call("POST", "/locks?since=start");
  wait_for_fills(admin);
  if (answer) note_unusual_pickles(admin, *answer);
  return answer;
}

// A link may die before the first locked job has run.
void keep_recorded_files(Server& server, const JobFiles& files, const Json& answer) {
  Result<UrlMap> lock = parse_url_map(map_text(answer.at("map")));
  if (lock && files.locked) lock = with_lock(std::move(*lock), *files.locked);
  if (lock) server.keep_files_of(files.lock, *lock);
}

Result<void> write_lock(const fs::path& lock, const Json& answer, Recorder::Recording recording) {
  const Json map = map_of_recording(answer);
  for (const std::string& url : recording.unsteady)
    print_note(fmt::format("warning: {} gave the job several replies; the last is locked", url));
  return add_to_lock(lock, map, std::move(recording.replies));
}

// A job that is killed must not leave an earlier job's report in place.
Result<void> begin_usage(JobFiles& files) {
  if (files.map.empty() || !files.lock.empty())
    return invalid("--usage needs --map, and cannot go with --lock", "record first");
  const Result<UrlMap> map = load_url_map(files.map);
  if (!map) return map.error();
  files.fingerprint = fingerprint_of(*map);
  return write_usage(files.usage, {.fingerprint = files.fingerprint});
}

// What must be read before the job's mirror stops, to tell which entries the job has not used.
struct MapUse {
  UrlMap map;
  References references;
};

std::optional<MapUse> map_use_of(const Server& server, JobLog& log, const JobFiles& files) {
  if (files.map.empty() || !files.lock.empty()) return std::nullopt;
  Result<UrlMap> map = load_url_map(files.map);
  if (!map) return std::nullopt;
  log.wait_until_idle(now() + (files.usage.empty() ? timeout_for_usage : timeout_for_requests));
  References references = references_of(AdminClient::of(server), *map, log.requested());
  return MapUse{std::move(*map), std::move(references)};
}

// Returns the names of the unused entries. A job that has failed may need more than it used.
Result<std::vector<std::string>> finish_usage(const JobLog& log, const JobFiles& files,
                                              const std::optional<MapUse>& use) {
  if (!use || has_failure(log)) return std::vector<std::string>();
  const MapEntries unused = unused_entries(use->map, log.requested(), use->references);
  if (files.usage.empty()) return names_of(unused);
  JobUsage report = report_of_passed_job(use->map, unused);
  // If the map has changed meanwhile, the report fits neither version.
  report.has_passed = report.fingerprint == files.fingerprint;
  MM_TRY(write_usage(files.usage, report));
  return names_of(unused);
}

Exit conclude(const Arguments& arguments, const JobFiles& files, const JobLog& log,
              const Recorder& recorder, int command_status, const Result<Json>& pins,
              const std::optional<MapUse>& use) {
  std::vector<Problem> problems = log.problems();
  int status =
      command_status == 0 && has_failure(log) ? static_cast<int>(Exit::no) : command_status;
  const auto fail_with = [&](const Error& error) {
    print_note("error: " + error.message());
    status = static_cast<int>(exit_for(error));
  };
  const Result<std::vector<std::string>> found = finish_usage(log, files, use);
  const std::vector<std::string> unused = found ? *found : std::vector<std::string>();
  print_unused(unused, files.map.string());
  print_summary(log.totals(), problems);
  if (!found) fail_with(found.error());
  const fs::path& lock = files.lock;
  if (!lock.empty() && status != 0) {
    print_note(fmt::format("{} is not written, since the job failed", lock.string()));
  } else if (!lock.empty()) {
    Recorder::Recording recording = recorder.recording();
    for (const auto& [name, gap] : recording.gaps) problems.push_back(gap);
    if (!recording.gaps.empty()) status = static_cast<int>(Exit::no);
    const Result<void> written =
        pins ? write_lock(lock, *pins, std::move(recording)) : pins.error();
    if (!written) fail_with(written.error());
  }
  print_failures(problems);
  if (arguments.wants_json())
    print_job_json(log.totals(), problems, unused, command_status, status);
  return static_cast<Exit>(status);
}

Result<Exit> run_job(const Arguments& arguments, const Settings& settings, const JobFiles& files) {
  JobLog log([&](std::string_view url) { return flags_for_fix(arguments, files, url); });
  Recorder recorder(files.temporary / "replies");
  const bool records = settings.is_recording && !settings.offline;
  hold_signals_for_child();
  Result<std::unique_ptr<Server>> server =
      Server::start(settings, {.job_log = &log, .recorder = records ? &recorder : nullptr});
  // A folder or port in use is a failure to run, and must not look like a failed test.
  if (!server && server.error().code == Errc::conflict) {
    return Error{Errc::busy, server.error().cause, server.error().remedy};
  }
  const Result<std::vector<Variable>> variables =
      server ? variables_for(**server, arguments.one("--job"), files) : server.error();
  if (!variables) return variables.error();

  if (files.locked) (*server)->keep_files_of(files.lock, *files.locked);
  const int status = run_child(arguments.all("COMMAND"), *variables);
  log.note_job_ended();
  (*server)->stop_prefetching();
  const Periodic signal_watch = stop_on_signal(files.temporary);
  const Result<Json> recording =
      settings.is_recording && status == 0 ? recording_of(**server, log, files.lock) : Json();
  if (recording && !recording->is_null()) keep_recorded_files(**server, files, *recording);
  const std::optional<MapUse> use = status == 0 ? map_use_of(**server, log, files) : std::nullopt;
  // Only now has every request been counted.
  server->reset();
  return conclude(arguments, files, log, recorder, status, recording, use);
}

Result<Exit> run(const Arguments& arguments) {
  if (!arguments.has("COMMAND")) {
    return Error{Errc::invalid, "there is no command to run",
                 "put it after --, as in: modelmirror run -- pytest"};
  }
  Result<Settings> settings = settings_for_job(arguments);
  const Result<TemporaryFolder> folder = settings ? TemporaryFolder::make() : settings.error();
  if (!folder) return folder.error();
  MM_TRY(inherit_network(settings->upstream, folder->path()));
  JobFiles files{.map = settings->map_file,
                 .lock = arguments.one("--lock"),
                 .temporary = folder->path(),
                 .usage = arguments.one("--usage")};
  if (!files.usage.empty()) MM_TRY(begin_usage(files));
  if (settings->is_recording) {
    Result<std::optional<UrlMap>> locked = load_lock(files.lock);
    if (!locked) return locked.error();
    files.locked = std::move(*locked);
    MM_TRY(use_recording_map(*settings, files));
  }
  return run_job(arguments, *settings, files);
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Run a command with a mirror of its own, and fail if a pin or --strict does",
      .example = "modelmirror run --map url_map.json --strict -- pytest tests/",
      .scope = Scope::server,
      .parameters = {{"COMMAND", "", "The command and its arguments, after --", false, true},
                     {"--lock", "FILE", "Add pins for what the command fetched to this map"},
                     {"--usage", "FILE", "Report which entries of the map it used, for map prune"},
                     {"--job", "NAME", "A label for its requests"}},
      .run = run};
}

}  // namespace mm::cli
