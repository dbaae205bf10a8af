#include "cli/doctor/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/doctor/bypass.h"
#include "cli/doctor/trust.h"
#include "common/encoding.h"
#include "common/text.h"
#include "common/url_syntax.h"

namespace mm::cli::doctor {
namespace {

constexpr std::string_view endpoint_variable = "HF_ENDPOINT";
constexpr std::string_view server_variable = "MODELMIRROR_SERVER";
// The mirror dates its certificates back by a day.
constexpr Duration tolerated_lead = 23h;

std::string token_word() {
  return fmt::format(R"("${{{}:?set it to the client token}}")", token_variable);
}

void append(Findings& findings, Findings more) {
  std::ranges::move(more, std::back_inserter(findings));
}

std::vector<std::string> names_of_servers(const Environment& environment) {
  std::vector<std::string> names = environment.proxy_names();
  for (std::string& name : environment.spellings_of(endpoint_variable)) {
    names.push_back(std::move(name));
  }
  names.emplace_back(server_variable);
  return names;
}

// Checks the variables that send clients to the mirror.
class Directions {
 public:
  Directions(const Mirror& mirror, const Runner& runner)
      : mirror_(mirror), runner_(runner), environment_(runner.environment) {}

  [[nodiscard]] Findings record_check() const {
    const auto is_on_its_host = [this](const std::string& name) { return names_its_host(name); };
    if (std::ranges::any_of(environment_.proxy_names(), is_on_its_host)) return by_proxy();
    if (std::ranges::any_of(environment_.spellings_of(endpoint_variable), is_on_its_host)) {
      return by_endpoint();
    }
    return not_set_up();
  }

 private:
  [[nodiscard]] bool names_its_host(std::string_view name) const {
    const std::optional<Reference> named = Reference::parse(environment_.get(name));
    return named && (named->leads_to(mirror_.origin) ||
                     (!named->has_port && named->origin.host() == mirror_.origin.host()));
  }

  [[nodiscard]] Findings by_proxy() const {
    Findings findings;
    check_proxy("https_proxy", "wget and aria2", findings);
    check_proxy("http_proxy", "curl, git, CMake, wget and aria2", findings);
    // Whatever reads these also reads the lower case.
    for (const char* name : {"HTTPS_PROXY", "HTTP_PROXY"}) {
      if (environment_.has(name)) check_proxy(name, "", findings);
    }
    if (runner_.programs.contains("node") && environment_.get("NODE_USE_ENV_PROXY") != "1") {
      findings.push_back({"proxy",
                          "NODE_USE_ENV_PROXY is not 1, so Node's fetch goes past the mirror",
                          {"export NODE_USE_ENV_PROXY=1"}});
    }
    Bypass bypass{.direct = {"localhost", "127.0.0.1"}, .mirrored = runner_.mirrored_hosts};
    // The Hub's own address is reached by proxy like any other.
    const std::optional<Reference> endpoint = Reference::parse(environment_.get(endpoint_variable));
    if (environment_.has(endpoint_variable) &&
        !(endpoint && endpoint->origin.host() == "huggingface.co")) {
      check_endpoint(findings);
      bypass.direct.emplace_back(mirror_.origin.host());
    }
    append(findings, check_bypass(environment_, bypass));
    append(findings, check_trust(mirror_, runner_));
    return findings;
  }

  [[nodiscard]] Findings by_endpoint() const {
    Findings findings = {{.kind = "proxy",
                          .text = "no proxy variable names the mirror, so only Hugging Face's "
                                  "clients and mirror URLs use it",
                          .is_fault = false}};
    check_endpoint(findings);
    Bypass bypass;
    if (!environment_.proxy_names().empty()) bypass.direct.emplace_back(mirror_.origin.host());
    append(findings, check_bypass(environment_, bypass));
    return findings;
  }

