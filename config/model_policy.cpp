#include "config/model_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/json.h"
#include "common/text.h"
#include "config/fields.h"
#include "server/protocols/adapters.h"

namespace mm {
namespace {

constexpr auto policy_fields = std::to_array<std::string_view>(
    {"licences", "licenses", "formats", "pickle_imports", "except", "note"});
constexpr auto model_formats = std::to_array<std::string_view>(
    {"gguf", "hdf5", "onnx", "openvino", "pickle", "pytorch", "safetensors", "tflite"});
constexpr auto policy_formats = std::to_array<std::string_view>(
    {"gguf", "hdf5", "onnx", "openvino", "pickle", "pytorch", "safetensors", "tflite",
     "pytorch-legacy", "pytorch-zip", "mindrecord", "npy", "npz", "sqlite"});

Result<std::vector<std::string>> read_names(const nlohmann::json& value, std::string_view field,
                                            bool ignores_case) {
  const Result<std::vector<std::string_view>> given = as_list(value, field);
  if (!given) return given.error();
  std::vector<std::string> names;
  for (const std::string_view text : *given) {
    const std::string_view name = trim(text);
    if (name.empty() || name.find('*') < name.size() - 1) {
      return invalid(fmt::format(R"("{}" is not a name)", printable(name)),
                     R"(give a whole name, or its start and then "*")");
    }
    names.push_back(ignores_case ? lower(name) : std::string(name));
  }
  return names;
}

// A bare list is what is allowed.
Result<void> read_name_rule(const nlohmann::json& value, bool ignores_case, NameRule& rule) {
  if (value.is_object())
    MM_TRY(check_fields(value, std::to_array<std::string_view>({"allow", "deny"})));
  if (const nlohmann::json* allow = value.is_object() ? find_field(value, "allow") : &value) {
    const Result<std::vector<std::string>> names = read_names(*allow, "allow", ignores_case);
    if (!names) return names.error();
    rule.allow = *names;
  }
  if (const nlohmann::json* deny = value.is_object() ? find_field(value, "deny") : nullptr) {
    const Result<std::vector<std::string>> names = read_names(*deny, "deny", ignores_case);
    if (!names) return names.error();
    rule.deny = *names;
  }
  return {};
}

Result<void> read_rule_at(const nlohmann::json& object, std::string_view field, NameRule& rule) {
  const nlohmann::json* value = find_field(object, field);
  if (value == nullptr) return {};
  if (rule.is_set()) return invalid(R"(it has both "licences" and "licenses")", "keep only one");
  const Result<void> read = read_name_rule(*value, field != "pickle_imports", rule);
  return read ? read : located(fmt::format("\"{}\"", field), read.error());
}

// A misspelt name would deny nothing.
Result<void> check_format_names(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (std::ranges::count(policy_formats, name) == 0)
      return unknown_name("format", name, policy_formats);
  }
  return {};
}

// Every import has a module and a name.
Result<void> check_import_names(const NameRule& rule) {
  std::vector<std::string> names = rule.allow.value_or(std::vector<std::string>());
  std::erase(names, "usual");
  names.insert(names.end(), rule.deny.begin(), rule.deny.end());
  for (const std::string& name : names) {
    if (name.find_first_of(".:*") != npos) continue;
    return invalid(fmt::format(R"("pickle_imports": "{}" is no import)", printable(name)),
                   fmt::format(R"(allow "usual", or give a name such as "{0}.Class" or "{0}.*")",
                               printable(name)));
  }
  return {};
}

Result<void> add_exception(std::string_view text, ModelPolicy& policy) {
  if (const auto sha256 = Sha256::from_hex(text.substr(text.starts_with("sha256:") ? 7 : 0))) {
    policy.excepted_hashes.insert(*sha256);
    return {};
  }
  std::string pattern(text);
  if (is_revision_name(text)) {
    const Result<Resource> revision = parse_revision_name(text);
    if (!revision) return revision.error();
    const bool has_revision = text.find('@') != npos;
    if (has_revision && !revision->is_at_commit())
      return invalid("it names a branch, which can move", "name a commit, or no revision");
    const std::string folder = revision->file("").url().str();
    pattern = (has_revision ? folder : folder.substr(0, folder.rfind(revision->revision))) + "**";
  }
  Result<Pattern> parsed = Pattern::parse(pattern);
  if (!parsed) return parsed.error();
  policy.excepted_urls.push_back(std::move(*parsed));
  return {};
}

}  // namespace

bool names_format(std::string_view name, std::string_view format) {
  return !format.ends_with("-index") && (name == format || name == cut(format, '-').first);
}

bool is_model_format(std::string_view format) {
  return std::ranges::any_of(model_formats,
                             [&](std::string_view name) { return names_format(name, format); });
}

Result<ModelPolicy> read_policy(const nlohmann::json& object) {
  if (!object.is_object())
    return wrong_type("it", object, R"(an object, such as {"formats": {"deny": ["pickle"]}})");
  MM_TRY(check_fields(object, policy_fields));
  ModelPolicy policy{.json = dump_json(object)};
  MM_TRY(read_rule_at(object, "licences", policy.licences));
  MM_TRY(read_rule_at(object, "licenses", policy.licences));
  MM_TRY(read_rule_at(object, "formats", policy.formats));
  MM_TRY(read_rule_at(object, "pickle_imports", policy.pickle_imports));
  MM_TRY(check_format_names(policy.formats.allow.value_or(std::vector<std::string>())));
  MM_TRY(check_format_names(policy.formats.deny));
  MM_TRY(check_import_names(policy.pickle_imports));
  if (policy.pickle_imports.is_set() && !policy.pickle_imports.allow) {
    return invalid(R"("pickle_imports" has no "allow", and no list of bad imports is complete)",
                   R"(add "allow": ["usual"])");
  }
  const Result<std::vector<std::string_view>> exceptions = list_field(object, "except");
  if (!exceptions) return exceptions.error();
  for (const std::string_view text : *exceptions) {
    const Result<void> added = add_exception(trim(text), policy);
    if (!added) return located("\"except\"", added.error());
  }
  return policy;
}

}  // namespace mm
