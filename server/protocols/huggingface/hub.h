#pragma once

#include "server/protocols/huggingface/xet.h"
#include "server/protocols/protocol.h"

namespace mm::huggingface {

// Maps and the store know the Hub by this name, whichever server --hf-upstream names.
constexpr std::string_view hub_origin = "https://huggingface.co";

// The Hub's client refuses to fetch a larger file except through Xet.
constexpr std::uint64_t largest_without_xet = 50'000'000'000;

// The Hugging Face Hub. A resource's repository is like "models/owner/name". Its part is an
// operation and what follows the revision, like "resolve/config.json" or "tree?recursive=true".
class Hub final : public RepositoryProtocol {
 public:
  // In hub_names.cpp.
  [[nodiscard]] const Names& names() const override;
  [[nodiscard]] bool serves(const Url& url) const override { return url.origin() == hub_origin; }
  [[nodiscard]] bool is_immutable(const Url& url) const override;
  [[nodiscard]] bool is_call(const Url& url) const override;
  [[nodiscard]] std::optional<Resource> parse(const Url& url) const override;
  [[nodiscard]] Result<Resource> parse_name(std::string_view name) const override;
  [[nodiscard]] Url url_of(const Resource& resource) const override;
  [[nodiscard]] std::string name_of(const Resource& resource) const override;
  [[nodiscard]] std::string path_of(const Resource& file) const override;
  [[nodiscard]] Resource description_of(const Resource& resource) const override;
  [[nodiscard]] Resource listing_of(const Resource& resource) const override;
  [[nodiscard]] Resource file_of(const Resource& resource, std::string_view path) const override;
  [[nodiscard]] std::optional<Resource> moved_by(const Url& url) const override;
  [[nodiscard]] std::optional<Url> usual_url(const Url& url) const override;
  [[nodiscard]] std::vector<std::string> url_prefixes(const Resource& resource) const override;

  // In hub_fields.cpp.
  [[nodiscard]] std::string commit_of(const UpstreamResponse& answer) const override;
  [[nodiscard]] Headers kept_headers(const Url& url, const UpstreamResponse& answer) const override;
  [[nodiscard]] std::optional<Checksum> checksum(const UpstreamResponse& answer) const override;
  [[nodiscard]] std::optional<Announcement> announcement(
      const UpstreamResponse& redirect) const override;
  [[nodiscard]] bool is_lasting_absence(const Url& url,
                                        const UpstreamResponse& answer) const override;
  [[nodiscard]] bool vouches_for_content() const override { return true; }

  [[nodiscard]] Error explain(Error error) const override;
  [[nodiscard]] bool is_own_error(const Error& error) const override;
  [[nodiscard]] bool is_expected_absence(const Error& error) const override;

  // In hub_documents.cpp.
  [[nodiscard]] bool is_masked(std::string_view document) const override;
  [[nodiscard]] Result<std::string> with_commits(
      std::string_view refs, const std::map<std::string, std::string>& commits) const override;
  [[nodiscard]] bool needs_adapting(const Url& url, const Headers& request) const override;
  [[nodiscard]] std::string adapted(std::string body) const override;
  [[nodiscard]] Result<std::string> commit_in(std::string_view description) const override;
  Result<void> add_page(FileListing& listing, std::string_view page) const override;
  [[nodiscard]] std::optional<Resource> next_page(const Resource& page,
                                                  const Headers& fields) const override;
  [[nodiscard]] Result<Document> rewrite(const Resource& resource, Document document,
                                         std::string_view endpoint) const override;
  [[nodiscard]] Result<std::optional<Document>> reply_from(const FileListing& listing,
                                                           const Resource& resource,
                                                           std::string_view body) const override;

  [[nodiscard]] const ChunkTransfer& transfer() const override { return xet_; }

 private:
  Xet xet_;
};

// The two halves of a resource's part.
std::string_view operation_of(const Resource& resource);
std::string_view rest_of(const Resource& resource);

}  // namespace mm::huggingface