  // /env.sh appends to NO_PROXY, so NO_PROXY is fixed first.
  [[nodiscard]] Findings not_set_up() const {
    Findings findings = check_bypass(environment_, {.mirrored = runner_.mirrored_hosts});
    std::string text = "no variable sends clients to this mirror";
    if (const std::vector<std::string> names = environment_.proxy_names(); !names.empty()) {
      text += fmt::format(": {} {}", names.front(), proxy_fault(names.front()));
    }
    // Within $(…), a missing token would end only the subshell.
    const std::string guard = mirror_.needs_token ? fmt::format(": {} && ", token_word()) : "";
    const std::string token = fmt::format(R"("${}")", token_variable);
    findings.push_back({"not_set_up",
                        text,
                        {fmt::format(R"sh({}eval "$(curl -fsS --noproxy '*' {} || echo false)")sh",
                                     guard, url_word("/env.sh", token))}});
    return findings;
  }

  void check_proxy(std::string_view name, std::string_view only_readers, Findings& findings) const {
    std::string fault;
    if (environment_.has(name)) {
      fault = proxy_fault(name);
    } else {
      const std::string remark = environment_.case_remark(name);
      fault = fmt::format("is not set{}, so {} go past the mirror", remark,
                          remark.empty() ? "most clients" : only_readers);
    }
    if (fault.empty()) return;
    findings.push_back({"proxy",
                        fmt::format("{} {}", name, fault),
                        {fmt::format("export {}={}", name, proxy_word())}});
  }

  void check_endpoint(Findings& findings) const {
    const std::string fault = endpoint_fault();
    if (fault.empty()) return;
    const std::string line =
        fmt::format("export {}={}", endpoint_variable, url_word("/hf", token_word()));
    findings.push_back({"hf_endpoint", fmt::format("{} {}", endpoint_variable, fault), {line}});
  }

  // Each of these is empty if there is no fault.
  [[nodiscard]] std::string address_fault(const std::optional<Reference>& named) const {
    if (!named) return "is not an http or https URL";
    if (!named->leads_to(mirror_.origin)) return fmt::format("names {}", named->origin.origin());
    if (named->origin.scheme() == mirror_.origin.scheme()) return "";
    return fmt::format("starts with {}://, but the mirror speaks {}", named->origin.scheme(),
                       mirror_.origin.scheme());
  }

  [[nodiscard]] std::string proxy_fault(std::string_view name) const {
    const std::optional<Reference> named = Reference::parse(environment_.get(name));
    if (named && !named->has_port) return "has no port, and clients differ in which they assume";
    if (std::string fault = address_fault(named); !fault.empty()) return fault;
    if (!mirror_.accepts(named->password)) {
      return named->password.empty() ? "lacks the client token as its password"
                                     : "has a token that the mirror refuses";
    }
    return mirror_.needs_token && named->user.empty() ? "has no user name, so Python sends no token"
                                                      : "";
  }

  [[nodiscard]] std::string endpoint_fault() const {
    if (!environment_.has(endpoint_variable)) {
      return "is not set" + environment_.case_remark(endpoint_variable);
    }
    const std::optional<Reference> named = Reference::parse(environment_.get(endpoint_variable));
    if (std::string fault = address_fault(named); !fault.empty()) return fault;
    if (!istarts_with(environment_.get(endpoint_variable), named->origin.scheme()) ||
        named->path != "/hf") {
      return fmt::format("does not have the form {}/hf", mirror_.origin.origin());
    }
    if (mirror_.accepts(named->path_token)) return "";
    return named->path_token.empty() ? "lacks the client token, as /t/TOKEN before /hf"
                                     : "has a token that the mirror refuses";
  }

  // Copying a sound variable keeps the job's label.
  [[nodiscard]] std::string proxy_word() const {
    for (const std::string& name : environment_.proxy_names()) {
      if (proxy_fault(name).empty()) return fmt::format(R"("${}")", name);
    }
    const Url& origin = mirror_.origin;
    const std::string place =
        fmt::format("{}:{}", split_authority(origin.authority()).host, origin.port());
    return fmt::format("{}://{}{}", origin.scheme(),
                       mirror_.needs_token ? "job:" + token_word() + "@" : "", shell_word(place));
  }

  [[nodiscard]] std::string url_word(std::string_view path, std::string_view token) const {
    return fmt::format("{}{}{}", shell_word(mirror_.origin.origin()),
                       mirror_.needs_token ? fmt::format("/t/{}", token) : "", path);
  }

