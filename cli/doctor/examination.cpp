#include "cli/doctor/examination.h"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <algorithm>

#include "cli/admin_client.h"
#include "cli/doctor/trust.h"
#include "common/encoding.h"
#include "common/event_loop.h"
#include "common/text.h"
#include "config/machine.h"
#include "config/presets.h"

namespace mm::cli::doctor {
namespace {

constexpr Duration page_timeout = 10s;
constexpr std::size_t page_limit = 1 * mib;
constexpr std::string_view product = "modelmirror";

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

struct Page {
  UpstreamHead head;
  std::string body;

  [[nodiscard]] bool is_mirror_error() const {
    return head.headers.get("Proxy-Status").starts_with(product);
  }
  [[nodiscard]] bool is_front_page() const {
    return head.status == 200 && body.starts_with(fmt::format("{} ", product));
  }
};

Task<Result<Page>> fetch_page(const UpstreamConfig& upstream_config, const Outgoing& request) {
  const Instant deadline = now() + page_timeout;
  Exchange exchange(co_await this_executor(), upstream_config, request);
  const Result<UpstreamHead> head = co_await exchange.head(page_timeout);
  if (!head) co_return head.error();
  Page page{*head};
  while (page.body.size() < page_limit && now() < deadline) {
    const Result<std::string_view> piece = co_await exchange.read(page_timeout);
    if (!piece) co_return piece.error();
    if (piece->empty()) break;
    page.body += *piece;
  }
  co_return page;
}

Error advice_for(const Error& error) {
  std::string remedy =
      "check the port, that the mirror runs, that its --listen is not on loopback only, and any "
      "firewall";
  if (error.code == Errc::dns) remedy = "check the host's name, and this machine's DNS";
  if (error.code == Errc::tls) {
    remedy = "use the name in its --tls-cert, and put that certificate's CA in SSL_CERT_FILE";
  }
  return {error.code, "cannot reach the mirror: " + error.cause, remedy};
}

Result<Page> get_page(std::string_view origin, std::string_view path) {
  const Result<Url> url = Url::parse(fmt::format("{}{}", origin, path));
  // Url::parse's error is not passed on, since it may quote a token.
  if (!url) return Error{Errc::invalid, "a token is too long for a URL", "check the variables"};
  const UpstreamConfig upstream_config = direct_upstream();
  const Outgoing request{.url = *url};
  Result<Page> page = run_here(fetch_page(upstream_config, request));
  return page ? std::move(page) : advice_for(page.error());
}

bool speaks_other_scheme(const Url& origin, const Result<Page>& front) {
  if (origin.scheme() == "http")
    return front && front->is_mirror_error() && front->head.status == 400;
  if (front || front.error().code != Errc::broken_off) return false;
  const Result<Page> plain = get_page(fmt::format("http://{}", origin.authority()), "/");
  return plain && (plain->is_front_page() || plain->is_mirror_error());
}

Result<Page> front_page_of(const Url& origin) {
  Result<Page> front = get_page(origin.origin(), "/");
  if (speaks_other_scheme(origin, front))
    return Error{Errc::conflict, "it speaks the other scheme"};
  if (!front || front->is_front_page()) return front;
  if (front->is_mirror_error() && front->head.status == 403) {
    return Error{Errc::forbidden, "the mirror does not admit this machine",
                 "add its address, which the mirror has just logged, with --allow-client"};
  }
  if (front->is_mirror_error()) {
    return Error{Errc::busy, "the mirror answers " + front->head.reason, "try again"};
  }
  return Error{
      Errc::protocol,
      fmt::format("{} answers {}, but not as a mirror does", origin.origin(), front->head.status),
      "give the mirror's own address: modelmirror doctor URL"};
}

std::vector<Certificate> certificates_in(std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  std::vector<Certificate> certificates;
  // An empty password, or OpenSSL would ask the terminal for one.
  std::string password;
  while (X509* read = PEM_read_bio_X509(input.get(), nullptr, nullptr, password.data())) {
    certificates.emplace_back(read, X509_free);
  }
  return certificates;
}

// `mirror_cas` starts with the one that signs.
Roots examine_roots(const std::string& path, const std::vector<Certificate>& mirror_cas) {
  std::error_code ignored;
  Roots roots{.path = path, .is_file = fs::is_regular_file(path, ignored)};
  const std::unique_ptr<X509_STORE, decltype(&X509_STORE_free)> store(X509_STORE_new(),
                                                                      X509_STORE_free);
  if (roots.is_file) {
    roots.is_readable = X509_STORE_load_file(store.get(), path.c_str()) == 1;
  } else if (fs::is_directory(cut(path, ':').first, ignored)) {
    roots.is_readable = X509_STORE_load_path(store.get(), path.c_str()) == 1;
  }
  if (!roots.is_readable) return roots;

  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              X509_STORE_CTX_free);
  roots.trusts_mirror =
      X509_STORE_CTX_init(check.get(), store.get(), mirror_cas.front().get(), nullptr) == 1 &&
      X509_verify_cert(check.get()) == 1;
  // The store holds each certificate once. A folder's are loaded lazily, so they are not counted.
  for (const Certificate& own : mirror_cas) X509_STORE_add_cert(store.get(), own.get());
  roots.trusts_others = !roots.is_file || sk_X509_OBJECT_num(X509_STORE_get0_objects(store.get())) >
                                              std::ssize(mirror_cas);
  return roots;
}

bool is_on_path(std::string_view program, std::string_view folders) {
  return std::ranges::any_of(split(folders, ':'), [&](std::string_view folder) {
    return ::access((fs::path(folder) / program).c_str(), X_OK) == 0;
  });
}

// Clients may not read the map, so the `models` preset's hosts are used instead.
std::vector<std::string> usual_homes_of_models() {
  const Result<std::vector<Rule>> rules = preset_rules("models");
  std::vector<std::string> hosts;
  for (const Rule& rule : rules.value()) {
    hosts.emplace_back(split(rule.match.str(), '/').at(1));
  }
  return hosts;
}

}  // namespace

