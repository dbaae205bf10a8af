#include "cli/doctor/facts.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/text.h"
#include "common/url_syntax.h"

namespace mm::cli::doctor {
namespace {

// Takes "/j/JOB" or "/t/TOKEN" off the path's start, and returns its value.
std::string_view take_prefix(std::string_view& path, std::string_view prefix) {
  if (!path.starts_with(prefix)) return "";
  const std::string_view value = cut(path.substr(prefix.size()), '/').first;
  path.remove_prefix(prefix.size() + value.size());
  return value;
}

std::string_view usual_name(std::string_view host) {
  return host == "localhost" ? "127.0.0.1" : host;
}

}  // namespace

std::string Environment::get(std::string_view name) const {
  const auto found = values.find(name);
  return found == values.end() ? "" : found->second;
}

std::vector<std::string> Environment::spellings_of(std::string_view name) const {
  std::vector<std::string> names;
  for (const auto& [other, value] : values) {
    // Lower case sorts last, and is what most clients prefer.
    if (iequals(other, name)) names.insert(names.begin(), other);
  }
  return names;
}

std::vector<std::string> Environment::proxy_names() const {
  std::vector<std::string> names;
  for (const char* kind : {"https_proxy", "http_proxy", "all_proxy"}) {
    for (std::string& name : spellings_of(kind)) names.push_back(std::move(name));
  }
  return names;
}

std::string Environment::case_remark(std::string_view name) const {
  const std::vector<std::string> names = spellings_of(name);
  return has(name) || names.empty() ? "" : fmt::format(" ({} is in the wrong case)", names.front());
}

std::optional<Reference> Reference::parse(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  const bool has_scheme = scheme_end != std::string_view::npos;
  const std::string_view scheme = has_scheme ? text.substr(0, scheme_end) : "http";
  if (has_scheme) text.remove_prefix(scheme_end + 3);
  std::string_view authority = text.substr(0, text.find_first_of("/?#"));
  std::string_view path = text.substr(authority.size());
  // What looks like the host would then be part of a password.
  if (path.find('@') != std::string_view::npos) return std::nullopt;

  Reference reference;
  if (const std::size_t at = authority.rfind('@'); at != std::string_view::npos) {
    const auto [user, password] = cut(authority.substr(0, at), ':');
    reference.user = user;
    reference.password = percent_decode(password);
    authority.remove_prefix(at + 1);
  }
  const Result<Url> origin = Url::parse(fmt::format("{}://{}/", scheme, authority));
  if (!origin) return std::nullopt;
  reference.origin = *origin;
  reference.has_port = !split_authority(authority).port.empty();
  take_prefix(path, "/j/");
  reference.path_token = take_prefix(path, "/t/");
  reference.path = path.ends_with('/') ? path.substr(0, path.size() - 1) : path;
  return reference;
}

bool Reference::leads_to(const Url& server) const {
  return origin.port() == server.port() && usual_name(origin.host()) == usual_name(server.host());
}

}  // namespace mm::cli::doctor