  const Mirror& mirror_;
  const Runner& runner_;
  const Environment& environment_;
};

Findings check_mirror(const Mirror& mirror) {
  Findings findings;
  if (!mirror.is_ready) {
    findings.push_back({"mirror", "the mirror cannot read its catalog; its log has the cause"});
  }
  if (mirror.ca_has_expired) {
    findings.push_back(
        {"mirror", "the mirror's CA has expired; on the mirror, run: modelmirror ca rotate"});
  }
  if (mirror.clock_lead > tolerated_lead) {
    findings.push_back(
        {"clock", fmt::format("this machine's clock is {} hours behind the mirror's, so its "
                              "certificates are not valid yet; set the clock",
                              std::chrono::floor<std::chrono::hours>(mirror.clock_lead).count())});
  }
  return findings;
}

Findings check_tokens(const Reference& named, const Mirror& mirror, const Environment& environment,
                      bool fixes_need_one) {
  const auto is_refused = [&](const std::string& token) {
    return !token.empty() && !mirror.accepts(token);
  };
  if (is_refused(environment.get(token_variable))) {
    return {{"token", fmt::format("the mirror refuses {}; get its --client-token from its operator",
                                  token_variable)}};
  }
  if (fixes_need_one && !environment.has(token_variable)) {
    return {{"token", fmt::format("the fixes need the mirror's --client-token; put it in {} first",
                                  token_variable)}};
  }
  if (is_refused(named.password) || is_refused(named.path_token)) {
    return {{"token", "the mirror refuses the token in the URL that names it"}};
  }
  return {};
}

}  // namespace

std::string variable_naming_mirror(const Environment& environment) {
  if (environment.has(server_variable)) return std::string(server_variable);
  // Before the proxies, which may be someone else's.
  for (const std::string& name : environment.spellings_of(endpoint_variable)) {
    const std::optional<Reference> endpoint = Reference::parse(environment.get(name));
    if (endpoint && endpoint->path == "/hf") return name;
  }
  const std::vector<std::string> proxies = environment.proxy_names();
  return proxies.empty() ? "" : proxies.front();
}

std::set<std::string> tokens_for(const Reference& mirror, const Environment& environment) {
  std::set<std::string> tokens = {mirror.password, mirror.path_token,
                                  environment.get(token_variable)};
  for (const std::string& name : names_of_servers(environment)) {
    const std::optional<Reference> named = Reference::parse(environment.get(name));
    if (named && named->leads_to(mirror.origin))
      tokens.insert({named->password, named->path_token});
  }
  tokens.erase("");
  return tokens;
}

Finding wrong_scheme(const Url& named, const Environment& environment) {
  const std::string_view spoken = named.scheme() == "http" ? "https" : "http";
  Finding finding{"scheme", fmt::format("the mirror speaks {0}, so its URL starts with {0}://; "
                                        "mend that, and run this again",
                                        spoken)};
  for (const std::string& name : names_of_servers(environment)) {
    const std::optional<Reference> other = Reference::parse(environment.get(name));
    if (other && other->leads_to(named) && other->origin.scheme() != spoken) {
      finding.fix.push_back(fmt::format(R"(export {0}="{1}://${{{0}#*://}}")", name, spoken));
    }
  }
  return finding;
}

Findings diagnose(const Reference& named, const Mirror& mirror, const Runner& runner) {
  Findings findings = check_mirror(mirror);
  append(findings, Directions(mirror, runner).record_check());
  const bool need_token = std::ranges::any_of(fix_lines(findings), [](const std::string& line) {
    return line.find(token_word()) != std::string::npos;
  });
  append(findings, check_tokens(named, mirror, runner.environment, need_token));
  return findings;
}

std::vector<std::string> fix_lines(const Findings& findings) {
  std::vector<std::string> lines;
  for (const Finding& finding : findings) {
    for (const std::string& line : finding.fix) {
      if (std::ranges::find(lines, line) == lines.end()) lines.push_back(line);
    }
  }
  return lines;
}

}  // namespace mm::cli::doctor
