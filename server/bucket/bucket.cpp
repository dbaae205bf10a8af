#include "server/bucket/bucket.h"

#include <fmt/format.h>

#include <thread>

#include "common/encoding.h"
#include "common/file.h"
#include "common/text.h"
#include "config/machine.h"
#include "config/option_values.h"
#include "server/bucket/xml.h"
#include "server/metrics/metrics.h"

namespace mm {
namespace {

metrics::Counters requests("bucket_requests_total",
                           "Requests to the bucket, less those for a file's bytes.", {"method"});
metrics::Counter sent_bytes("bucket_sent_bytes_total", "Bytes that the bucket has taken.");

constexpr int attempts = 3;
// No client waits for these.
constexpr Duration timeout_for_bulk = 1min;

bool is_passing(int status) {
  return status == 0 || status == 408 || status == 429 || (status >= 500 && status != 501);
}

std::string remedy_for(int status, std::string_view code) {
  if (code == "NoSuchBucket") return "create the bucket, or correct --bucket";
  if (status / 100 == 3 || code == "AuthorizationHeaderMalformed")
    return "check --s3-region and --s3-endpoint";
  if (code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (status == 401 || status == 403) {
    return "check the AWS credentials and their policy; without the right to write, use "
           "--bucket-read-only";
  }
  return is_passing(status) ? "try again once the bucket is back" : "check --s3-endpoint";
}

Duration age_at(const BlockingHttpClient::Reply& reply, const std::optional<Time>& modified) {
  const Time time = parse_http_date(reply.headers.get("Date")).value_or(wall_time());
  return std::max(time - modified.value_or(time), 0ms);
}

Object object_in(const Xml& item, const BlockingHttpClient::Reply& reply) {
  return {.etag = item["ETag"].text,
          .size = parse_number(item["Size"].text).value_or(0),
          .age = age_at(reply, aws::parse_timestamp(item["LastModified"].text))};
}

std::string lasting_secret_in(const aws::Config& config) {
  const auto* keys = std::get_if<aws::Keys>(&config.credentials);
  return keys != nullptr && keys->session_token.empty() ? keys->secret : "";
}

Error unusable(const std::string& bucket, std::string_view expected) {
  return {Errc::bucket, fmt::format("{} did not answer with {}", bucket, expected),
          "check --s3-endpoint"};
}

}  // namespace

bool is_outage(const Error& error) {
  return error.code == Errc::bucket && is_passing(error.upstream_status);
}

Error read_only_error() {
  return {Errc::forbidden, "this mirror runs with --bucket-read-only",
          "make the change on a node that writes"};
}

Result<std::unique_ptr<Bucket>> Bucket::open(const Settings& settings) {
  const auto file = [](const std::string& path) {
    const Result<std::string> text = read_text(path);
    return text ? *text : "";
  };
  const auto variable = [](const std::string& name) {
    return std::string(trim(environment_variable(name)));
  };
  const Result<aws::Config> config = aws::configure(settings.bucket, {variable, file});
  if (!config) return config.error();
  const auto* keys = std::get_if<aws::Keys>(&config->credentials);
  if (keys != nullptr && keys->id.empty() && !settings.bucket.read_only) {
    return invalid(
        "there are no AWS credentials for the bucket",
        "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE or "
        "AWS_WEB_IDENTITY_TOKEN_FILE; a public bucket can be read with --bucket-read-only");
  }
  return std::make_unique<Bucket>(settings, *config);
}

Bucket::Bucket(const Settings& settings, const aws::Config& config)
    : url_(config.bucket_url),
      prefix_(settings.bucket.path->prefix),
      name_(name_of(*settings.bucket.path)),
      is_read_only_(settings.bucket.read_only),
      lasting_secret_(lasting_secret_in(config)),
      http_(settings.upstream),
      keyring_(config, http_) {}

Source Bucket::source_of(const std::string& object) {
  const Url url = Url::parse(url_of(object)).value();
  return {
      .url = url, .name = name_ + "/" + object, .kind = Source::Kind::bucket, .signing = [this] {
        return keyring_.current();
      }};
}

Result<Bucket::Reply> Bucket::send(BlockingHttpClient::Message message,
                                   std::initializer_list<int> tolerated) {
  if (message.method == "PUT" || message.method == "POST") {
    message.headers.add("Content-Type", "application/octet-stream");
  }
  for (int attempt = 1;; ++attempt) {
    Result<Signing> signing = keyring_.fresh();
    if (!signing) return signing.error();
    message.signing = std::move(*signing);
    requests.add({message.method});
    Result<BlockingHttpClient::Reply> reply = http_.call(message);
    const int status = reply ? reply->status : 0;
    if (status / 100 == 2) {
      sent_bytes.add(message.body.size());
      return Reply{std::move(*reply), attempt > 1};
    }
    if (std::ranges::count(tolerated, status) != 0 &&
        Xml::parse(reply->body)["Code"].text != "NoSuchBucket")
      return Reply{std::move(*reply), attempt > 1};

    // AWS answers 409 to a conditional write that overlaps another.
    const bool is_worth_another =
        reply ? is_passing(status) || status == 409 : reply.error().code != Errc::timeout;
    if (is_worth_another && attempt < attempts) {
      std::this_thread::sleep_for(attempt * 100ms);
    } else if (reply) {
      return refusal(message, *reply);
    } else {
      return Error{Errc::bucket,
                   fmt::format("the bucket {} cannot be reached at {}: {}", name_, url_,
                               reply.error().cause),
                   "try again once it is back, or check --s3-endpoint and --upstream-ca"};
    }
  }
}

Error Bucket::refusal(const BlockingHttpClient::Message& message,
                      const BlockingHttpClient::Reply& reply) const {
  const std::string code = printable(Xml::parse(reply.body)["Code"].text.substr(0, 100));
  const std::string_view object = cut(message.url, '?').first.substr(url_.size());
  return {Errc::bucket,
          fmt::format("the bucket {} answered {}{}{} to {} /{}", name_, reply.status,
                      code.empty() ? "" : " ", code, message.method, object),
          remedy_for(reply.status, code), reply.status};
}

Result<std::optional<Object>> Bucket::read(const std::string& method, const std::string& object) {
  Result<Reply> reply = send({.method = method, .url = url_of(object)}, {404});
  if (!reply) return reply.error();
  if (reply->status == 404) return std::nullopt;
  const Headers& headers = reply->headers;
  return std::optional(Object{std::move(reply->body), std::string(headers.get("ETag")),
                              parse_number(headers.get("Content-Length")).value_or(0),
                              age_at(*reply, parse_http_date(headers.get("Last-Modified")))});
}

Result<void> Bucket::put(const std::string& object, std::string_view body) {
  MM_TRY(send({.method = "PUT", .url = url_of(object), .body = body, .timeout = timeout_for_bulk}));
  return {};
}

Result<bool> Bucket::put_if(const std::string& object, std::string_view body,
                            const std::string& etag) {
  const Header condition =
      etag.empty() ? Header{"If-None-Match", "*"}
                   : Header{"If-Match", std::string(wants_bare_etags_ ? trim(etag, "\"") : etag)};
  const Result<Reply> reply = send(
      {.method = "PUT", .url = url_of(object), .headers = {condition}, .body = body, .timeout = 5s},
      {412, etag.empty() ? 412 : 404});
  if (!reply) return reply.error();
  if (reply->status != 412 || !reply->is_for_retry) return reply->status / 100 == 2;
  // The attempt before may have written it, and lost its answer.
  const Result<std::optional<Object>> present = get(object);
  if (!present) return present.error();
  return *present && (*present)->body == body;
}

Result<void> Bucket::remove(const std::string& object) {
  MM_TRY(send({.method = "DELETE", .url = url_of(object), .timeout = 10s}, {404}));
  return {};
}

// Here and below, a query's names are sorted and each has its "=", as the signature needs.
Result<void> Bucket::list(const std::string& folder,
                          const std::function<Result<void>(const Page&)>& take) {
  for (std::string from;;) {
    const Result<Reply> reply = send({.url = fmt::format("{}?{}list-type=2&prefix={}", url_, from,
                                                         percent_encode(prefix_ + folder)),
                                      .timeout = timeout_for_bulk});
    if (!reply) return reply.error();
    const Xml listing = Xml::parse(reply->body);
    const std::string& token = listing["NextContinuationToken"].text;
    const bool is_last = listing["IsTruncated"].text == "false";
    if (!is_last && token.empty()) return unusable(name_, "a list of objects");

    Page page;
    for (const Xml& item : listing.children) {
      const std::string& key = item["Key"].text;
      if (key.starts_with(prefix_ + folder))
        page[key.substr(prefix_.size())] = object_in(item, *reply);
    }
    MM_TRY(take(page));
    if (is_last) return {};
    from = fmt::format("continuation-token={}&", percent_encode(token));
  }
}

std::string Bucket::url_of(const Upload& upload, const std::string& query) const {
  return fmt::format("{}?{}uploadId={}", url_of(upload.object), query, percent_encode(upload.id));
}

Result<std::string> Bucket::begin_upload(const std::string& object) {
  const Result<Reply> reply =
      send({.method = "POST", .url = url_of(object) + "?uploads=", .timeout = timeout_for_bulk});
  if (!reply) return reply.error();
  std::string id = Xml::parse(reply->body)["UploadId"].text;
  if (id.empty()) return unusable(name_, "the id of an upload");
  return id;
}

Result<std::optional<Bucket::Parts>> Bucket::parts_of(const Upload& upload) {
  Parts parts;
  while (true) {
    const std::size_t before = parts.size();
    const std::string from =
        fmt::format("part-number-marker={}&", parts.empty() ? 0 : parts.rbegin()->first);
    const Result<Reply> reply =
        send({.url = url_of(upload, from), .timeout = timeout_for_bulk}, {404});
    if (!reply) return reply.error();
    if (reply->status == 404) return std::nullopt;
    const Xml listing = Xml::parse(reply->body);
    for (const Xml& item : listing.children) {
      if (const auto number = parse_number(item["PartNumber"].text))
        parts[*number] = object_in(item, *reply);
    }
    if (listing["IsTruncated"].text != "true" || parts.size() == before)
      return std::optional(std::move(parts));
  }
}

Result<Object> Bucket::put_part(const Upload& upload, std::uint64_t number,
                                std::string_view bytes) {
  const Result<Reply> reply = send({.method = "PUT",
                                    .url = url_of(upload, fmt::format("partNumber={}&", number)),
                                    .body = bytes,
                                    .timeout = timeout_for_bulk});
  if (!reply) return reply.error();
  return Object{.etag = std::string(reply->headers.get("ETag")), .size = bytes.size()};
}

Result<void> Bucket::complete(const Upload& upload, const Parts& parts) {
  std::string body = "<CompleteMultipartUpload>";
  for (const auto& [number, part] : parts) {
    body += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                        xml_escaped(part.etag));
  }
  body += "</CompleteMultipartUpload>";
  const BlockingHttpClient::Message message{
      .method = "POST", .url = url_of(upload), .body = body, .timeout = timeout_for_bulk};
  for (int attempt = 1;; ++attempt) {
    const Result<Reply> reply = send(message);
    if (!reply) return reply.error();
    // The status is sent before the work is done, so a failure shows only in the body.
    if (Xml::parse(reply->body).name == "CompleteMultipartUploadResult") return {};
    if (attempt == attempts) return refusal(message, *reply);
    std::this_thread::sleep_for(attempt * 100ms);
  }
}

Result<void> Bucket::abort(const Upload& upload) {
  MM_TRY(send({.method = "DELETE", .url = url_of(upload), .timeout = 10s}, {404}));
  return {};
}

}  // namespace mm
