#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/sha256.h"
#include "config/pattern.h"
#include "server/policy/known_name.h"

namespace mm {

// What an operator has named: a hash, a URL, a pattern, or anything that has a KnownName.
class Selector {
 public:
  static Result<Selector> parse(std::string_view text);

  // In its usual spelling.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::optional<Sha256>& hash() const { return hash_; }
  [[nodiscard]] bool is_one_file() const;
  // For a tag or a revision, the name of the whole. Otherwise empty.
  [[nodiscard]] std::string whole() const { return form_ == Form::version ? model_ : ""; }

  // A hash covers no URL. `known` is the URL's known name.
  [[nodiscard]] bool covers(const Url& url, const KnownName& known) const;
  [[nodiscard]] bool covers(std::string_view key) const;
  // Whether it may cover a URL of that host.
  [[nodiscard]] bool reaches(const Url& authority) const;

 private:
  enum class Form : std::uint8_t { hash, pattern, url, object, version, model };

  Selector(Form form, std::string name) : form_(form), name_(std::move(name)) {}
  static Selector of_model(const std::string& model);
  static Selector of_version(const KnownName& known);
  static Selector of_url(const Url& url);
  static Result<Selector> of_image(std::string_view text);
  [[nodiscard]] bool covers_file(const Url& url, const KnownName& known) const;

  Form form_;
  std::string name_;
  std::string model_;
  std::string host_;
  std::string folder_;  // A repository's other URLs, such as its archives, start with this.
  std::optional<Sha256> hash_;
  std::optional<Pattern> pattern_;
  std::optional<Url> url_;
};

}  // namespace mm
