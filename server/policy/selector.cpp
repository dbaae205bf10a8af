#include "server/policy/selector.h"

#include <fmt/format.h>

#include "common/text.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/names.h"

namespace mm {
namespace {

constexpr std::string_view object_scheme = "s3://";

std::string_view after_scheme(std::string_view url) {
  const std::size_t at = url.find("://");
  return at == npos ? url : url.substr(at + 3);
}

// On the usual forges, a repository's page has the same URL as its clone.
bool is_clone_url(const Url& url) {
  if (!url.query().empty()) return false;
  if (url.path().ends_with(".git")) return true;
  if (resource_of(url)) return false;
  return is_revision_name(repository_model(url)) ||
         (split(url.path(), '/').size() == 2 && git::repository_at(url).ends_with(".git"));
}

Error unknown_name(std::string_view text) {
  return invalid(fmt::format("{} names no file or model", quoted_url(text)),
                 "give a SHA-256, a URL or a pattern, hf://OWNER/REPO, REGISTRY/IMAGE or "
                 "s3://BUCKET/KEY");
}

}  // namespace

Selector Selector::of_model(const std::string& model) {
  Selector selector(Form::model, model);
  selector.model_ = model;
  if (is_revision_name(model)) {
    if (const Result<Resource> revision = parse_revision_name(model))
      selector.folder_ = after_scheme(revision->protocol->url_prefixes(*revision).back());
  } else if (model.ends_with(".git")) {
    selector.folder_ = after_scheme(model.substr(0, model.rfind('.')) + "/");
  }
  selector.host_ =
      cut(selector.folder_.empty() ? after_scheme(model) : selector.folder_, '/').first;
  return selector;
}

Selector Selector::of_version(const KnownName& known) {
  Selector selector(Form::version, known.name);
  selector.model_ = known.model;
  return selector;
}

Selector Selector::of_url(const Url& url) {
  if (is_clone_url(url)) return of_model(repository_model(url));
  const KnownName known = known_name_of(url);
  if (known.kind == KnownName::Kind::object) return {Form::object, known.name};
  if (known.kind == KnownName::Kind::revision ||
      (known.kind == KnownName::Kind::image && known.part.empty()))
    return of_version(known);
  Selector selector(Form::url, url.str());
  selector.url_ = url;
  selector.host_ = known.host;
  selector.model_ = known.model;
  return selector;
}

Result<Selector> Selector::of_image(std::string_view text) {
  const auto [host, rest] = cut(text, '/');
  const auto [image, tag] = cut(rest, ':');
  const Result<Url> url = Url::parse(
      fmt::format("https://{}/v2/{}/manifests/{}", host, image, tag.empty() ? "latest" : tag));
  if (!url || host.find_first_of(".:") == npos || rest.find_first_of("@?#* ") != npos)
    return unknown_name(text);
  const KnownName known = known_name_of(*url);
  if (known.kind != KnownName::Kind::image) return unknown_name(text);
  return tag.empty() ? of_model(known.model) : of_version(known);
}

Result<Selector> Selector::parse(std::string_view text) {
  text = trim(text);
  if (const auto hash = Sha256::from_hex(istarts_with(text, "sha256:") ? text.substr(7) : text)) {
    Selector selector(Form::hash, hash->hex());
    selector.hash_ = hash;
    return selector;
  }
  if (is_revision_name(text)) {
    const Result<Resource> revision = parse_revision_name(text);
    if (!revision) return revision.error();
    const KnownName known = known_name_of(revision->url());
    return text.find('@') == npos ? of_model(known.model) : of_version(known);
  }
  if (text.starts_with(object_scheme) && text.size() > object_scheme.size())
    return Selector(Form::object, without_controls(text));
  if (text.find("://") == npos) return of_image(text);
  if (text.find('*') != npos) {
    Result<Pattern> pattern = Pattern::parse(text);
    if (!pattern) return pattern.error();
    Selector selector(Form::pattern, pattern->str());
    selector.pattern_ = std::move(*pattern);
    return selector;
  }
  const Result<Url> url = Url::parse(text);
  if (!url) return url.error();
  return of_url(*url);
}

bool Selector::is_one_file() const {
  return form_ == Form::hash || form_ == Form::url ||
         (form_ == Form::object && !name_.ends_with('/'));
}

// Neither another scheme, an added query nor another revision makes it another file.
bool Selector::covers_file(const Url& url, const KnownName& known) const {
  if (!url_ || known.host != host_) return false;
  if (url.path() == url_->path()) return url_->query().empty() || url.query() == url_->query();
  if (known.kind == KnownName::Kind::reply) return known.name == name_;
  if (!iequals(known.model, model_)) return false;
  const std::optional<Resource> own = resource_of(*url_);
  const std::optional<Resource> other = resource_of(url);
  return own && other && own->kind == Resource::Kind::file && other->kind == own->kind &&
         other->path() == own->path();
}

bool Selector::covers(const Url& url, const KnownName& known) const {
  switch (form_) {
    case Form::hash: return false;
    case Form::pattern: return pattern_ && pattern_->matches(url);
    case Form::url: return covers_file(url, known);
    case Form::object:
      return name_.ends_with('/') ? known.name.starts_with(name_) : known.name == name_;
    case Form::version: return known.name == name_;
    case Form::model:
      // The Hub and the forges ignore the case of a repository's name.
      return iequals(after_scheme(known.model), after_scheme(model_)) ||
             (!folder_.empty() && istarts_with(after_scheme(url.str()), folder_));
  }
  return false;
}

bool Selector::covers(std::string_view key) const {
  if (form_ == Form::hash) return false;
  const Result<Url> url = Url::parse(key);
  return url && covers(*url, known_name_of(*url));
}

bool Selector::reaches(const Url& authority) const {
  if (pattern_) return pattern_->reaches(authority.host(), authority.port());
  if (form_ == Form::object) return known_name_of(authority).kind == KnownName::Kind::object;
  return known_host(authority.authority()) == host_;
}

}  // namespace mm
