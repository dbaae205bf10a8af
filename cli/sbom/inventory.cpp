#include "cli/sbom/inventory.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/batch.h"
#include "cli/findings.h"
#include "cli/licence.h"
#include "cli/sbom/naming.h"
#include "common/json.h"
#include "config/model_policy.h"
#include "config/recording.h"
#include "config/reply_files.h"
#include "config/snapshot.h"
#include "server/formats/names.h"
#include "server/policy/hub_licence.h"
#include "server/protocols/git/names.h"
#include "server/protocols/git/refs.h"
#include "server/protocols/lfs/lfs.h"
#include "server/protocols/oci/manifest.h"

namespace mm::cli::sbom {
namespace {

constexpr std::string_view dataset_suffixes =
    ".arrow .csv .jsonl .mindrecord .npy .npz .parquet .rec .tfrecord .tsv";

bool is_data_format(std::string_view format) {
  return format == "npy" || format == "npz" || format.starts_with("mindrecord");
}

void add_findings(Component& file, const formats::Findings& findings) {
  if (findings.format != "unknown") file.properties.emplace("format", findings.format);
  if (!findings.licence.empty()) file.licences = {findings.licence};
  for (const std::string& name : findings.unusual_imports())
    file.properties.emplace("unusual-pickle-import", name);
  for (const std::string& why : findings.unread) file.properties.emplace("unread-pickle", why);
  if (file.type == "library") return;
  if (is_model_format(findings.format)) file.type = "machine-learning-model";
  if (is_data_format(findings.format)) file.type = "data";
}

struct ListedFile {
  Mapping mapping;
  Component component;
  std::string gap;
};

struct HubRevision {
  Resource revision;
  std::vector<const Mapping*> snapshots;
  std::map<std::string, std::size_t> files;  // Each is a place in the list of files, by URL.
};

struct Registry {
  std::vector<std::pair<const Mapping*, oci::Name>> manifests;  // Tags first.
  std::map<Sha256, std::size_t> blobs;
};

struct GitRepository {
  std::set<std::string> commits;  // Those that the job has fetched.
  git::Refs refs;
  std::vector<std::size_t> objects;
};

class Survey {
 public:
  explicit Survey(const MapEditor& editor) : editor_(editor) {}

  void add(const Mapping& mapping) {
    if (mapping.reply) {
      add(*mapping.reply);
    } else if (!add_to_hub(mapping) && !add_to_registry(mapping) && !add_to_git(mapping)) {
      plain_.push_back(add_file(mapping));
    }
  }

  void add(const RecordedReply& reply) {
    const Url& url = reply.key.url;
    const std::optional<git::Name> name = git::Name::parse(url);
    if (!name || name->kind != git::Name::Kind::refs) {
      inventory_.services[std::string(url.origin())].insert(public_url(url));
      return;
    }
    if (reply.status != 200) return;
    const Result<std::string> text = reply.has_body() ? body_of(reply) : read_stored(reply.sha256);
    const Result<git::Refs> refs = text ? git::refs_in_text(*text) : text.error();
    git::Refs& known = git_[name->repository].refs;
    if (refs) known.insert(refs->begin(), refs->end());
    if (!refs) note_gap(name->repository, "its refs cannot be read");
  }

  Inventory finish(unsigned threads) && {
    for (auto& [name, hub] : hub_) add_snapshot_files(hub);
    in_parallel(editor_.admin(), files_.size(), threads,
                [this](std::size_t at) { look_inside(files_[at]); });
    for (const auto& [name, hub] : hub_) list_hub_revision(hub);
    for (const auto& [name, registry] : registries_) list_images(registry);
    for (const auto& [name, repository] : git_) list_repository(name, repository);
    for (const std::size_t at : plain_) list_plain_file(files_[at]);
    for (const ListedFile& file : files_) {
      if (!file.gap.empty()) note_gap(public_url(file.mapping.url), file.gap);
    }
    return std::move(inventory_);
  }

 private:
  void note_gap(std::string_view subject, std::string_view why) {
    inventory_.gaps.insert(fmt::format("{}: {}", subject, why));
  }

  std::size_t add_file(const Mapping& mapping) {
    files_.push_back({mapping, file_component(mapping)});
    return files_.size() - 1;
  }

  bool add_to_hub(const Mapping& mapping) {
    const std::optional<Resource> resource = resource_of(mapping.url);
    if (!resource || (!mapping.snapshot && resource->kind != Resource::Kind::file)) return false;
    const Resource revision =
        mapping.snapshot ? resource->at(mapping.snapshot->commit) : resource->description();
    HubRevision& hub = hub_.try_emplace(revision.name(), HubRevision{revision}).first->second;
    if (mapping.snapshot) hub.snapshots.push_back(&mapping);
    if (!mapping.snapshot) hub.files.emplace(mapping.url.str(), add_file(mapping));
    return true;
  }

