#pragma once

#include <map>
#include <optional>
#include <span>

#include <memory>
#include "common/crypto.h"
#include "common/result.h"
#include "server/protocols/checksum.h"
#include "server/protocols/resource.h"
#include "server/protocols/upstream_response.h"

// An adapter says what one kind of host means by its URLs and responses. It has no state and does
// no I/O. It never sees credentials, and it cannot override a pin.
namespace mm {

// What a redirect says about the file that it leads to.
struct Announcement {
  std::uint64_t size = 0;
  std::string etag;
};

// A small response that is read whole.
struct Document {
  int status = 0;
  Headers fields;
  std::string body;
};

// Reads a body in pieces, and fails with Errc::wrong_content unless it is well formed.
class BodyCheck {
 public:
  virtual ~BodyCheck() = default;
  virtual Result<void> add(std::string_view bytes) = 0;
  virtual Result<void> finish() = 0;
};

// How a lock holds a stored file.
enum class Locking : std::uint8_t {
  by_hash,
  as_reply,  // It changes in place, and no hash brings it back.
  by_name,   // Its URL settles its meaning, but not its bytes.
};

class Handshake;

// This base class is plain HTTP, about which nothing more is known.
class Protocol {
 public:
  virtual ~Protocol() = default;

  [[nodiscard]] virtual bool serves(const Url& /*url*/) const { return true; }
  // Whether the URL's own layout says that its bytes never change.
  [[nodiscard]] virtual bool is_immutable(const Url& /*url*/) const { return false; }
  // Whether the response is for one caller at one moment, such as a search or a login.
  [[nodiscard]] virtual bool is_call(const Url& url) const;
  // The URL without any parameter that is new for each download, and that the host does not need.
  [[nodiscard]] virtual Url without_ticket(Url url) const { return url; }

  // The fields that are stored and sent with the file at `url`, whichever source has answered.
  [[nodiscard]] virtual Headers kept_headers(const Url& url, const UpstreamResponse& answer) const;
  [[nodiscard]] virtual std::optional<Checksum> checksum(const UpstreamResponse& answer) const;
  [[nodiscard]] virtual std::optional<Announcement> announcement(
      const UpstreamResponse& redirect) const;
  // Whether the response says that there is no such file, and never will be.
  [[nodiscard]] virtual bool is_lasting_absence(const Url& url,
                                                const UpstreamResponse& answer) const;
  // Whether a body that has its checksum is the file, even if it looks like a page or a pointer.
  [[nodiscard]] virtual bool vouches_for_content() const { return false; }

  // The hash that the URL names. The protocol's clients verify it themselves.
  [[nodiscard]] virtual std::optional<Sha256> digest_in(const Url& /*url*/) const {
    return std::nullopt;
  }
  // Whether a POST to the URL may only read.
  [[nodiscard]] virtual bool reads_by_post(const Url& /*url*/) const { return false; }
  // Both are null for a plain file.
  [[nodiscard]] virtual const Handshake* handshake(const Url& /*url*/) const { return nullptr; }
  [[nodiscard]] virtual std::unique_ptr<BodyCheck> body_check(const Url& /*url*/,
                                                              const Headers& /*kept*/) const {
    return nullptr;
  }
  // An error in the form that the protocol's clients show. Empty if they show plain text.
  [[nodiscard]] virtual std::optional<Document> error_document(const Url& /*url*/, int /*status*/,
                                                               std::string_view /*message*/) const {
    return std::nullopt;
  }

