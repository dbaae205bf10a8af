// What the Hub says in the header fields of its files and errors.
#include <fmt/format.h>

#include "common/encoding.h"
#include "common/text.h"
#include "server/protocols/huggingface/hub.h"

namespace mm::huggingface {
namespace {

// The Hub describes a file on its redirect. The CDN behind that knows less.
std::string_view field(const UpstreamResponse& answer, std::string_view name) {
  for (const Headers& redirect : answer.redirects) {
    if (redirect.has(name)) return redirect.get(name);
  }
  return answer.head.headers.get(name);
}

// The SHA-256 of an LFS file, or the blob id of a file in git.
std::string hash_in(const UpstreamResponse& answer) {
  std::string_view tag = field(answer, "X-Linked-ETag");
  // A CDN's ETag has as many digits as a SHA-256, and is not one.
  const bool is_hubs_own = answer.url.origin() == hub_origin && answer.redirects.empty() &&
                           answer.head.headers.has("X-Repo-Commit");
  if (tag.empty() && is_hubs_own) tag = answer.head.headers.get("ETag");
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  const std::string hex = lower(trim(tag, "\""));
  return is_commit(hex) ? hex : "";
}

void keep_file_facts(const Resource& file, const UpstreamResponse& answer, Headers& kept) {
  if (const std::string hash = hash_in(answer); !hash.empty()) {
    // The client names the file in its cache after this.
    kept.add("ETag", fmt::format("\"{}\"", hash));
    kept.add("X-Linked-ETag", kept.get("ETag"));
  }
  std::optional<std::uint64_t> size = parse_number(field(answer, "X-Linked-Size"));
  if (size) kept.add("X-Linked-Size", std::to_string(*size));
  if (!size) size = parse_number(answer.head.headers.get("Content-Length"));
  if (size <= largest_without_xet || field(answer, "X-Xet-Hash").empty()) return;

  // The client puts its own endpoint in the place of the Hub's name.
  const Resource token{file.protocol, Resource::Kind::transfer, file.repository, file.revision,
                       "xet-read-token"};
  kept.add("X-Xet-Hash", field(answer, "X-Xet-Hash"));
  kept.add("X-Xet-Refresh-Route", token.url().str());
  kept.add("Link", fmt::format("<{}>; rel=\"xet-auth\"", token.url().str()));
}

}  // namespace

Headers Hub::kept_headers(const Url& url, const UpstreamResponse& answer) const {
  Headers kept = RepositoryProtocol::kept_headers(url, answer);
  const std::optional<Resource> resource = parse(url);
  if (!resource) return kept;
  const std::string_view commit =
      resource->is_at_commit() ? resource->revision : field(answer, "X-Repo-Commit");
  if (!commit.empty()) kept.add("X-Repo-Commit", commit);
  if (answer.head.status == 404) {
    for (const std::string_view name : {"X-Error-Code", "X-Error-Message"}) {
      if (answer.head.headers.has(name)) kept.add(name, answer.head.headers.get(name));
    }
  } else if (resource->kind == Resource::Kind::file) {
    keep_file_facts(*resource, answer, kept);
  } else {
    for (const Header& header : answer.head.headers) {
      if (iequals(header.name, "Link")) kept.add("Link", header.value);
    }
  }
  return kept;
}

std::string Hub::commit_of(const UpstreamResponse& answer) const {
  const std::string_view commit = field(answer, "X-Repo-Commit");
  return std::string(is_commit(commit) ? commit : "");
}

std::optional<Checksum> Hub::checksum(const UpstreamResponse& answer) const {
  const std::string digest = from_hex(hash_in(answer)).value_or("");
  const std::string_view coding = answer.head.headers.get("Content-Encoding");
  const bool is_file = parse(answer.asked).value_or(Resource()).kind == Resource::Kind::file;
  if (digest.empty() || !is_file || !(coding.empty() || coding == "identity")) {
    return announced_checksum(answer);
  }
  if (digest.size() == digest_size(Algorithm::sha256)) return Checksum{Algorithm::sha256, digest};
  return Checksum{Algorithm::sha1, digest, true};
}

std::optional<Announcement> Hub::announcement(const UpstreamResponse& redirect) const {
  const Headers& fields = redirect.head.headers;
  const std::optional<std::uint64_t> size = parse_number(fields.get("X-Linked-Size"));
  if (!size) return std::nullopt;
  return Announcement{*size, std::string(fields.get("X-Linked-ETag"))};
}

bool Hub::is_lasting_absence(const Url& url, const UpstreamResponse& answer) const {
  return answer.head.status == 404 && is_immutable(url) &&
         answer.head.headers.get("X-Error-Code") == "EntryNotFound";
}

Error Hub::explain(Error error) const {
  // The client takes a bare 401 to mean this, but only from an endpoint that is an https root.
  if (error.upstream_status == 401 && !is_own_error(error) &&
      error.headers.get("X-Error-Message") != "Invalid credentials in Authorization header")
    error.headers.add("X-Error-Code", "RepoNotFound");
  if (!error.headers.has("X-Error-Message")) {
    error.headers.add("X-Error-Message",
                      printable("modelmirror: " + error.message().substr(0, 1000)));
  }
  return error;
}

bool Hub::is_own_error(const Error& error) const { return error.headers.has("X-Error-Code"); }

bool Hub::is_expected_absence(const Error& error) const {
  return error.headers.get("X-Error-Code") == "EntryNotFound";
}

}  // namespace mm::huggingface
