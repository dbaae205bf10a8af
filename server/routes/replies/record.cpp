#include "server/routes/replies/record.h"

#include <fmt/ranges.h>
#include "config/optional_requests.h"
#include "config/recording.h"
#include "config/reply_files.h"
#include "server/http/messages.h"
#include "server/policy/client_fields.h"
#include "server/protocols/adapters.h"
#include "server/routes/driver/driver.h"
#include "server/routes/replies/recorder.h"
#include "server/routes/replies/replay.h"
#include "server/upstream/reply_fetch.h"

namespace mm {
namespace {

class RecordedRequest {
 public:
  explicit RecordedRequest(RoutedRequest& routed) : routed_(routed) {}

  Task<Result<void>> serve() {
    const Routing& routing = routed_.routing;
    if (!request_.only_reads() || has_secret_query(url_.str()) ||
        !recorder_.possible_credentials(request_.headers).empty())
      recorder_.distrust_cookies(request_.headers);
    if (routing.mapping == nullptr && is_stable_link(url_)) co_return co_await serve_link();
    if (routing.mapping == nullptr && is_telemetry(url_)) co_return co_await pass();
    if (rule_ != nullptr && rule_->action == Action::pass) co_return co_await routed_.pass();
    if (request_.only_reads() && request_.has_body) {
      recorder_.add_gap(key(), "it is a GET with a body", "send it as a POST");
      co_return co_await pass();
    }
    if (!request_.only_reads() && !routing.resource) co_return co_await serve_post();

    if (is_named_as_file()) {
      Result<void> served = co_await serve_as_file(std::nullopt);
      if (served || served.error().code != Errc::needs_client) co_return served;
      may_be_file_ = false;
    }
    if (!is_signed_request(request_.headers)) co_return co_await serve_as_reply();
    recorder_.add_gap(key(), "its signature is valid for only this request",
                      "do that outside the job");
    co_return co_await pass();
  }

 private:
  [[nodiscard]] bool has_own_record_rule() const {
    return rule_ != nullptr && rule_->action == Action::record && !is_built_in(*rule_);
  }

  [[nodiscard]] bool is_named_as_file() const {
    const Routing& routing = routed_.routing;
    if (routing.mapping != nullptr || routing.resource) return true;
    if (rule_ == nullptr || routing.disposition != Routing::Disposition::mirror)
      return !range_in(request_.headers).empty() && !is_package_index(url_);
    // A package's name may have a dot in it.
    return !is_guess(*rule_) || request_.headers.get("Accept").find("json") == npos;
  }

  [[nodiscard]] ReplyKey key() const {
    return reply_key(request_.method, url_, request_.headers, routed_.body.value_or(""));
  }

  Task<Result<void>> pass() {
    context_.is_listed = false;
    return routed_.pass();
  }

  // The job may also write to a link that it was given, or add to its query.
  Task<Result<void>> serve_link() {
    const auto [start, added] = cut(url_.str(), '&');
    const Url stable = Url::parse(start).value();
    const std::optional<Url> known = recorder_.signed_link_for(stable);
    Result<Url> link = known.value_or(Url());
    if (!known)
      link = co_await renew_link(services_.upstream_config, routed_.map.file->replies, stable);
    if (link && !added.empty()) link = Url::parse(fmt::format("{}&{}", link->spelling(), added));
    if (!link) co_return link.error();
    if (request_.only_reads()) co_return co_await routed_.serve_link(*link);
    context_.is_listed = false;
    recorder_.add_gap({.method = "POST", .url = url_}, "the job writes to a signed link",
                      "do that outside the job");
    const Forwarding forwarding = routed_.forwarding();
    co_return co_await pass_through(context_, *link, forwarding, services_.upstream_config);
  }

  Task<Result<void>> serve_post() {
    Result<bool> is_read = has_own_record_rule() || may_be_query(url_);
    if (*is_read) is_read = co_await read_query(routed_);
    if (!is_read) co_return is_read.error();
    if (*is_read && (has_own_record_rule() || is_query(url_, *routed_.body)) &&
        is_utf8_text(*routed_.body)) {
      may_be_file_ = false;
      co_return co_await serve_as_reply();
    }
    recorder_.add_gap(
        {.method = "POST", .url = url_}, fmt::format("a {} may change something", request_.method),
        fmt::format(
            R"(if it is a POST of up to {} of text that only reads, give it a rule with "action": "record")",
            format_size(max_query_size)));
    co_return co_await pass();
  }

