#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/clock.h"
#include "common/url.h"

// What `doctor` learns by looking (examination.h), and then judges without I/O (diagnosis.h).
namespace mm::cli::doctor {

constexpr std::string_view token_variable = "MODELMIRROR_CLIENT_TOKEN";

// The variables that are not empty.
struct Environment {
  std::map<std::string, std::string, std::less<>> values;

  [[nodiscard]] bool has(std::string_view name) const { return values.contains(name); }
  [[nodiscard]] std::string get(std::string_view name) const;
  // Those that are set and have this name in any case.
  [[nodiscard]] std::vector<std::string> spellings_of(std::string_view name) const;
  // Like spellings_of(), for every kind of proxy variable, the one for https first.
  [[nodiscard]] std::vector<std::string> proxy_names() const;
  // Empty, or a remark for a variable that is unset while a misspelling of it is set.
  [[nodiscard]] std::string case_remark(std::string_view name) const;
};

// A server, as a variable names it. Only `origin` may be shown: any other part could be a token.
struct Reference {
  Url origin;
  bool has_port = false;
  std::string user;
  std::string password;
  std::string path_token;
  std::string path;  // Less /j/JOB, /t/TOKEN and a final slash.

  static std::optional<Reference> parse(std::string_view text);
  // Whether the host and port are that server's.
  [[nodiscard]] bool leads_to(const Url& server) const;
};

struct Mirror {
  Url origin;
  std::string version;
  std::string ca_pem;
  bool is_ready = true;
  bool ca_has_expired = false;
  Duration clock_lead{};  // How far the mirror's clock is ahead of ours.
  bool needs_token = false;
  // The tokens on this machine that the mirror accepts.
  std::set<std::string, std::less<>> good_tokens;

  [[nodiscard]] bool accepts(std::string_view token) const {
    return !needs_token || good_tokens.contains(token);
  }
};

// A file or a folder of certificates.
struct Roots {
  std::string path;
  bool is_readable = false;
  bool is_file = false;
  bool trusts_mirror = false;
  bool trusts_others = false;
};

struct Runner {
  Environment environment;
  std::set<std::string, std::less<>> programs;      // The clients that are on PATH.
  std::map<std::string, Roots, std::less<>> roots;  // By the variable that names them.
  Roots system_roots;
  std::optional<Roots> wget_roots;
  std::vector<std::string> mirrored_hosts;
};

struct Finding {
  std::string_view kind;
  std::string text;
  std::vector<std::string> fix;  // Lines for a POSIX shell. Findings may share one.
  bool is_fault = true;          // False for a finding that is only informational.
};

using Findings = std::vector<Finding>;

}  // namespace mm::cli::doctor
