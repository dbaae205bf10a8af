#include "server/routes/runner_setup.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/file.h"
#include "common/ip.h"
#include "common/text.h"
#include "config/machine.h"
#include "server/protocols/adapters.h"
#include "server/routes/admission.h"

namespace mm {
namespace {

// Single addresses too, as wget, urllib and httpx know no CIDR. An IPv6 CIDR or "[::1]" would
// crash huggingface_hub.
constexpr std::string_view direct_hosts =
    "localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8,169.254.169.254,169.254.170.2,169.254.0.0/16";

std::string proxy_url(const MirrorAccess& access) {
  std::string login;
  if (!access.job.empty() || !access.token.empty()) {
    // Python sends no login unless it has both parts.
    login = fmt::format("{}:{}@", percent_encode(access.job.empty() ? unnamed_job : access.job),
                        access.token.empty() ? "none" : access.token);
  }
  // Some clients take a proxy without a port to be on 1080.
  const Url& server = access.server;
  const bool is_ipv6 = server.host().find(':') != std::string_view::npos;
  return fmt::format(fmt::runtime(is_ipv6 ? "{}://{}[{}]:{}" : "{}://{}{}:{}"), server.scheme(),
                     login, server.host(), server.port());
}

std::string export_line(const Variable& variable) {
  std::string value = shell_word(variable.value);
  if (variable.is_file) value = fmt::format(R"("$modelmirror_dir"/{})", value);
  if (iequals(variable.name, "no_proxy"))
    value += R"("${modelmirror_direct:+,$modelmirror_direct}")";
  return fmt::format("export {}={} &&\n", variable.name, value);
}

}  // namespace

bool is_loopback(const Url& url) {
  return url.host() == "localhost" ||
         IpAddress::parse(url.host()).value_or(IpAddress()).is_loopback();
}

std::string mirror_prefix(const MirrorAccess& access) {
  std::string prefix(access.server.origin());
  if (!access.job.empty()) prefix += "/j/" + percent_encode(access.job);
  if (!access.token.empty()) prefix += "/t/" + access.token;
  return prefix;
}

std::vector<Variable> runner_variables(const MirrorAccess& access) {
  std::vector<Variable> variables;
  for (const char* name : {"http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"}) {
    variables.push_back({name, proxy_url(access)});
  }
  for (const char* name : {"no_proxy", "NO_PROXY"}) {
    variables.push_back({name, fmt::format("{},{}", direct_hosts, access.server.host())});
  }
  for (const char* name :
       {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO",
        "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY"}) {
    variables.push_back({name, std::string(ca_bundle_file), true});
  }
  variables.push_back({"NODE_EXTRA_CA_CERTS", std::string(ca_file), true});
  variables.push_back({"NODE_USE_ENV_PROXY", "1"});
  // A client sends its token to the endpoint as it is. By proxy, that stays inside TLS.
  if (access.server.scheme() == "https" || is_loopback(access.server)) {
    for (const RepositoryProtocol* protocol : repository_protocols()) {
      const RepositoryProtocol::Names& names = protocol->names();
      variables.push_back({std::string(names.endpoint_variable),
                           fmt::format("{}/{}", mirror_prefix(access), names.mount)});
    }
  }
  variables.push_back({"WGETRC", std::string(wget_file), true});
  return variables;
}

// One && list, so that its status tells of any failure without ending the caller's shell.
std::string setup_script(const MirrorAccess& access, std::string_view trusted_roots) {
  std::string script = fmt::format(
      R"(modelmirror_dir=$(mktemp -d "${{TMPDIR:-/tmp}}/modelmirror.XXXXXX") &&
chmod 755 "$modelmirror_dir" &&
printf '%s' {roots} >"$modelmirror_dir/{ca}" &&
{{
  for modelmirror_roots in "${{SSL_CERT_FILE:-}}" {system}; do
    if [ -r "$modelmirror_roots" ]; then cat "$modelmirror_roots" && echo && break; fi
  done
  cat "$modelmirror_dir/{ca}"
}} >"$modelmirror_dir/{bundle}" &&
{{
  cat "${{WGETRC:-${{HOME:-}}/.wgetrc}}" 2>/dev/null || :
  printf '\nca_certificate = %s\n' "$modelmirror_dir/{bundle}"
}} | (umask 077 && cat >"$modelmirror_dir/{wget}") &&
modelmirror_direct=${{no_proxy:-${{NO_PROXY:-}}}} &&
)",
      fmt::arg("roots", shell_word(trusted_roots)), fmt::arg("ca", ca_file),
      fmt::arg("system", fmt::format("{}", fmt::join(system_bundles, " "))),
      fmt::arg("bundle", ca_bundle_file), fmt::arg("wget", wget_file));
  for (const Variable& variable : runner_variables(access)) script += export_line(variable);
  return script + "unset modelmirror_dir modelmirror_roots modelmirror_direct\n";
}

std::string ca_bundle(std::string_view trusted_roots) {
  const Result<std::string> roots = read_text(system_roots());
  return roots ? fmt::format("{}\n{}", *roots, trusted_roots) : std::string(trusted_roots);
}

}  // namespace mm
