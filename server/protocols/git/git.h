#pragma once

#include "server/protocols/handshake.h"
#include "server/protocols/protocol.h"

namespace mm::git {

// Asks a server where its repository is and what it can do, and then sends it one command.
class Commands final : public Handshake {
 public:
  [[nodiscard]] std::string scope_of(const Url& url) const override;
  [[nodiscard]] std::optional<Message> request_for(const Url& url,
                                                   const UpstreamResponse* refusal) const override;
  // Errc::needs_client if the server lacks version 2 of the protocol.
  [[nodiscard]] Result<Grant> grant_in(const Url& url, const UpstreamResponse& answer,
                                       std::string_view body) const override;
  [[nodiscard]] Message download(const Url& url, const Grant* grant) const override;
};

// Git's smart HTTP protocol. See names.h for what is stored of it.
class Git final : public Protocol {
 public:
  [[nodiscard]] bool serves(const Url& url) const override;
  [[nodiscard]] bool is_immutable(const Url& url) const override;
  [[nodiscard]] bool is_call(const Url& /*url*/) const override { return false; }
  [[nodiscard]] Headers kept_headers(const Url& url, const UpstreamResponse& answer) const override;
  [[nodiscard]] bool reads_by_post(const Url& url) const override;
  [[nodiscard]] const Handshake* handshake(const Url& url) const override;
  [[nodiscard]] std::unique_ptr<BodyCheck> body_check(const Url& url,
                                                      const Headers& kept) const override;
  [[nodiscard]] std::optional<Document> error_document(const Url& url, int status,
                                                       std::string_view message) const override;
  [[nodiscard]] Locking locking_of(const Url& url) const override;
  [[nodiscard]] Result<std::string> reply_text(const Url& url, std::string body) const override;
  [[nodiscard]] std::vector<std::string> covering_prefixes(const Url& url) const override;

 private:
  Commands commands_;
};

constexpr std::string_view result_type = "application/x-git-upload-pack-result";

// The Hub's name for the default branch of one of its repositories. Empty for any other host.
std::optional<Resource> hub_branch_of(std::string_view repository);
// The repository that a clone of this revision names.
std::string repository_of(const Resource& revision);

}  // namespace mm::git
