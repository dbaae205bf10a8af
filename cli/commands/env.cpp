#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/map_editor.h"
#include "cli/map_file.h"
#include "cli/runner_files.h"
#include "common/encoding.h"
#include "config/fields.h"

namespace mm::cli {
namespace {

constexpr auto formats = std::to_array<std::string_view>({"shell", "docker", "github"});
constexpr std::string_view docker_host = "host.docker.internal";
constexpr std::string_view folder_in_container = "/etc/modelmirror";

// An in-process server ends with this command, so the job is sent to where `serve` will listen.
Result<MirrorAccess> access_to(const AdminClient& admin, const Settings& settings,
                               std::string job) {
  std::string server = admin.server();
  if (admin.embedded_server() != nullptr) {
    server = settings.listen.address.is_unspecified()
                 ? fmt::format("http://127.0.0.1:{}", settings.listen.port)
                 : "http://" + settings.listen.str();
    print_note(
        fmt::format("warning: no mirror is running; these settings are for one at {}", server));
  }
  const Result<Url> url = Url::parse(server);
  if (!url) return url.error();
  const std::string_view token = url->path().starts_with("/t/")
                                     ? url->path().substr(3)
                                     : std::string_view(settings.client_token);
  return MirrorAccess{*url, std::move(job), std::string(token)};
}

// To a container, loopback is the container itself. It reaches this machine through its gateway,
// unless the mirror listens on loopback only; then it has to share this machine's network.
std::vector<std::string> reach_from_container(const AdminClient& admin, const Settings& settings,
                                              MirrorAccess& access) {
  if (!is_loopback(access.server)) return {};
  Result<Endpoint> listen = settings.listen;
  if (admin.embedded_server() == nullptr) {
    const Result<Json> status = admin.call("GET", "/status");
    listen = status ? Endpoint::parse(text_of(*status, "listen")) : status.error();
  }
  if (!listen || listen->address.is_loopback()) return {"--network", "host"};
  access.server = Url::parse(fmt::format("{}://{}:{}", access.server.scheme(), docker_host,
                                         access.server.port()))
                      .value();
  return {"--add-host", fmt::format("{}:host-gateway", docker_host)};
}

Result<fs::path> folder_for_files(const Arguments& arguments) {
  if (arguments.has("--dir")) return fs::absolute(arguments.one("--dir"));
  Result<TemporaryFolder> folder = TemporaryFolder::make();
  if (!folder) return folder.error();
  // A container may run as any user.
  std::error_code ignored;
  fs::permissions(folder->path(), fs::perms::others_exec | fs::perms::group_exec,
                  fs::perm_options::add, ignored);
  return folder->keep();
}

void print_settings(const Arguments& arguments, std::string_view format,
                    const std::vector<Variable>& variables, std::vector<std::string> docker) {
  Json values;
  for (const Variable& variable : variables) {
    values[variable.name] = variable.value;
    docker.insert(docker.end(), {"-e", variable.name + "=" + variable.value});
  }
  if (arguments.wants_json()) {
    print_json(
        {{"variables", values}, {"docker_arguments", format == "docker" ? Json(docker) : Json()}});
  } else if (format == "docker") {
    std::ranges::transform(docker, docker.begin(), shell_word);
    print_line(fmt::format("{}", fmt::join(docker, " ")));
  } else {
    for (const Variable& variable : variables) {
      print_line(format == "github"
                     ? variable.name + "=" + variable.value
                     : fmt::format("export {}={}", variable.name, shell_word(variable.value)));
    }
  }
}

Result<Exit> env(const Arguments& arguments) {
  const std::string format = arguments.has("--format") ? lower(arguments.one("--format")) : "shell";
  if (std::ranges::count(formats, format) == 0) return unknown_name("format", format, formats);
  const Result<Settings> settings = arguments.load_settings();
  const Result<AdminClient> admin = settings ? AdminClient::connect(arguments) : settings.error();
  Result<MirrorAccess> access =
      admin ? access_to(*admin, *settings, arguments.one("--job")) : admin.error();
  if (!access) return access.error();
  std::string roots;
  MM_TRY(admin->read("/ca.pem", [&](std::string_view piece) {
    roots += piece;
    return Result<void>();
  }));

  const Result<fs::path> folder = folder_for_files(arguments);
  if (!folder) return folder.error();
  std::vector<std::string> docker;
  if (format == "docker") {
    docker = reach_from_container(*admin, *settings, *access);
    docker.insert(docker.end(),
                  {"-v", fmt::format("{}:{}:ro", folder->string(), folder_in_container)});
  }
  const Result<std::vector<Variable>> variables =
      prepare_runner(*access, roots, *folder, format == "docker" ? folder_in_container : *folder);
  if (!variables) return variables.error();
  print_settings(arguments, format, *variables, std::move(docker));
  return Exit::success;
}

}  // namespace

Command env_command() {
  return {
      .name = "env",
      .summary = "Print the settings that send a job through the mirror",
      .example = "docker run $(modelmirror env --format docker --job nightly) IMAGE",
      .scope = Scope::client,
      .parameters =
          {{"--format", "FORMAT",
            "shell (to eval; the default), docker (for docker run) or github (for $GITHUB_ENV)"},
           {"--job", "NAME", "A label for the job's requests"},
           {"--dir", "DIR", "Where to put the CA's files (default: a new temporary folder)"}},
      .run = env};
}

}  // namespace mm::cli
