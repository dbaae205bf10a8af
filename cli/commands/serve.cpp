#include <spdlog/spdlog.h>
#include <unistd.h>

#include <csignal>

#include "cli/commands/commands.h"
#include "cli/output.h"
#include "common/json.h"
#include "server/app/server.h"

namespace mm::cli {
namespace {

Result<Exit> serve(const Arguments& arguments) {
  const Result<Settings> settings = arguments.load_settings();
  if (!settings) return settings.error();

  // Blocked before any thread starts, so that only this one gets them.
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const Result<std::unique_ptr<Server>> started =
      Server::start(*settings, {.access_log = STDOUT_FILENO});
  if (!started) return started.error();
  Server& server = **started;
  spdlog::info("the data folder is {}", settings->data_dir.string());
  spdlog::info("listening on {}://{}", settings->tls_cert.empty() ? "http" : "https",
               server.settings().listen.str());
  if (arguments.wants_json()) {
    print_line(dump_json({{"url", server.url()}, {"data_dir", settings->data_dir.string()}}));
    std::ignore = std::fflush(stdout);
  }

  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) server.reload_map();
  spdlog::info("stopping once the running responses have ended");
  // A second Ctrl-C ends it at once, which loses nothing.
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  return Exit::success;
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
