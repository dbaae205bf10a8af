#include "server/routes/driver/document.h"

#include "common/units.h"
#include "server/http/messages.h"
#include "server/http/responder.h"
#include "server/policy/client_fields.h"
#include "server/policy/upstream_errors.h"
#include "server/protocols/adapters.h"
#include "server/routes/pass_through.h"

namespace mm::driver {
namespace {

constexpr std::uint64_t max_document_size = max_reply_size;

// A client that keeps its response in memory. The request's body is that of `sender`, if any.
class Collector final : public Responder {
 public:
  Collector(Workers& disk, StoredDocument& document, const BodyFilter& wants_body,
            Responder* sender = nullptr)
      : disk_(disk), document_(document), wants_body_(wants_body), sender_(sender) {}

  void begin(const ResponseHead& head) override {
    document_.status = head.status;
    document_.fields = Headers::parse(std::string(head.fields).append(head.more_fields));
    keeps_body_ = wants_body_(document_.fields.get("X-Checksum-Sha256"));
  }

  Task<bool> write(std::string_view bytes) override {
    document_.size += bytes.size();
    if (!keeps_body_) co_return true;
    if (!has_room_for(bytes.size())) co_return false;
    document_.body += bytes;
    co_return true;
  }

  Task<bool> write(const File& file, ByteRange range) override {
    document_.size += range.size();
    if (!keeps_body_) co_return true;
    if (!has_room_for(range.size())) co_return false;
    document_.body.resize(document_.body.size() + range.size());
    const std::span<char> room = std::span(document_.body).last(range.size());
    const Result<void> read = co_await disk_.run(&File::read, file, range.begin, room);
    co_return read.has_value();
  }

  Task<bool> finish(std::string_view last_bytes) override {
    finished_ = co_await write(last_bytes);
    co_return finished_;
  }

  Task<bool> flush() override { co_return true; }
  Task<Result<std::string_view>> read_body() override {
    if (sender_ == nullptr) co_return std::string_view();
    co_return co_await sender_->read_body();
  }
  Task<bool> keep_waiting(std::optional<ExpectedHead> /*expected*/) override {
    if (sender_ == nullptr) co_return true;
    const std::optional<ExpectedHead> unknown;
    co_return co_await sender_->keep_waiting(unknown);
  }

  Task<> tunnel(Fd /*upstream*/) override { co_return; }
  Task<> intercept(Interception /*interception*/) override { co_return; }

  [[nodiscard]] int status() const override { return document_.status; }
  [[nodiscard]] std::uint64_t body_bytes() const override { return document_.size; }
  [[nodiscard]] bool finished() const override { return finished_; }

 private:
  [[nodiscard]] bool has_room_for(std::uint64_t bytes) const {
    return bytes <= max_document_size - document_.body.size();
  }

  Workers& disk_;
  StoredDocument& document_;
  const BodyFilter& wants_body_;
  Responder* sender_;
  bool keeps_body_ = true;
  bool finished_ = false;
};

Error incomplete(const Url& url) {
  return {Errc::broken_off,
          without_query(url) + " broke off, or is over " + format_size(max_document_size),
          "try again"};
}

Task<Result<StoredDocument>> read_as_stored(const Services& services, const Request& request,
                                            const Target& target, const BodyFilter& wants_body) {
  Request plain{.method = "GET", .headers = credentials_in(request.headers), .peer = request.peer};
  if (!resource_of(target.url)) plain.headers.add(forwarded_fields(request.headers));
  StoredDocument document;
  Collector collector(services.disk, document, wants_body);
  RequestContext context{plain, collector};
  const Result<void> served = co_await services.mirror.serve(context, target);
  if (!served) co_return served.error();
  if (!collector.finished()) co_return incomplete(target.url);
  document.outcome = context.outcome;
  document.sha256 = context.sha256;
  co_return document;
}

}  // namespace

const BodyFilter& any_body() {
  static const BodyFilter filter = [](std::string_view /*digest*/) { return true; };
  return filter;
}

const BodyFilter& no_body() {
  static const BodyFilter filter = [](std::string_view /*digest*/) { return false; };
  return filter;
}

Task<> send_document(Responder& client, Document& document) {
  Response response{.status = document.status,
                    .headers = std::move(document.fields),
                    .body = std::move(document.body)};
  response.headers.set("X-Content-Type-Options", "nosniff");
  co_await send(client, response);
}

Task<Result<StoredDocument>> read_document(const Services& services, const Request& request,
                                           const Target& target, const BodyFilter& wants_body) {
  Result<StoredDocument> document = co_await read_as_stored(services, request, target, wants_body);
  const RepositoryProtocol* protocol = repository_protocol_for(target.url);
  if (!document || !resource_of(target.url) || !protocol->is_masked(document->body))
    co_return document;
  Target own = target;
  own.needs_credentials = true;
  Result<StoredDocument> unmasked = co_await read_as_stored(services, request, own, wants_body);
  co_return !unmasked && services.settings.offline ? std::move(document) : std::move(unmasked);
}

Task<Result<StoredDocument>> read_part(const Services& services, Request request,
                                       const Target& target, ByteRange range, Responder& client) {
  request.headers.set("Range", range_field(range));
  StoredDocument document;
  Collector collector(services.disk, document, any_body(), &client);
  RequestContext context{request, collector};
  const Result<void> served = co_await services.mirror.serve(context, target);
  if (!served) co_return served.error();
  if (!collector.finished() || document.status != 206 || document.size != range.size())
    co_return incomplete(target.url);
  document.outcome = context.outcome;
  document.sha256 = context.sha256;
  co_return document;
}

Task<Result<StoredDocument>> call_for_document(const Services& services, RequestContext& context,
                                               const Url& url, const Forwarding& forwarding) {
  Request plain = context.request;
  plain.headers.set("Accept-Encoding", "identity");
  StoredDocument document;
  document.outcome = Outcome::passed;
  Collector collector(services.disk, document, any_body(), &context.client);
  RequestContext call{plain, collector, context.job};
  const Result<void> passed =
      co_await pass_through(call, url, forwarding, services.upstream_config);
  if (!passed) co_return passed.error();
  if (!collector.finished()) co_return incomplete(url);
  co_return document;
}

}  // namespace mm::driver
