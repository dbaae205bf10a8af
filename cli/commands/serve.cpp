#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "common/json.h"
#include "common/text.h"
#include "server/app/server.h"
#include "server/metrics/log.h"

namespace mm::cli {
namespace {

// So that a mistake in another setting is reported in that format too.
LogFormat format_asked_for(const Arguments& arguments) {
  GivenOptions given = arguments.settings;
  given.merge(options_from_environment());
  const std::vector<std::string>& names = given["log-format"];
  return !names.empty() && iequals(names.back(), "json") ? LogFormat::json : LogFormat::text;
}

Result<Exit> serve_until_signal(const Arguments& arguments, const Settings& settings) {
  // Blocked before any thread starts, so that only this one gets them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const Result<std::unique_ptr<Server>> started =
      Server::start(settings, {.access_log = STDOUT_FILENO});
  if (!started && started.error().code == Errc::conflict)
    return Error{Errc::busy, started.error().cause, started.error().remedy};
  if (!started) return started.error();
  Server& server = **started;
  spdlog::info("the data folder is {}", settings.data_dir.string());
  spdlog::info("the dashboard is at {}/ui", server.url());
  spdlog::info("listening on {}://{}", settings.tls_cert.empty() ? "http" : "https",
               server.settings().listen.str());
  if (arguments.wants_json()) {
    print_line(dump_json({{"url", server.url()}, {"data_dir", settings.data_dir.string()}}));
    std::ignore = std::fflush(stdout);
  }

  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) server.reload_map();
  spdlog::info("stopping once the running responses have ended");
  // A second Ctrl-C ends the process at once, which loses nothing.
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  return Exit::success;
}

Result<Exit> serve(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  const LogFormat format = settings ? settings->log_format : format_asked_for(arguments);
  start_logging(format);
  Result<Exit> done = settings ? serve_until_signal(arguments, *settings) : settings.error();
  if (done || format == LogFormat::text) return done;
  spdlog::error("{}", done.error().message());
  return exit_for(done.error());
}

}  // namespace

Command serve_command() {
  return {
      .name = "serve",
      .summary = "Run the mirror",
      .example = "modelmirror serve --map url_map.json --listen :8080 --allow-client 10.0.0.0/8",
      .scope = Scope::server,
      .run = serve};
}

}  // namespace mm::cli
