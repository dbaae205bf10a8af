#include "server/bucket/keyring.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "common/encoding.h"
#include "common/file.h"
#include "common/text.h"
#include "config/fields.h"
#include "server/bucket/subprocess.h"
#include "server/bucket/xml.h"

namespace mm {
namespace {

constexpr Duration renewal_margin = 10min;
constexpr Duration pause_between_renewals = 2s;
constexpr Duration timeout_for_renewal = 5s;
constexpr Duration timeout_for_process = 1min;

Result<aws::Keys> run_process(const aws::Process& process, const std::stop_token& stop) {
  const Result<std::string> output = output_of(process.command, timeout_for_process, stop);
  if (!output) return located("credential_process", output.error());
  return aws::keys_from_process(*output);
}

Result<aws::Keys> assume_role(const aws::WebIdentity& identity, BlockingHttpClient& http) {
  // Read each time, since whoever writes it rotates it.
  const Result<std::string> token = read_text(identity.token_file);
  if (!token) return located("the web identity token", token.error());
  const std::string form = fmt::format(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&"
      "WebIdentityToken={}",
      percent_encode(identity.role), percent_encode(identity.session_name),
      percent_encode(trim(*token)));
  const BlockingHttpClient::Message message{
      .method = "POST",
      .url = identity.sts_url,
      .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
      .body = form,
      .timeout = 10s};
  Result<BlockingHttpClient::Reply> reply = http.call(message);
  for (int retry = 1; retry <= 2 && reply && (reply->status >= 500 || reply->status == 429);
       ++retry) {
    std::this_thread::sleep_for(retry * 100ms);
    reply = http.call(message);
  }
  if (!reply)
    return Error{Errc::bucket, fmt::format("{}: {}", identity.sts_url, reply.error().cause),
                 "check that it can be reached, or set AWS_ENDPOINT_URL_STS"};
  if (reply->status == 200) return aws::keys_from_sts(reply->body);
  const Xml answer = Xml::parse(reply->body);
  return Error{Errc::bucket,
               fmt::format("{} answered {} {}", identity.sts_url, reply->status,
                           printable(answer["Error"]["Code"].text.substr(0, 100))),
               "check the role, and that it trusts this token", reply->status};
}

}  // namespace

Result<aws::Keys> Keyring::obtain(const std::stop_token& stop) {
  if (const auto* process = std::get_if<aws::Process>(&config_.credentials))
    return run_process(*process, stop);
  if (const auto* identity = std::get_if<aws::WebIdentity>(&config_.credentials))
    return assume_role(*identity, http_);
  return std::get<aws::Keys>(config_.credentials);
}

void Keyring::renew(const std::stop_token& stop) {
  Result<aws::Keys> obtained = obtain(stop);
  if (stop.stop_requested()) return;
  const std::scoped_lock lock(mutex_);
  failure_ = obtained ? Error{Errc::bucket, "the AWS credentials have expired",
                              "renew them, and check this machine's clock"}
                      : obtained.error();
  if (!obtained && keys_last(0s)) spdlog::warn("{}", failure_.message());
  if (obtained) keys_ = std::move(*obtained);
  // If keys were obtained before, this failure is not a mistake in the settings.
  if (keys_) failure_.code = Errc::bucket;
  renewing_since_.reset();
  last_attempt_ = now();
  renewed_.notify_all();
}

Result<Signing> Keyring::fresh() {
  std::unique_lock lock(mutex_);
  const bool has_rested = !last_attempt_ || now() >= *last_attempt_ + pause_between_renewals;
  if (!keys_last(renewal_margin) && !renewing_since_ && has_rested) {
    renewal_ = std::jthread([this](const std::stop_token& stop) { renew(stop); });
    renewing_since_ = now();
  }
  if (keys_last(0s)) return signing();

  const auto is_over = [this] { return !renewing_since_; };
  if (!last_attempt_) renewed_.wait(lock, is_over);
  const Instant deadline = renewing_since_.value_or(now()) + timeout_for_renewal;
  if (!renewed_.wait_until(lock, deadline, is_over)) {
    return Error{Errc::bucket, "there are no valid AWS credentials, and their renewal takes long",
                 "check their source"};
  }
  if (keys_last(0s)) return signing();
  return failure_;
}

Signing Keyring::current() const {
  const std::scoped_lock lock(mutex_);
  return signing();
}

bool Keyring::keys_last(Duration margin) const {
  return keys_ && (!keys_->expires || *keys_->expires > wall_time() + margin);
}

Signing Keyring::signing() const {
  const aws::Keys keys = keys_.value_or(aws::Keys());
  return {config_.region, keys.id, keys.secret, keys.session_token};
}

}  // namespace mm
