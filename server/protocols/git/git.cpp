#include "server/protocols/git/git.h"

#include <fmt/format.h>

#include "common/crypto.h"
#include "common/query.h"
#include "common/text.h"
#include "common/units.h"
#include "common/version.h"
#include "server/protocols/adapters.h"
#include "server/protocols/git/names.h"
#include "server/protocols/git/packets.h"
#include "server/protocols/git/refs.h"

namespace mm::git {
namespace {

constexpr std::uint64_t max_refs_size = 32 * mib;

Name name_in(const Url& url) { return Name::parse(url).value_or(Name()); }

// Some hosts speak the protocol only to an agent with this name.
Headers git_fields() {
  return {{"User-Agent", fmt::format("git/2.39 (modelmirror/{})", version())},
          {"Git-Protocol", "version=2"}};
}

std::string list_arguments(const Url& url) {
  const std::string prefix = printable(query_value(url.query(), "prefix").substr(0, 1024));
  return packet("peel") + packet("symrefs") +
         (prefix.empty() ? packet("ref-prefix HEAD") + packet("ref-prefix refs/heads/") +
                               packet("ref-prefix refs/tags/")
                         : packet("ref-prefix " + prefix));
}

// A client that asks a server for a filter that it lacks gets all objects, too.
std::string fetch_arguments(const PackName& pack, std::string_view capabilities) {
  std::string text = packet("ofs-delta") + packet("no-progress");
  if (pack.has_tags) text += packet("include-tag");
  if (pack.depth != 0) text += packet(fmt::format("deepen {}", pack.depth));
  if (!pack.filter.empty() && capabilities.find("filter") != npos)
    text += packet("filter " + pack.filter);
  for (const std::string& id : pack.wants) text += packet("want " + id);
  for (const std::string& id : pack.haves) text += packet("have " + id);
  return text + packet("done");
}

class RefsCheck final : public BodyCheck {
 public:
  Result<void> add(std::string_view bytes) override {
    body_ += bytes;
    if (body_.size() <= max_refs_size) return {};
    return Error{Errc::wrong_content, "the list of refs is over " + format_size(max_refs_size),
                 "give the repository a pass rule"};
  }
  Result<void> finish() override {
    MM_TRY(refs_in_response(body_));
    return {};
  }

 private:
  std::string body_;
};

// A pack ends with the hash of its other bytes.
class PackCheck final : public BodyCheck {
 public:
  explicit PackCheck(Algorithm algorithm)
      : hasher_(algorithm), digest_size_(digest_size(algorithm)) {}

  Result<void> add(std::string_view bytes) override {
    return reader_.add(bytes, [this](std::string_view piece) {
      tail_ += piece;
      const std::size_t settled = tail_.size() - std::min(tail_.size(), digest_size_);
      hasher_.update(std::string_view(tail_).substr(0, settled));
      tail_.erase(0, settled);
      return Result<void>();
    });
  }
  Result<void> finish() override {
    if (!reader_.is_complete()) return malformed("the pack is cut off");
    return tail_ == hasher_.digest() ? Result<void>()
                                     : malformed("the pack does not have its own checksum");
  }

