#include "cli/doctor/trust.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/text.h"

namespace mm::cli::doctor {
namespace {

struct Client {
  std::string_view name;
  std::string_view program;                 // Empty for Python, which need not be on PATH.
  std::vector<std::string_view> variables;  // The first that is set counts.
  bool falls_back_on_system = false;
  bool loses_own_roots = false;  // A variable's roots replace the client's own.
};

std::vector<Client> clients() {
  return {
      {"urllib, httpx and huggingface_hub 1.x", "", {"SSL_CERT_FILE", "SSL_CERT_DIR"}, false, true},
      {"requests and huggingface_hub 0.x",
       "",
       {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"},
       false,
       true},
      {"curl", "curl", {"CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"}, true, false},
      {"git", "git", {"GIT_SSL_CAINFO"}, true, false},
      {"Node", "node", {"NODE_EXTRA_CA_CERTS"}, false, false},
  };
}

std::string distrust(std::string_view client, std::string_view setting, const Roots& roots) {
  return fmt::format("{} will not trust the mirror: {} is {}, which {}", client, setting,
                     printable(roots.path),
                     roots.is_readable ? "lacks its current CA" : "gives no certificates");
}

// Each of these is empty if there is no fault.
std::string fault_of(const Client& client, const Mirror& mirror, const Runner& runner) {
  for (const std::string_view name : client.variables) {
    const auto found = runner.roots.find(name);
    if (found == runner.roots.end()) continue;
    const Roots& roots = found->second;
    if (!roots.trusts_mirror) return distrust(client.name, name, roots);
    if (roots.trusts_others || !client.loses_own_roots || !runner.system_roots.trusts_others) {
      return "";
    }
    return fmt::format("{} will trust no host that {} only tunnels: {} has nothing but its CA",
                       client.name, mirror.origin.authority(), name);
  }
  if (client.falls_back_on_system && runner.system_roots.trusts_mirror) return "";
  const std::string_view name = client.variables.front();
  return fmt::format("{} will not trust the mirror: {} is not set{}", client.name, name,
                     runner.environment.case_remark(name));
}

std::string wget_fault(const Runner& runner) {
  const std::optional<Roots>& roots = runner.wget_roots;
  if (runner.system_roots.trusts_mirror || (roots && roots->trusts_mirror)) return "";
  return roots ? distrust("wget", "ca_certificate in its wgetrc", *roots)
               : "wget will not trust the mirror: its wgetrc has no ca_certificate";
}

// A file with the mirror's CA and every root that the clients being fixed had before.
struct Bundle {
  std::vector<std::string> making;  // No line if there is such a file already.
  std::string word;
};

Bundle bundle_for(const std::set<std::string_view>& mended, const Mirror& mirror,
                  const Runner& runner) {
  std::string sound;
  std::vector<std::string> parts;
  for (const auto& [name, roots] : runner.roots) {
    if (!roots.is_file || !roots.trusts_others) continue;
    const std::string word = fmt::format(R"("${}")", name);
    if (roots.trusts_mirror && name != "NODE_EXTRA_CA_CERTS") sound = word;
    if (!roots.trusts_mirror && mended.contains(name)) parts.push_back(word);
  }
  if (!sound.empty() && parts.empty()) return {.word = sound};

  if (runner.system_roots.is_readable) parts.push_back(shell_word(runner.system_roots.path));
  std::string copying;
  for (const std::string& part : parts) copying += fmt::format("cat <{} && echo && ", part);
  // A failure leaves the variable empty, which stops the lines that use it.
  return {{fmt::format(R"(modelmirror_ca=$(mktemp) && {{ {}curl -fsS --noproxy '*' {}/ca.pem; }} )"
                       R"(>"$modelmirror_ca" || modelmirror_ca=)",
                       copying, shell_word(mirror.origin.origin()))},
          R"("${modelmirror_ca:?}")"};
}

std::string wget_fix(const Bundle& bundle) {
  return fmt::format(
      R"(modelmirror_rc=$(mktemp) && {{ cat "${{WGETRC:-$HOME/.wgetrc}}" 2>/dev/null || :; )"
      R"(printf '\nca_certificate = %s\n' {}; }} >"$modelmirror_rc" && )"
      R"(export WGETRC="$modelmirror_rc")",
      bundle.word);
}

// For the clients that no variable can set up.
void add_remarks(const Runner& runner, Findings& findings) {
  if (runner.programs.contains("aria2c") && !runner.system_roots.trusts_mirror) {
    findings.push_back({.kind = "ca",
                        .text = R"(aria2c needs --ca-certificate="$SSL_CERT_FILE")",
                        .is_fault = false});
  }
  if (runner.programs.contains("java")) {
    findings.push_back({.kind = "ca",
                        .text = "Java reads none of these variables, and was not checked",
                        .is_fault = false});
  }
}

}  // namespace

std::string wget_ca_file(std::string_view settings) {
  std::string file;
  for (const std::string_view line : split(settings, '\n')) {
    const auto [spelling, value] = cut(line, '=');
    std::string name = lower(trim(spelling));
    std::erase_if(name, [](char c) { return c == '_' || c == '-'; });
    if (name == "cacertificate") file = trim(value);
  }
  return file;
}

Findings check_trust(const Mirror& mirror, const Runner& runner) {
  std::vector<std::pair<std::string_view, std::string>> faults;
  std::set<std::string_view> mended;
  for (const Client& client : clients()) {
    if (!client.program.empty() && !runner.programs.contains(client.program)) continue;
    std::string fault = fault_of(client, mirror, runner);
    if (fault.empty()) continue;
    faults.emplace_back(client.variables.front(), std::move(fault));
    mended.insert(client.variables.begin(), client.variables.end());
  }

  const Bundle bundle = bundle_for(mended, mirror, runner);
  Findings findings;
  const auto add = [&](std::string text, std::string line) {
    findings.push_back({"ca", std::move(text), bundle.making});
    findings.back().fix.push_back(std::move(line));
  };
  for (auto& [name, fault] : faults) {
    add(std::move(fault), fmt::format("export {}={}", name, bundle.word));
  }
  if (std::string fault = wget_fault(runner); !fault.empty() && runner.programs.contains("wget")) {
    add(std::move(fault), wget_fix(bundle));
  }
  add_remarks(runner, findings);
  return findings;
}

}  // namespace mm::cli::doctor