  bool add_to_registry(const Mapping& mapping) {
    const oci::Name name = oci::Name::parse(mapping.url).value_or(oci::Name());
    const std::optional<Sha256> digest = name.digest();
    if (name.kind == oci::Name::Kind::manifest) {
      auto& manifests = registries_[name.repository].manifests;
      manifests.emplace(digest ? manifests.end() : manifests.begin(), &mapping, name);
    } else if (digest) {
      Mapping blob = mapping;
      blob.sha256 = digest;
      registries_[name.repository].blobs.emplace(*digest, add_file(blob));
    }
    return name.kind == oci::Name::Kind::manifest || digest;
  }

  bool add_to_git(const Mapping& mapping) {
    if (const std::optional<git::PackName> pack = git::PackName::parse(mapping.url)) {
      git_[pack->repository].commits.insert(pack->wants.begin(), pack->wants.end());
      return true;
    }
    const std::size_t end = mapping.url.str().find("/info/lfs/objects/");
    const Result<Url> clone_url = Url::parse(mapping.url.str().substr(0, end));
    if (end == npos || !clone_url || !lfs::object_at(mapping.url)) return false;
    Mapping object = mapping;
    object.sha256 = protocol_for(mapping.url).digest_in(mapping.url);
    git_[git::repository_at(*clone_url)].objects.push_back(add_file(object));
    return true;
  }

  // A lock pins each file of a snapshot, but `add` pins only the commit.
  void add_snapshot_files(HubRevision& hub) {
    for (const Mapping* snapshot : hub.snapshots) {
      const Result<std::vector<Mapping>> stored = stored_files_of(editor_.admin(), *snapshot);
      for (const Mapping& file : stored ? *stored : std::vector<Mapping>()) {
        if (!hub.files.contains(file.url.str())) hub.files.emplace(file.url.str(), add_file(file));
      }
      if (hub.files.empty()) note_gap(name_of(*snapshot), "none of its files is pinned or stored");
    }
  }

  // Runs on several threads, and changes only `file`.
  void look_inside(ListedFile& file) const {
    Component& component = file.component;
    const Url& url = file.mapping.url;
    if (component.type == "file" && has_model_name(url)) component.type = "machine-learning-model";
    if (formats::has_suffix(component.name, dataset_suffixes)) component.type = "data";
    if (!component.sha256) {
      const Result<Stored> stored = editor_.look_up({file.mapping});
      if (!stored) {
        file.gap = "it is neither pinned nor stored, so its hash and its licence are not known";
        return;
      }
      component.sha256 = stored->sha256;
      component.properties.emplace("pinned", "false");
    }
    const Result<formats::Findings> findings =
        findings_of(editor_.admin(), url, component.sha256.value_or(Sha256()), false);
    if (!findings) {
      file.gap = findings.error().code == Errc::not_found
                     ? "it is not stored, so it was not read for a licence"
                     : "it cannot be read";
      return;
    }
    add_findings(component, *findings);
    if (component.type == "library" && findings->licence.empty() && !findings->unsearched.empty())
      file.gap = "it is too large to be searched for a licence";
  }

  std::vector<std::string> hub_licences(const Resource& revision) {
    const auto [known, is_new] = licences_.try_emplace(revision.name());
    if (!is_new) return known->second;
    const Result<std::vector<std::string>> licences = licences_of_commit(editor_, revision);
    if (licences) known->second = *licences;
    if (!licences) note_gap(revision.name(), "the Hub could not be asked for its licence");
    return known->second;
  }

  void list_hub_revision(const HubRevision& hub) {
    Component model = hub_component(hub.revision);
    model.licences = hub_licences(hub.revision);
    for (const Mapping* snapshot : hub.snapshots)
      model.properties.emplace("name", name_of(*snapshot));
    for (const auto& [url, at] : hub.files) model.parts.push_back(files_[at].component);
    inventory_.components.push_back(std::move(model));
  }

  void list_plain_file(ListedFile& file) {
    for (const Resource& revision : revisions_behind(file.mapping)) {
      if (file.component.licences.empty()) file.component.licences = hub_licences(revision);
    }
    inventory_.components.push_back(file.component);
  }

  [[nodiscard]] Result<std::string> read_stored(const Sha256& sha256) const {
    std::string text;
    const AdminClient::Writer append = [&](std::string_view piece) -> Result<void> {
      if (text.size() > max_reply_size) return Error{Errc::too_large, "it is too large"};
      text += piece;
      return {};
    };
    MM_TRY(editor_.admin().read("/api/v1/blobs/" + sha256.hex(), append));
    return text;
  }