  // Locks. reply_text() gives the body as a reply holds it.
  [[nodiscard]] virtual Locking locking_of(const Url& /*url*/) const { return Locking::by_hash; }
  [[nodiscard]] virtual Result<std::string> reply_text(const Url& /*url*/, std::string body) const {
    return body;
  }
  // A URL that keeps this version when `url` moves on. `kept` are the version's fields.
  [[nodiscard]] virtual std::optional<Url> permanent_url(const Url& url, const Sha256& sha256,
                                                         const Headers& kept) const;
  // A map that pins any URL with one of these prefixes covers `url` too, since nothing that it
  // gives can move.
  [[nodiscard]] virtual std::vector<std::string> covering_prefixes(const Url& /*url*/) const {
    return {};
  }
};

struct ListedEntry {
  bool is_file = true;
  std::string id;  // Changes with the content.
  std::optional<std::uint64_t> size;
  std::optional<Sha256> sha256;
  std::string text;         // As clients are to get it.
  std::string transfer_id;  // Its name in the protocol's ChunkTransfer. May be empty.
};
// All files and folders of one commit, by path.
using FileListing = std::map<std::string, ListedEntry, std::less<>>;

class ChunkTransfer;

// Whether an object store says something about an object with this field, which its clients read.
bool is_object_field(std::string_view name);

// A protocol with repositories. A branch resolves to a commit, and a commit settles every file.
class RepositoryProtocol : public Protocol {
 public:
  struct Names {
    std::string_view title;              // For messages.
    std::string_view origin;             // The origin that maps and the store use.
    std::string_view scheme;             // Starts the name of a revision.
    std::string_view mount;              // The first segment of its paths on the mirror.
    std::string_view endpoint_variable;  // The variable that points clients at `mount`.
    std::span<const std::string_view> error_fields;  // Upstream error fields that clients need.
  };
  [[nodiscard]] virtual const Names& names() const = 0;

  // Reading URLs and names. Resource's methods forward to these.
  [[nodiscard]] virtual std::optional<Resource> parse(const Url& url) const = 0;
  [[nodiscard]] virtual Result<Resource> parse_name(std::string_view name) const = 0;
  [[nodiscard]] virtual Url url_of(const Resource& resource) const = 0;
  [[nodiscard]] virtual std::string name_of(const Resource& resource) const = 0;
  [[nodiscard]] virtual std::string path_of(const Resource& file) const = 0;
  [[nodiscard]] virtual Resource description_of(const Resource& resource) const = 0;
  [[nodiscard]] virtual Resource listing_of(const Resource& resource) const = 0;
  [[nodiscard]] virtual Resource file_of(const Resource& resource, std::string_view path) const = 0;
  // The usual URL of what `url` leads to, so that no other spelling gets round a deny rule.
  [[nodiscard]] virtual std::optional<Url> usual_url(const Url& url) const = 0;
  // Every URL of the resource's repository starts with one of these.
  [[nodiscard]] virtual std::vector<std::string> url_prefixes(const Resource& resource) const = 0;

  // The revision that a successful write to this URL moves.
  [[nodiscard]] virtual std::optional<Resource> moved_by(const Url& url) const = 0;

  // Reading documents.
  // The commit that a file's response belongs to. Empty if it does not say.
  [[nodiscard]] virtual std::string commit_of(const UpstreamResponse& answer) const = 0;
  // Whether upstream has left out what only a caller with access may see.
  [[nodiscard]] virtual bool is_masked(std::string_view document) const = 0;
  [[nodiscard]] virtual Result<std::string> commit_in(std::string_view description) const = 0;
  virtual Result<void> add_page(FileListing& listing, std::string_view page) const = 0;
  [[nodiscard]] virtual std::optional<Resource> next_page(const Resource& page,
                                                          const Headers& fields) const = 0;

  // Writing replies. `endpoint` is what the client puts before the protocol's paths.
  [[nodiscard]] virtual Result<Document> rewrite(const Resource& resource, Document document,
                                                 std::string_view endpoint) const = 0;
  // A document of Kind::refs, in which these revisions, given by name, are at these commits.
  [[nodiscard]] virtual Result<std::string> with_commits(
      std::string_view refs, const std::map<std::string, std::string>& commits) const = 0;
  // Whether this client misreads the response to a passed request if it comes from a mirror URL,
  // and that response's body in a form that it reads.
  [[nodiscard]] virtual bool needs_adapting(const Url& url, const Headers& request) const = 0;
  [[nodiscard]] virtual std::string adapted(std::string body) const = 0;
  // The reply to a request with this body. Empty if the listing cannot answer the request.
  [[nodiscard]] virtual Result<std::optional<Document>> reply_from(const FileListing& listing,
                                                                   const Resource& resource,
                                                                   std::string_view body) const = 0;
  [[nodiscard]] virtual const ChunkTransfer& transfer() const = 0;

  // Errors. explain() puts the message where the protocol's clients show it.
  [[nodiscard]] virtual Error explain(Error error) const = 0;
  // Whether upstream has answered in this protocol, and not as a plain file server.
  [[nodiscard]] virtual bool is_own_error(const Error& error) const = 0;
  // Whether the error is a "no such file" for an optional file that clients routinely probe for.
  [[nodiscard]] virtual bool is_expected_absence(const Error& error) const = 0;
};

}  // namespace mm
