#include "server/policy/hub_licence.h"

#include <algorithm>

#include "common/json.h"
#include "common/text.h"
#include "server/protocols/adapters.h"
#include "server/protocols/lfs/lfs.h"
#include "server/protocols/oci/names.h"

namespace mm {
namespace {

// A card's field is a text or a list of them.
std::vector<std::string> texts_at(const nlohmann::json& object, const char* name) {
  std::vector<std::string> texts;
  const auto found = object.find(name);
  if (found == object.end()) return texts;
  for (const nlohmann::json& item : *found) {
    const std::string_view text = item.is_string() ? trim(item.get_ref<const std::string&>()) : "";
    if (!text.empty()) texts.emplace_back(text);
  }
  return texts;
}

std::optional<Resource> revision_behind(const Url& url) {
  const std::optional<Resource> resource = resource_behind(url);
  if (resource && resource->kind == Resource::Kind::file) return resource->description();
  if (url.host() != "huggingface.co" && url.host() != "hf.co") return std::nullopt;

  std::string_view repository;
  const std::string_view path = url.path();
  if (lfs::object_at(url)) {
    repository = path.substr(0, std::min(path.find(".git/info/lfs/"), path.find("/info/lfs/")));
  } else if (oci::Name::parse(url).value_or(oci::Name()).kind == oci::Name::Kind::blob) {
    repository = path.substr(0, path.rfind("/blobs/")).substr(std::string_view("/v2").size());
  }
  const Result<Resource> named = parse_revision_name("hf://" + std::string(trim(repository, "/")));
  return named ? std::optional(*named) : std::nullopt;
}

}  // namespace

std::vector<Resource> revisions_behind(const Url& url, std::span<const Url> sources) {
  std::vector<Resource> revisions;
  const auto add = [&](const Url& each) {
    const std::optional<Resource> revision = revision_behind(each);
    if (revision && std::ranges::count(revisions, revision->repository, &Resource::repository) == 0)
      revisions.push_back(*revision);
  };
  add(url);
  std::ranges::for_each(sources, add);
  return revisions;
}

std::vector<Resource> revisions_behind(const Mapping& mapping) {
  return revisions_behind(mapping.url, origins_of(mapping));
}

std::vector<std::string> licences_in_description(std::string_view description) {
  constexpr std::string_view tag_prefix = "license:";
  const Result<nlohmann::json> parsed = parse_strict_json(description);
  if (!parsed || !parsed->is_object()) return {};
  const nlohmann::json card = parsed->value("cardData", nlohmann::json());
  std::vector<std::string> licences = texts_at(card, "license");
  if (licences.empty()) {
    for (const std::string& tag : texts_at(*parsed, "tags")) {
      if (tag.starts_with(tag_prefix) && tag != tag_prefix)
        licences.push_back(tag.substr(tag_prefix.size()));
    }
  }
  if (const std::vector<std::string> names = texts_at(card, "license_name"); !names.empty())
    std::ranges::replace(licences, std::string("other"), names.front());
  std::erase(licences, "unknown");
  return licences;
}

}  // namespace mm