  // A job may ask for a file that is not there, and must then be told the same when it is replayed.
  Task<Result<void>> serve_as_file(std::optional<Sha256> pin) {
    const Routing& routing = routed_.routing;
    context_.is_listed = true;
    Target target = routed_.target();
    if (pin) target.pin = pin;
    Task<Result<void>> serving = routing.resource
                                     ? driver::serve(services_, context_, routed_.map, routing)
                                     : routed_.serve_file(std::move(target));
    Result<void> served = co_await std::move(serving);
    if (served) recorder_.note_served(key(), specific_accept(request_.headers));
    if (served || served.error().code != Errc::upstream_refused ||
        is_expected_absence(served.error()) || routing.mapping != nullptr ||
        routing.snapshot != nullptr || has_secret_query(url_.str()))
      co_return served;
    context_.is_listed = false;
    const Document refusal{served.error().upstream_status, served.error().headers};
    RecordedReply reply = capture(key(), refusal).reply;
    const Result<void> added = co_await services_.disk.run(&Recorder::add, recorder_, reply);
    co_return added ? served : added;
  }

  Task<Result<void>> serve_as_reply() {
    context_.is_listed = false;
    if (has_own_record_rule() ? has_credential_query(url_.str()) : has_secret_query(url_.str())) {
      recorder_.add_secret_url(url_);
      co_return co_await pass();
    }
    Result<std::optional<Document>> response = co_await ask(fields_for_upstream(request_));
    if (response && !*response && may_be_file_ && kind_ != ResponseKind::stream) {
      Result<void> served = co_await serve_as_file(std::nullopt);
      if (served || served.error().code != Errc::needs_client) co_return served;
      may_be_file_ = false;
      co_return co_await serve_as_reply();
    }
    if (!response) {
      recorder_.add_gap(key(), response.error().cause, "record again", Recorder::Gap::passing);
      co_return response.error();
    }
    if (*response) co_return co_await record_and_send(**response);
    recorder_.add_gap(
        key(), fmt::format("its response is a stream, or is over {}", format_size(max_reply_size)),
        "change the job");
    co_return co_await pass();
  }

  // Empty if the response is no reply.
  Task<Result<std::optional<Document>>> ask(Headers fields) {
    const std::string body = routed_.body.value_or("");
    const ReplyKey asked = key();
    Outgoing request = request_for_reply(asked, std::move(fields), services_.settings.upstream);
    request.body_size = body.size();
    request.is_clients_own = true;
    const HeadFilter is_reply = [&](const UpstreamHead& head) {
      kind_ = response_kind(asked, head);
      return kind_ == ResponseKind::reply || (kind_ == ResponseKind::file && !may_be_file_);
    };
    co_return co_await fetch_document(services_.upstream_config, request, body, is_reply);
  }

  // The reply that anyone gets. Empty if there is no telling.
  Task<std::optional<RecordedReply>> ask_anonymously(const Headers& credentials) {
    Headers fields = fields_for_upstream(request_);
    for (const Header& field : credentials) fields.remove(field.name);
    const Result<std::optional<Document>> response = co_await ask(std::move(fields));
    if (!response || !*response) co_return std::nullopt;
    const ReplyKey asked = key();
    Capture seen = co_await services_.disk.run(capture, asked, **response);
    co_return std::move(seen.reply);
  }

