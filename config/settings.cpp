#include "config/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/json.h"
#include "common/text.h"
#include "config/fields.h"
#include "config/machine.h"
#include "config/option_values.h"
#include "config/options.h"

namespace mm {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Values = std::vector<std::string>;

constexpr std::uint64_t max_config_size = 1 * mib;

Result<const Option*> option_for_key(std::string_view key) {
  std::string name(key);
  std::ranges::replace(name, '_', '-');
  std::vector<std::string_view> known;
  for (const Option& option : options()) {
    if (option.set == nullptr) continue;
    if (option.name == name) return &option;
    known.push_back(option.name);
  }
  return unknown_name("setting", key, known);
}

// A relative path in a config file starts at that file, wherever the server is started.
std::string anchored(const Option& option, std::string value, const fs::path& file) {
  const bool is_path = option.value_name == "FILE" || option.value_name == "DIR";
  if (!is_path || value.empty() || value.starts_with("~/")) return value;
  return (file.parent_path() / value).string();
}

Result<Values> values_of(const Option& option, const Json& value, const fs::path& file) {
  const std::string field = fmt::format("\"{}\"", option.name);
  if (value.is_object() || (value.is_array() && !option.repeatable)) {
    return wrong_type(field, value, option.repeatable ? "a list of strings" : "a single value");
  }
  Values values;
  // nlohmann iterates over a lone value as over a list of one.
  for (const Json& item : value) {
    if (item.is_structured() || item.is_null()) {
      return wrong_type("an item of " + field, item, "a string");
    }
    // `"client-token": false` must not make "false" the token.
    if (item.is_boolean() && !option.value_name.empty()) return wrong_type(field, item, "a string");
    values.push_back(anchored(option, scalar_text(item), file));
  }
  return values;
}

Result<GivenOptions> parse_config(std::string_view text, const fs::path& file) {
  const Result<Json> document = parse_json(text);
  if (!document) return document.error();
  if (!document->is_object()) {
    return wrong_type("the configuration", *document, R"(an object, such as {"strict": true})");
  }
  GivenOptions given;
  for (const auto& [key, value] : document->get_ref<const Json::object_t&>()) {
    const Result<const Option*> option = option_for_key(key);
    if (!option) return option.error();
    const Result<Values> values = values_of(**option, value, file);
    if (!values) return values.error();
    if (given.emplace((*option)->name, *values).first->second != *values) {
      return invalid(fmt::format("\"{}\" is set twice", (*option)->name), "keep only one of them");
    }
  }
  return given;
}

const Values* find(const GivenOptions& given, std::string_view name) {
  const auto entry = given.find(name);
  return entry == given.end() || entry->second.empty() ? nullptr : &entry->second;
}

struct ConfigFile {
  fs::path path;
  GivenOptions given;
};

Result<ConfigFile> load_config(const GivenOptions& flags, const GivenOptions& environment) {
  const Values* named = find(flags, "config");
  if (named == nullptr) named = find(environment, "config");
  if (named == nullptr) return ConfigFile{};
  const Result<fs::path> path = parse_path(named->back());
  if (!path) return located("--config", path.error());
  const Result<std::string> text = read_text_file(*path, max_config_size);
  if (!text) return text.error();
  Result<GivenOptions> given = parse_config(*text, *path);
  if (!given) return located(path->string(), given.error());
  return ConfigFile{.path = *path, .given = std::move(*given)};
}

Result<void> set_each(const Option& option, const Values& values, std::string_view place,
                      Settings& settings) {
  for (const std::string& value : values) {
    const Result<void> set = option.set(settings, trim(value));
    if (!set) return located(place, set.error());
  }
  return {};
}

Result<void> check_together(const Settings& settings) {
  if (!settings.listen.address.is_loopback() && settings.allowed_clients.empty() &&
      settings.client_token.empty()) {
    return invalid(
        fmt::format("listening on {} would open the proxy to anyone", settings.listen.str()),
        "add --allow-client CIDR or --client-token TOKEN");
  }
  if (settings.ca_cert.empty() != settings.ca_key.empty()) {
    return invalid("only one of --ca-cert and --ca-key is set",
                   "give both, or neither to use the CA in the data folder");
  }
  if (settings.tls_cert.empty() != settings.tls_key.empty()) {
    return invalid("only one of --tls-cert and --tls-key is set", "give both, or neither");
  }
  if (!settings.upstream.tokens.empty() && settings.upstream.token_sharers.empty()) {
    return invalid("--upstream-token does not say who may have what it fetches",
                   "add --share-with CIDR");
  }
  if (settings.bucket.read_only && !settings.bucket.path) {
    return invalid("--bucket-read-only does not say which bucket", "add --bucket s3://NAME/PREFIX");
  }
  if (settings.data_dir.empty()) {
    return invalid("there is no default data folder, because HOME is not set", "pass --data-dir");
  }
  return {};
}

}  // namespace

GivenOptions options_from_environment() {
  GivenOptions given;
  for (const Option& option : options()) {
    const std::string value = environment_variable(variable_name(option));
    if (trim(value).empty()) continue;
    const auto values = option.repeatable ? split(value, ',') : std::vector{trim(value)};
    given.emplace(option.name, Values(values.begin(), values.end()));
  }
  return given;
}

Result<Settings> load_settings(const GivenOptions& flags, const GivenOptions& environment) {
  const Result<ConfigFile> config = load_config(flags, environment);
  if (!config) return config.error();
  Settings settings{.listen = Endpoint::parse("127.0.0.1:8080").value(),
                    .data_dir = default_data_dir(),
                    .threads = usable_cores()};
  for (const Option& option : options()) {
    if (option.set == nullptr) continue;
    if (const Values* flag = find(flags, option.name)) {
      MM_TRY(set_each(option, *flag, fmt::format("--{}", option.name), settings));
    } else if (const Values* variable = find(environment, option.name)) {
      MM_TRY(set_each(option, *variable, variable_name(option), settings));
    } else if (const Values* key = find(config->given, option.name)) {
      const std::string place = fmt::format("{}: \"{}\"", config->path.string(), option.name);
      MM_TRY(set_each(option, *key, place, settings));
    }
  }
  MM_TRY(check_together(settings));
  return settings;
}

}  // namespace mm
