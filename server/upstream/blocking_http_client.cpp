#include "server/upstream/blocking_http_client.h"

#include <fmt/format.h>

#include "common/text.h"
#include "server/upstream/curl_options.h"
#include "server/upstream/roots.h"

namespace mm {
namespace {

constexpr std::size_t largest_response = 256 * mib;

struct Progress {
  const std::atomic<bool>& is_cancelled;
  Duration timeout;
  Instant last_news = now();
  curl_off_t bytes = 0;
  bool is_silent = false;
};

int on_progress(void* state, curl_off_t /*to_get*/, curl_off_t got, curl_off_t /*to_send*/,
                curl_off_t sent) {
  Progress& progress = *static_cast<Progress*>(state);
  if (std::exchange(progress.bytes, got + sent) != got + sent) progress.last_news = now();
  progress.is_silent = now() - progress.last_news >= progress.timeout;
  return progress.is_silent || progress.is_cancelled ? 1 : 0;
}

std::size_t on_header(char* bytes, std::size_t /*one*/, std::size_t count, void* reply) {
  const auto [name, value] = cut({bytes, count}, ':');
  if (!value.empty())
    static_cast<BlockingHttpClient::Reply*>(reply)->headers.add(trim(name), trim(value));
  return count;
}

std::size_t on_body(char* bytes, std::size_t /*one*/, std::size_t count, void* reply) {
  std::string& body = static_cast<BlockingHttpClient::Reply*>(reply)->body;
  return body.append(bytes, count).size() <= largest_response ? count : 0;
}

CurlList describe(CURL* handle, const BlockingHttpClient::Message& message) {
  curl_easy_setopt(handle, CURLOPT_URL, message.url.c_str());
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, message.method.c_str());
  if (message.method == "HEAD") curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  if (message.method == "PUT" || message.method == "POST") {
    // libcurl takes a null body as an order to read standard input.
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, message.body.empty() ? "" : message.body.data());
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, std::ssize(message.body));
  }
  std::vector<std::string> lines;
  for (const Header& field : message.headers) lines.push_back(field.name + ": " + field.value);
  sign(handle, message.signing, message.body, lines);
  CurlList fields = curl_list(lines);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, fields.get());
  return fields;
}

CurlList route(CURL* handle, const UpstreamSettings& settings) {
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
  // The environment may name this very mirror as the proxy.
  curl_easy_setopt(handle, CURLOPT_PROXY, "");
  trust_roots(handle, settings);
  CurlList routes = curl_list(routes_to_own(settings));
  curl_easy_setopt(handle, CURLOPT_CONNECT_TO, routes.get());
  return routes;
}

}  // namespace

Result<BlockingHttpClient::Reply> BlockingHttpClient::call(const Message& message) {
  if (is_cancelled_) return Error{Errc::timeout, "the mirror is shutting down"};
  Handle owner = borrow();
  CURL* const handle = owner.get();
  const CurlList routes = route(handle, settings_);
  const CurlList fields = describe(handle, message);

  Reply reply;
  Progress progress{is_cancelled_, message.timeout};
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &progress);
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &reply);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &reply);
  const CURLcode code = curl_easy_perform(handle);

  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  give_back(std::move(owner));
  if (code == CURLE_OK) return reply;
  if (progress.is_silent) {
    return Error{Errc::timeout, fmt::format("no answer in {}", format_duration(message.timeout))};
  }
  return Error{Errc::unreachable, curl_easy_strerror(code)};
}

BlockingHttpClient::Handle BlockingHttpClient::borrow() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(curl_easy_init(), curl_easy_cleanup);
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  if (!handle) throw std::bad_alloc();
  return handle;
}

void BlockingHttpClient::give_back(Handle handle) {
  curl_easy_reset(handle.get());  // Its connection stays open.
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
}

}  // namespace mm
