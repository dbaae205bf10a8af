#include "server/policy/query_parameters.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string>
#include <vector>

#include "common/encoding.h"
#include "common/text.h"

namespace mm {
namespace {

// A value of this length can be guessed in moments, so it protects nothing.
constexpr std::size_t longest_trivial_value = 3;
constexpr std::size_t shortest_token = 16;

std::set<std::string_view> word_set(std::string_view text) {
  const std::vector<std::string_view> words = split(text, ' ');
  return {words.begin(), words.end()};
}

bool has_any_of(std::string_view name, const std::set<std::string_view>& parts) {
  return std::ranges::any_of(parts, [&](auto part) { return name.find(part) != npos; });
}

// A name that is added here changes the keys of the URLs that have it, so those must be migrated.
bool is_harmless_name(std::string_view name) {
  static const std::set<std::string_view> names = word_set(
      // Which file, and which version of it.
      "arch branch commit file filename filepath files format id model name path platform ref "
      "ref_type rev revision sha sha256 size tag type v variant ver version "
      // How it is delivered.
      "action alt attachment direct dl download export inline lfs plain preview raw "
      "response-cache-control response-content-disposition response-content-encoding "
      "response-content-type sanitize use_mirror "
      // Listings and searches.
      "author blobs config cursor dataset direction expand files_metadata filter full length limit "
      "offset page paths per_page recursive search securitystatus sort split "
      // Git, GitLab and container registries.
      "artifacttype digest file_type job last ns service "
      // Google Drive and Cloud Storage.
      "authuser confirm generation gid userproject usp "
      // The stable links in recorded replies.
      "modelmirror-link "
      // S3 and Azure, with the parts of a signed link that only describe it.
      "continuation-token encoding-type key-marker marker max-keys start-after version-id-marker "
      "api-version delimiter expires list-type partnumber prefix se snapshot sp spr sr st sv "
      "versionid x-amz-algorithm x-amz-date x-amz-expires x-amz-signedheaders x-goog-algorithm "
      "x-goog-date x-goog-expires x-goog-signedheaders x-id "
      // TensorFlow Hub, Kaggle, Dataverse and Civitai.
      "datasetversionnumber fp lite-format persistentid tf-hub-format tfjs-format "
      // Tracking.
      "utm_campaign utm_content utm_medium utm_source utm_term");
  return names.contains(cut(name, '[').first);
}

// S3 names what is asked of a bucket or an object by a word without a value.
bool is_subresource(std::string_view parameter) {
  static const std::set<std::string_view> names =
      word_set("attributes encryption location object-lock tagging versioning versions");
  return names.contains(cut(parameter, '=').first) && cut(parameter, '=').second.empty();
}

bool is_credential_name(std::string_view name) {
  static const std::set<std::string_view> names =
      word_set("auth code key key-pair-id pass pat policy pwd sas sig");
  static const std::set<std::string_view> parts = word_set(
      "accessid accesskey access_key apikey api-key api_key authkey auth_key authoriz credential "
      "hmac jwt passw resourcekey rlkey secret session _sig signature token");
  return names.contains(name) || has_any_of(name, parts);
}

bool suggests_credential(std::string_view name) {
  static const std::set<std::string_view> parts =
      word_set("access auth code grant key nonce otp pass pin private pw share sig ticket tok");
  return has_any_of(name, parts);
}

// A long stretch of letters and digits, or of hex digits and dashes as in a UUID.
bool looks_random(std::string_view text) {
  std::size_t word = 0;
  std::size_t hex = 0;
  return std::ranges::any_of(text, [&](unsigned char c) {
    word = std::isalnum(c) != 0 ? word + 1 : 0;
    hex = std::isxdigit(c) != 0 || c == '-' ? hex + 1 : 0;
    return std::max(word, hex) >= shortest_token;
  });
}

bool is_trivial(std::string_view value) {
  return value.size() <= longest_trivial_value || iequals(value, "true") || iequals(value, "false");
}

std::string plain_name(std::string_view parameter) {
  return lower(percent_decode(cut(parameter, '=').first));
}

Sensitivity own_sensitivity(std::string_view parameter) {
  const std::string name = plain_name(parameter);
  const std::string value = percent_decode(cut(parameter, '=').second);
  if (is_harmless_name(trim(name)) || is_subresource(parameter)) return Sensitivity::harmless;
  if (!value.empty() && is_credential_name(name)) return Sensitivity::credential;
  const bool is_bare = parameter.find('=') == npos;
  if (is_trivial(is_bare ? name : value) && !looks_random(name)) return Sensitivity::harmless;
  return suggests_credential(name) || looks_random(name) || looks_random(value)
             ? Sensitivity::likely_credential
             : Sensitivity::unknown;
}

}  // namespace

// A value may hold parameters of its own: after a semicolon, or in a URL.
Sensitivity sensitivity_of(std::string_view parameter) {
  const std::string value = percent_decode(cut(parameter, '=').second);
  // Redact a redacted value again, or a key copied from a log would open the file.
  if (value.starts_with(redacted_mark)) return Sensitivity::credential;
  Sensitivity highest = own_sensitivity(parameter);
  for (std::string_view rest = value; rest.find_first_of("?&;") != npos;) {
    rest.remove_prefix(rest.find_first_of("?&;") + 1);
    highest = std::max(highest, own_sensitivity(rest.substr(0, rest.find_first_of("?&;"))));
  }
  return highest;
}

Sensitivity sensitivity_of_query(std::string_view url) {
  Sensitivity highest = Sensitivity::harmless;
  for (const std::string_view parameter : split(cut(url, '?').second, '&')) {
    highest = std::max(highest, sensitivity_of(parameter));
  }
  return highest;
}

bool names_credential(std::string_view url) {
  return std::ranges::any_of(split(cut(url, '?').second, '&'), [](std::string_view parameter) {
    const std::string name = plain_name(parameter);
    return !is_harmless_name(name) && (is_credential_name(name) || suggests_credential(name));
  });
}

bool has_secret_for_name(std::string_view parameter) {
  return sensitivity_of(parameter) != Sensitivity::credential &&
         is_trivial(cut(parameter, '=').second);
}

}  // namespace mm
