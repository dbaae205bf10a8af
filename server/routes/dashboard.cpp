#include "server/routes/dashboard.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/crypto.h"
#include "server/routes/web_files.h"

namespace mm {
namespace {

constexpr std::string_view dashboard_prefix = "/ui/";
constexpr std::string_view nonce_mark = "{{nonce}}";

std::string_view type_of_web_file(std::string_view path) {
  if (path.ends_with(".html")) return "text/html; charset=utf-8";
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  return path.ends_with(".svg") ? "image/svg+xml" : "text/plain; charset=utf-8";
}

std::string with_nonce(std::string page, const std::string& nonce) {
  for (std::size_t at = 0; (at = page.find(nonce_mark, at)) != std::string::npos;) {
    page.replace(at, nonce_mark.size(), nonce);
  }
  return page;
}

// Not 'self' for scripts and styles: that would admit whatever is mirrored under this origin.
std::string content_policy(std::string_view nonce) {
  return fmt::format(
      "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src 'self'; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'; trusted-types 'none'",
      nonce);
}

}  // namespace

bool is_dashboard(std::string_view path) {
  return path == "/ui" || path.starts_with(dashboard_prefix);
}

Result<Response> dashboard_file(std::string_view path) {
  const std::string_view name =
      path.size() > dashboard_prefix.size() ? path.substr(dashboard_prefix.size()) : "index.html";
  const std::span<const WebFile> files = web_files();
  const auto file = std::ranges::find(files, name, &WebFile::path);
  if (file == files.end()) {
    return Error{Errc::not_found, "the dashboard has no such file", "open /ui"};
  }
  const std::string nonce = random_hex(16);
  Response response = response_of(type_of_web_file(name), std::string(file->text));
  if (name.ends_with(".html")) response.body = with_nonce(std::move(response.body), nonce);
  response.headers.add("Content-Security-Policy", content_policy(nonce));
  response.headers.add("Cross-Origin-Opener-Policy", "same-origin");
  response.headers.add("Referrer-Policy", "no-referrer");
  response.headers.add("X-Content-Type-Options", "nosniff");
  response.headers.add("Cache-Control", "no-store");
  return response;
}

}  // namespace mm
