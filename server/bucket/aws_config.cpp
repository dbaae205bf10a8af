#include "server/bucket/aws_config.h"

#include <fmt/format.h>

#include <cstring>
#include <ctime>
#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "common/text_encoding.h"
#include "common/url_syntax.h"
#include "config/fields.h"
#include "server/bucket/xml.h"

namespace mm::aws {
namespace {

std::string first_of(std::initializer_list<std::string> values) {
  const auto* found = std::ranges::find_if_not(values, &std::string::empty);
  return found == values.end() ? "" : *found;
}

// `[ profile  "ci" ] # note` is "profile ci".
std::string heading_in(std::string_view line) {
  std::string heading;
  for (const std::string_view word : split(cut(line.substr(1), ']').first, ' ')) {
    heading.append(heading.empty() ? "" : " ").append(trim(word, "\"'"));
  }
  return heading;
}

Result<Profile> load_profile(const ProcessEnvironment& around) {
  const std::string chosen = around.variable("AWS_PROFILE");
  const std::string name = first_of({chosen, "default"});
  const auto text_of = [&](const std::string& variable, const std::string& usual) {
    return around.file(
        first_of({around.variable(variable), around.variable("HOME") + "/.aws/" + usual}));
  };
  std::optional<Profile> keys =
      read_profile(text_of("AWS_SHARED_CREDENTIALS_FILE", "credentials"), {name});
  std::optional<Profile> config = read_profile(text_of("AWS_CONFIG_FILE", "config"),
                                               {"profile " + name, name == "default" ? name : ""});
  if (!keys && !config && !chosen.empty()) {
    return invalid(fmt::format("there is no AWS profile \"{}\"", printable(chosen)),
                   "correct AWS_PROFILE, or add it to ~/.aws/config");
  }
  Profile profile = keys.value_or(Profile());
  if (config) profile.merge(*config);
  return profile;
}

Result<Keys> checked(Keys keys, std::string_view origin) {
  if (keys.id.empty() || keys.secret.empty() ||
      has_control_character(keys.id + keys.secret + keys.session_token)) {
    return invalid(fmt::format("{} must give both an access key id and its secret", origin),
                   "set both, each on one line");
  }
  return keys;
}

// In the order of AWS's own tools, less the instance metadata service.
Result<void> choose_credentials(Config& config, Profile& profile, const ProcessEnvironment& around,
                                const std::string& sts_url) {
  const auto& variable = around.variable;
  const auto use = [&](const Result<Keys>& keys) -> Result<void> {
    if (!keys) return keys.error();
    config.credentials = *keys;
    return {};
  };
  const auto assume = [&](std::string token_file, std::string role,
                          std::string session) -> Result<void> {
    if (role.empty()) {
      return invalid("a web identity token is set up without a role",
                     "set AWS_ROLE_ARN or role_arn");
    }
    config.credentials = WebIdentity{std::move(token_file), std::move(role),
                                     first_of({std::move(session), "modelmirror"}), sts_url};
    return {};
  };

  const Keys given{variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"),
                   variable("AWS_SESSION_TOKEN")};
  if (!given.id.empty() || !given.secret.empty()) return use(checked(given, "the AWS variables"));
  if (const std::string file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty()) {
    return assume(file, variable("AWS_ROLE_ARN"), variable("AWS_ROLE_SESSION_NAME"));
  }
  if (profile.contains("web_identity_token_file")) {
    return assume(profile["web_identity_token_file"], profile["role_arn"],
                  profile["role_session_name"]);
  }
  for (const char* name : {"role_arn", "sso_session", "sso_start_url"}) {
    if (!profile.contains(name)) continue;
    return invalid(fmt::format("the AWS profile has {}, which modelmirror does not follow", name),
                   "use a profile with: credential_process = aws configure export-credentials "
                   "--format process --profile NAME");
  }
  if (profile.contains("aws_access_key_id") || profile.contains("aws_secret_access_key")) {
    return use(checked({profile["aws_access_key_id"], profile["aws_secret_access_key"],
                        profile["aws_session_token"]},
                       "the AWS profile"));
  }
  if (profile.contains("credential_process"))
    config.credentials = Process{profile["credential_process"]};
  return {};
}

Result<std::string> base_url(std::string_view what, const std::string& text) {
  const Result<Url> url = Url::parse(text);
  if (!url) return located(what, url.error());
  return std::string(trim(cut(url->str(), '?').first, "/")) + "/";
}

}  // namespace

std::optional<Profile> read_profile(std::string_view text,
                                    const std::vector<std::string>& headings) {
  std::optional<Profile> profile;
  bool is_inside = false;
  std::size_t parent_indent = std::string::npos;  // Of a setting that has settings of its own.
  const std::string decoded = as_utf8(text);
  for (std::string_view rest = decoded; !rest.empty(); rest = cut(rest, '\n').second) {
    const std::string_view line = trim(cut(rest, '\n').first);
    const std::size_t indent = rest.find_first_not_of(" \t");
    if (line.empty() || line.starts_with('#') || line.starts_with(';') || indent > parent_indent)
      continue;
    parent_indent = std::string::npos;
    if (line.starts_with('[')) {
      const std::string heading = heading_in(line);
      is_inside = !heading.empty() && std::ranges::count(headings, heading) != 0;
      if (is_inside && !profile) profile.emplace();
      continue;
    }
    const auto [name, written] = cut(line, '=');
    const std::string_view value =
        trim(written.substr(0, std::min(written.find(" #"), written.find(" ;"))));
    if (value.empty()) parent_indent = indent;
    if (is_inside && !value.empty()) (*profile)[lower(trim(name))] = value;
  }
  return profile;
}

Result<Config> configure(const BucketSettings& settings, const ProcessEnvironment& around) {
  Result<Profile> profile = load_profile(around);
  if (!profile) return profile.error();
  const auto& variable = around.variable;
  Config config{.region =
                    first_of({settings.region, variable("AWS_REGION"),
                              variable("AWS_DEFAULT_REGION"), (*profile)["region"], "us-east-1"})};
  if (!std::ranges::all_of(config.region, is_unreserved)) {
    return invalid(fmt::format("\"{}\" is not a region", printable(config.region)),
                   "give --s3-region one such as eu-west-1");
  }
  const std::string domain =
      config.region + (config.region.starts_with("cn-") ? ".amazonaws.com.cn" : ".amazonaws.com");
  const std::string any_service =
      first_of({variable("AWS_ENDPOINT_URL"), (*profile)["endpoint_url"]});
  const std::string endpoint =
      first_of({settings.endpoint, variable("AWS_ENDPOINT_URL_S3"), any_service});
  const Result<std::string> s3 =
      base_url("the S3 endpoint", first_of({endpoint, "https://s3." + domain}));
  if (!s3) return s3.error();
  const std::string& name = settings.path->name;
  // AWS's certificate covers no bucket that has a dot in its name.
  const bool is_named_by_host = endpoint.empty() && name.find('.') == std::string::npos;
  config.bucket_url =
      is_named_by_host ? fmt::format("https://{}.s3.{}/", name, domain) : *s3 + name + "/";

  const Result<std::string> sts =
      base_url("the STS endpoint",
               first_of({variable("AWS_ENDPOINT_URL_STS"), any_service, "https://sts." + domain}));
  if (!sts) return sts.error();
  MM_TRY(choose_credentials(config, *profile, around, *sts));
  return config;
}

Result<Keys> keys_from_process(std::string_view output) {
  const Result<nlohmann::json> json = parse_json(output);
  const auto text = [&](std::string_view name) {
    const nlohmann::json* value = json && json->is_object() ? find_field(*json, name) : nullptr;
    return value != nullptr ? scalar_text(*value) : "";
  };
  const std::optional<Time> expires = parse_timestamp(text("Expiration"));
  if (text("Version") != "1" || (!expires && !text("Expiration").empty())) {
    return invalid("credential_process printed something else than credentials",
                   "have it print JSON with Version 1, AccessKeyId and SecretAccessKey");
  }
  return checked({text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"), expires},
                 "credential_process");
}

Result<Keys> keys_from_sts(std::string_view answer) {
  const Xml root = Xml::parse(answer);
  const Xml& keys = root["AssumeRoleWithWebIdentityResult"]["Credentials"];
  const auto text = [&](std::string_view name) { return std::string(trim(keys[name].text)); };
  return checked({text("AccessKeyId"), text("SecretAccessKey"), text("SessionToken"),
                  parse_timestamp(text("Expiration"))},
                 "STS");
}

std::optional<Time> parse_timestamp(std::string_view text) {
  const std::string whole(text);
  std::tm parts{};
  const char* const end = ::strptime(whole.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (end == nullptr) return std::nullopt;
  const char* const zone = end + std::strspn(end, ".0123456789");
  std::tm offset{};
  if (*zone != '\0' && ::strptime(zone, "%z", &offset) == nullptr) return std::nullopt;
  return Time(std::chrono::seconds(::timegm(&parts) - offset.tm_gmtoff));
}

}  // namespace mm::aws