 private:
  PackReader reader_;
  Hasher hasher_;
  std::size_t digest_size_;
  std::string tail_;
};

}  // namespace

std::string Commands::scope_of(const Url& url) const {
  return stored_prefix(name_in(url).repository);
}

std::optional<Message> Commands::request_for(const Url& url,
                                             const UpstreamResponse* /*refusal*/) const {
  return Message{Url::parse(name_in(url).repository + "/info/refs?service=git-upload-pack").value(),
                 git_fields()};
}

Result<Grant> Commands::grant_in(const Url& /*url*/, const UpstreamResponse& answer,
                                 std::string_view body) const {
  const std::optional<Name> moved = Name::parse(answer.url);
  if (!moved || body.substr(0, 64).find("version 2") == npos) {
    return Error{
        Errc::needs_client,
        fmt::format("{} does not speak version 2 of git's protocol", answer.url.authority()),
        "give the repository a pass rule"};
  }
  return Grant{.url = Url::parse(moved->repository + "/git-upload-pack").value(),
               .lifetime = 10min,
               .capabilities = std::string(body.substr(0, 1024))};
}

Message Commands::download(const Url& url, const Grant* grant) const {
  const std::optional<PackName> pack = PackName::parse(url);
  Message message{grant->url, git_fields(), packet(pack ? "command=fetch" : "command=ls-refs")};
  message.fields.add("Content-Type", "application/x-git-upload-pack-request");
  message.fields.add("Accept", result_type);
  if (grant->capabilities.find("object-format=sha256") != npos)
    message.body += packet("object-format=sha256");
  message.body.append(delimiter_packet)
      .append(pack ? fetch_arguments(*pack, grant->capabilities) : list_arguments(url))
      .append(flush_packet);
  return message;
}

bool Git::serves(const Url& url) const {
  const std::optional<Name> name = Name::parse(url);
  return name && (name->kind != Name::Kind::pack || PackName::parse(url));
}

bool Git::is_immutable(const Url& url) const { return name_in(url).kind == Name::Kind::pack; }

Headers Git::kept_headers(const Url& /*url*/, const UpstreamResponse& /*answer*/) const {
  return {{"Content-Type", std::string(result_type)}};
}

bool Git::reads_by_post(const Url& url) const {
  return name_in(url).kind == Name::Kind::upload_pack;
}

const Handshake* Git::handshake(const Url& url) const {
  const Name::Kind kind = name_in(url).kind;
  return kind == Name::Kind::refs || kind == Name::Kind::pack ? &commands_ : nullptr;
}

std::unique_ptr<BodyCheck> Git::body_check(const Url& url, const Headers& /*kept*/) const {
  if (const std::optional<PackName> pack = PackName::parse(url))
    return std::make_unique<PackCheck>(
        format_of(*pack->wants.begin()) == "sha1" ? Algorithm::sha1 : Algorithm::sha256);
  return name_in(url).kind == Name::Kind::refs ? std::make_unique<RefsCheck>() : nullptr;
}

// Git shows no body of a failed POST, but it shows an ERR packet.
std::optional<Document> Git::error_document(const Url& url, int status,
                                            std::string_view message) const {
  if (!reads_by_post(url) || status == 401) return std::nullopt;
  return Document{200, kept_headers(url, {}),
                  packet(fmt::format("ERR {}", message.substr(0, 1000)))};
}

Locking Git::locking_of(const Url& url) const {
  return is_immutable(url) ? Locking::by_name : Locking::as_reply;
}

// A lock has the default branch of a Hub repository once, in its snapshot.
Result<std::string> Git::reply_text(const Url& url, std::string body) const {
  Result<Refs> refs = refs_in_response(body);
  if (!refs) return refs.error();
  if (hub_branch_of(name_in(url).repository)) {
    refs->erase("HEAD");
    refs->erase("refs/heads/main");
  }
  return text_of(*refs);
}

std::vector<std::string> Git::covering_prefixes(const Url& url) const {
  const Name name = name_in(url);
  if (name.kind == Name::Kind::refs) return {};
  return {stored_prefix(name.repository)};
}

std::optional<Resource> hub_branch_of(std::string_view repository) {
  constexpr std::string_view hub = "https://huggingface.co/";
  if (!repository.starts_with(hub)) return std::nullopt;
  const std::string_view name =
      repository.substr(hub.size(), repository.rfind(".git") - hub.size());
  const Result<Resource> branch = parse_revision_name(fmt::format("hf://{}", name));
  return branch ? std::optional(*branch) : std::nullopt;
}

std::string repository_of(const Resource& revision) {
  return repository_at(Url::parse(revision.protocol->url_prefixes(revision).back()).value());
}

}  // namespace mm::git