Environment read_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto [name, value] = cut(*entry, '=');
    if (!value.empty()) environment.values.emplace(name, value);
  }
  return environment;
}

Result<Mirror> examine_mirror(const Url& origin, const std::set<std::string>& tokens) {
  const Result<Page> front = front_page_of(origin);
  const Result<Page> ca = front ? get_page(origin.origin(), "/ca.pem") : front.error();
  const Result<Page> ready = ca ? get_page(origin.origin(), "/readyz") : ca.error();
  const Result<Page> setup = ready ? get_page(origin.origin(), "/env.sh") : ready.error();
  if (!setup) return setup.error();
  const std::vector<Certificate> cas = certificates_in(ca->body);
  if (cas.empty()) {
    return Error{Errc::protocol, fmt::format("{}/ca.pem has no certificate", origin.origin()),
                 "let whatever stands before the mirror pass that path on"};
  }

  const Time time = wall_time();
  Mirror mirror{
      .origin = origin,
      .version = printable(cut(front->body, '\n').first.substr(product.size() + 1, 40)),
      .ca_pem = ca->body,
      .is_ready = ready->head.status != 503,
      .ca_has_expired = X509_cmp_current_time(X509_get0_notAfter(cas.front().get())) < 0,
      .clock_lead = parse_http_date(front->head.headers.get("Date")).value_or(time) - time,
      .needs_token = setup->head.status == 403};
  if (!mirror.needs_token) return mirror;
  for (const std::string& token : tokens) {
    const Result<Page> tried =
        get_page(origin.origin(), fmt::format("/t/{}/env.sh", percent_encode(token)));
    if (!tried) return tried.error();
    if (tried->head.status == 200) mirror.good_tokens.insert(token);
  }
  return mirror;
}

Runner examine_runner(Environment environment, const Mirror& mirror) {
  const std::vector<Certificate> cas = certificates_in(mirror.ca_pem);
  Runner runner{.system_roots = examine_roots(system_roots().string(), cas),
                .mirrored_hosts = usual_homes_of_models()};
  for (const std::string_view name : root_variables) {
    if (environment.has(name))
      runner.roots.emplace(name, examine_roots(environment.get(name), cas));
  }
  for (const std::string_view program : client_programs) {
    if (is_on_path(program, environment.get("PATH"))) runner.programs.emplace(program);
  }
  const Result<std::string> wget_settings = read_text(
      environment.has("WGETRC") ? environment.get("WGETRC") : environment.get("HOME") + "/.wgetrc");
  if (std::string file = wget_settings ? wget_ca_file(*wget_settings) : ""; !file.empty()) {
    if (file.starts_with("~/")) file.replace(0, 1, environment.get("HOME"));
    runner.wget_roots = examine_roots(file, cas);
  }
  runner.environment = std::move(environment);
  return runner;
}

}  // namespace mm::cli::doctor