  Task<Result<void>> record_and_send(Document& response) {
    const ReplyKey asked = key();
    if (is_passing_failure(response.status)) {
      recorder_.add_gap(asked, fmt::format("upstream answered {}", response.status), "record again",
                        Recorder::Gap::passing);
      co_return co_await send_as_it_is(response);
    }
    Capture seen = co_await services_.disk.run(capture, asked, response);
    const bool is_secret = co_await services_.disk.run(holds_secret, seen.reply);
    if (is_secret) {
      recorder_.add_gap(asked, "the request or its reply holds a secret", "log in before the job");
      co_return co_await send_as_it_is(response);
    }
    if (const Headers credentials = recorder_.possible_credentials(request_.headers);
        credentials.empty()) {
      recorder_.note_guest_cookies(response.fields);
    } else {
      const std::optional<RecordedReply> anyones = co_await ask_anonymously(credentials);
      if (!anyones || !are_same(*anyones, seen.reply))
        co_return co_await serve_private(response, anyones ? anyones->status : 0);
      seen.reply = *anyones;
    }

    // The job gets what a replay will give it, so that it follows the stable links.
    recorder_.note_links(seen.links);
    response.body = *seen.reply.text;
    for (const std::string_view name : {"Location", "Link"}) {
      if (seen.reply.headers.has(name)) response.fields.set(name, seen.reply.headers.get(name));
    }
    const Result<void> added = co_await services_.disk.run(&Recorder::add, recorder_, seen.reply);
    if (!added) co_return added;
    co_return co_await send_as_it_is(response, Outcome::miss);
  }

  // A lock holds only the status of a private refusal, and only the hash of a private body.
  Task<Result<void>> serve_private(Document& response, int anonymous_status) {
    if (response.status >= 400) {
      RecordedReply refusal = capture(key(), {response.status}).reply;
      const Result<void> added = co_await services_.disk.run(&Recorder::add, recorder_, refusal);
      if (!added) co_return added;
      co_return co_await send_as_it_is(response);
    }
    if (may_be_file_ && anonymous_status / 100 == 4) {
      const bool is_body = response.status == 200;
      Result<void> served =
          co_await serve_as_file(is_body ? std::optional(Sha256::of(response.body)) : std::nullopt);
      if (served || context_.client.status() != 0) co_return served;
      context_.is_listed = false;
    }
    std::vector<std::string> names;
    for (const Header& field : recorder_.possible_credentials(request_.headers))
      names.push_back(printable(field.name));
    recorder_.add_gap(key(),
                      fmt::format("its reply is another without {}, so it may be private",
                                  fmt::join(names, " and ")),
                      "record without that");
    co_return co_await send_as_it_is(response);
  }

  Task<Result<void>> send_as_it_is(Document& document, Outcome outcome = Outcome::passed) {
    const Result<void> allowed = co_await services_.mirror.policy().check_body(
        context_, url_, document.fields, document.body);
    if (!allowed) co_return allowed;
    context_.outcome = outcome;
    const Response response{
        .status = document.status,
        .headers = fields_for_client(document.fields, url_, routed_.forwarding()),
        .body = std::move(document.body)};
    co_await send(context_.client, response);
    co_return Result<void>();
  }

  RoutedRequest& routed_;
  const Services& services_ = routed_.services;
  Recorder& recorder_ = *services_.recorder;
  RequestContext& context_ = routed_.context;
  const Request& request_ = context_.request;
  const Url& url_ = routed_.url;
  const Rule* rule_ = routed_.routing.rule;
  bool may_be_file_ = true;  // False once the mirror has declined to serve it as one.
  ResponseKind kind_ = ResponseKind::reply;  // Of the last response.
};

}  // namespace

Task<Result<void>> serve_and_record(RoutedRequest& routed) {
  RecordedRequest request(routed);
  co_return co_await request.serve();
}

Task<Result<void>> record_outcome(const RoutedRequest& routed, Result<void> served) {
  RequestContext& context = routed.context;
  Recorder& recorder = *routed.services.recorder;
  const Request& request = context.request;
  const ReplyKey key = reply_key(request.method, routed.url, request.headers, "");
  if (served && context.outcome != Outcome::passed) recorder.note_served(key, "");
  if (served || has_secret_query(routed.url.str())) co_return served;
  const Error& error = served.error();
  if (error.code != Errc::upstream_refused || error.upstream_status != 404 ||
      !request.only_reads() || routed.routing.mapping != nullptr) {
    if (!context.is_listed)
      recorder.add_gap(key, error.cause, "record again", Recorder::Gap::passing);
    co_return served;
  }
  context.is_listed = false;
  const Document absence{404};
  RecordedReply reply = capture(key, absence).reply;
  const Result<void> added = co_await routed.services.disk.run(&Recorder::add, recorder, reply);
  co_return added ? served : added;
}

}  // namespace mm