  // Gives an image its licence and its layers, and takes those out of `unlisted`.
  void read_manifest(Component& image, const Registry& registry, std::set<Sha256>& unlisted) {
    const Result<std::string> text =
        image.sha256 ? read_stored(*image.sha256) : Error{Errc::not_found};
    const Result<oci::Manifest> manifest = text ? oci::Manifest::parse(*text) : text.error();
    if (!manifest) {
      note_gap(image.downloads.front(),
               "its manifest is not stored or is private, so its licence "
               "is not known, and its layers are listed apart");
      return;
    }
    const Json whole = json_or_null(*text);
    const std::string_view licence =
        string_in(member_in(whole, "annotations"), "org.opencontainers.image.licenses");
    if (!licence.empty()) image.licences = {std::string(licence)};
    for (const oci::Descriptor& blob : manifest->blobs) {
      const auto found = registry.blobs.find(blob.digest);
      if (found == registry.blobs.end()) continue;
      const Component& layer = image.parts.emplace_back(files_[found->second].component);
      unlisted.erase(blob.digest);
      if (layer.type != "machine-learning-model") continue;
      image.type = layer.type;
      if (image.licences.empty()) image.licences = layer.licences;
    }
  }

  void list_images(const Registry& registry) {
    std::set<Sha256> unlisted;
    for (const auto& [digest, at] : registry.blobs) unlisted.insert(digest);
    std::set<std::string> listed;
    for (const auto& [mapping, name] : registry.manifests) {
      Component image = image_component(*mapping, name);
      if (!listed.insert(image.purl.version).second && name.digest()) continue;
      read_manifest(image, registry, unlisted);
      inventory_.components.push_back(std::move(image));
    }
    for (const auto& [digest, at] : registry.blobs) {
      if (unlisted.contains(digest)) inventory_.components.push_back(files_[at].component);
    }
  }

  // Those that were fetched, or else HEAD, which the job has only looked up.
  static std::set<std::string> commits_used(const GitRepository& repository) {
    const auto head = repository.refs.find("HEAD");
    const bool has_head = head != repository.refs.end();
    std::set<std::string> commits = repository.commits;
    if (commits.empty()) commits.insert(has_head ? head->second.id : "");
    for (const auto& [name, ref] : repository.refs) {
      if (!ref.peeled.empty() && commits.erase(ref.id) != 0) commits.insert(ref.peeled);
    }
    return commits;
  }

  void list_repository(const std::string& address, const GitRepository& repository) {
    const Result<Url> url = Url::parse(address);
    if (!url) return;
    std::multimap<std::string, std::string> names;
    for (const auto& [name, ref] : repository.refs)
      names.emplace(ref.peeled.empty() ? ref.id : ref.peeled, name);
    const std::set<std::string> commits = commits_used(repository);
    for (const std::string& commit : commits) {
      Component component = git_component(*url, commit);
      for (auto [at, end] = names.equal_range(commit); at != end; ++at)
        component.properties.emplace("ref", at->second);
      if (component.purl.type == "huggingface") {
        const Result<Resource> revision = parse_revision_name(fmt::format(
            "hf://{}@{}", component.repository.substr(url->origin().size() + 1), commit));
        if (revision) component.licences = hub_licences(*revision);
      }
      // A lock does not say which commit an object belongs to.
      for (const std::size_t at :
           commits.size() == 1 ? repository.objects : std::vector<std::size_t>())
        component.parts.push_back(files_[at].component);
      inventory_.components.push_back(std::move(component));
    }
    if (commits.size() == 1) return;
    for (const std::size_t at : repository.objects)
      inventory_.components.push_back(files_[at].component);
  }

  const MapEditor& editor_;
  Inventory inventory_;
  std::vector<ListedFile> files_;
  std::vector<std::size_t> plain_;
  std::map<std::string, HubRevision> hub_;
  std::map<std::string, Registry> registries_;
  std::map<std::string, GitRepository> git_;
  std::map<std::string, std::vector<std::string>> licences_;
};

}  // namespace

Result<Inventory> inventory_of(const MapEditor& editor, unsigned threads) {
  Result<std::vector<Item>> items = editor.items();
  if (!items) return items.error();
  std::ranges::sort(*items, [](const Item& one, const Item& other) {
    return one.mapping.url.str() < other.mapping.url.str();
  });
  Survey survey(editor);
  for (const Item& item : *items) survey.add(item.mapping);
  for (const auto& [name, reply] : editor.map().replies) survey.add(reply);
  return std::move(survey).finish(threads);
}

}  // namespace mm::cli::sbom
