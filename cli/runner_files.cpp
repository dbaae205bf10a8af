#include "cli/runner_files.h"

#include <fmt/format.h>

#include "common/disk.h"
#include "common/text.h"
#include "config/machine.h"

namespace mm::cli {
namespace {

std::string text_or_nothing(const fs::path& file) {
  const Result<std::string> text = read_text(file);
  return text ? *text : "";
}

std::string own_wget_settings() {
  const std::string named = environment_variable("WGETRC");
  return text_or_nothing(named.empty() ? environment_variable("HOME") + "/.wgetrc" : named);
}

}  // namespace

Result<std::vector<Variable>> prepare_runner(const MirrorAccess& access, std::string_view roots,
                                             const fs::path& folder, const fs::path& seen_as) {
  Disk disk;
  const std::string own_roots = text_or_nothing(environment_variable("SSL_CERT_FILE"));
  const std::string bundle =
      own_roots.empty() ? ca_bundle(roots) : fmt::format("{}\n{}", own_roots, roots);
  // The user's own settings may hold a password, so they stay out of a container.
  const bool is_here = folder == seen_as;
  const std::string wget =
      fmt::format("{}\nca_certificate = {}\n", is_here ? own_wget_settings() : "",
                  (seen_as / ca_bundle_file).string());
  MM_TRY(disk.make_directories(folder));
  MM_TRY(replace_file(disk, folder / ca_file, roots, Readers::everyone));
  MM_TRY(replace_file(disk, folder / ca_bundle_file, bundle, Readers::everyone));
  MM_TRY(
      replace_file(disk, folder / wget_file, wget, is_here ? Readers::owner : Readers::everyone));

  std::string direct = environment_variable("no_proxy");
  if (direct.empty()) direct = environment_variable("NO_PROXY");
  std::vector<Variable> variables = runner_variables(access);
  for (Variable& variable : variables) {
    if (variable.is_file) variable.value = seen_as / variable.value;
    if (!iequals(variable.name, "no_proxy")) continue;
    for (const std::string_view host : split(direct, ',')) {
      if (host != "*") variable.value += "," + printable(host);
    }
  }
  return variables;
}

}  // namespace mm::cli
