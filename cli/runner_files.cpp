#include "cli/runner_files.h"

#include <fmt/format.h>

#include <set>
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

// The roots in the files and folders that these variables name.
std::string roots_named_by(std::initializer_list<const char*> variables) {
  std::set<fs::path> files;
  for (const char* variable : variables) {
    const fs::path named = environment_variable(variable);
    std::error_code no_folder;
    for (const fs::directory_entry& file : fs::directory_iterator(named, no_folder))
      files.insert(fs::canonical(file, no_folder));
    files.insert(named);
  }
  std::string roots;
  for (const fs::path& file : files) {
    const std::string text = text_or_nothing(file);
    if (text.find("-----BEGIN CERTIFICATE-----") != npos && text.find("PRIVATE KEY-----") == npos)
      roots += text + "\n";
  }
  return roots;
}

// Clients fall back from one of these variables to another, so all get the same bundle.
std::string own_roots() {
  return roots_named_by({"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
                         "PIP_CERT", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
                         "NODE_EXTRA_CA_CERTS", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"});
}

// SSL_CERT_FILE replaces the system's roots.
std::string bundle_with(const std::string& roots) {
  return roots_named_by({"SSL_CERT_FILE"}).empty() ? ca_bundle(roots) : roots;
}

std::string first_variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::string value = environment_variable(name); !value.empty()) return value;
  }
  return "";
}

}  // namespace

Result<std::vector<Variable>> prepare_runner(const MirrorAccess& access, std::string_view roots,
                                             const fs::path& folder, const fs::path& seen_as) {
  Disk disk;
  const std::string bundle = bundle_with(own_roots().append(roots));
  // The user's own settings may hold a password, so they stay out of a container.
  const bool is_here = folder == seen_as;
  const std::string wget =
      fmt::format("{}\nca_certificate = {}\n", is_here ? own_wget_settings() : "",
                  (seen_as / ca_bundle_file).string());
  MM_TRY(disk.make_directories(folder));
  MM_TRY(replace_file(disk, folder / ca_file, roots_named_by({"NODE_EXTRA_CA_CERTS"}).append(roots),
                      Readers::everyone));
  MM_TRY(replace_file(disk, folder / ca_bundle_file, bundle, Readers::everyone));
  MM_TRY(
      replace_file(disk, folder / wget_file, wget, is_here ? Readers::owner : Readers::everyone));

  const std::string direct = first_variable({"no_proxy", "NO_PROXY"});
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

Result<void> inherit_network(UpstreamSettings& settings, const fs::path& folder) {
  if (settings.proxy.empty()) {
    settings.proxy = first_variable({"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"});
    settings.http_proxy = first_variable({"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"});
    settings.no_proxy = first_variable({"no_proxy", "NO_PROXY"});
  }
  const std::string roots = own_roots();
  if (roots.empty() || !settings.ca_file.empty()) return {};
  Disk disk;
  settings.roots = folder / "upstream-roots.pem";
  return replace_file(disk, settings.roots, bundle_with(roots), Readers::owner);
}

}  // namespace mm::cli
