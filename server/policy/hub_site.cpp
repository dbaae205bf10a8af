#include "server/policy/hub_site.h"

#include <fmt/format.h>

#include "common/encoding.h"
#include "common/text.h"
#include "config/hub_path.h"

namespace mm {
namespace {

// The Hub tells of a file on its redirect. The CDN behind that knows less.
std::string_view field(const Answer& answer, std::string_view name) {
  for (const Headers& redirect : answer.redirects) {
    if (redirect.has(name)) return redirect.get(name);
  }
  return answer.head.headers.get(name);
}

bool is_file(const Url& url) {
  const std::optional<HubPath> path = HubPath::of(url);
  return path && path->part() == HubPath::Part::file;
}

// The SHA-256 of an LFS file, or the blob id of a file in git.
std::string hash_in(const Answer& answer) {
  std::string_view tag = field(answer, "X-Linked-ETag");
  // A CDN's ETag has as many digits as a SHA-256, and is not one.
  const bool is_hubs_own = answer.url.origin() == hub_origin && answer.redirects.empty() &&
                           answer.head.headers.has("X-Repo-Commit");
  if (tag.empty() && is_hubs_own) tag = answer.head.headers.get("ETag");
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  const std::string hex = lower(trim(tag, "\""));
  return is_commit(hex) ? hex : "";
}

void keep_file_facts(const HubPath& path, const Answer& answer, Headers& kept) {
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
  const HubPath token{path.kind, path.repo, "xet-read-token", path.revision};
  kept.add("X-Xet-Hash", field(answer, "X-Xet-Hash"));
  kept.add("X-Xet-Refresh-Route", token.url().str());
  kept.add("Link", fmt::format("<{}>; rel=\"xet-auth\"", token.url().str()));
}

class Hub final : public Site {
 public:
  [[nodiscard]] bool is_immutable(const Url& url) const override {
    const std::optional<HubPath> path = HubPath::of(url);
    return path && is_commit(path->revision);
  }

  [[nodiscard]] Headers kept_headers(const Url& url, const Answer& answer) const override {
    Headers kept = Site::kept_headers(url, answer);
    const std::optional<HubPath> path = HubPath::of(url);
    if (!path) return kept;
    const std::string_view commit =
        is_commit(path->revision) ? path->revision : field(answer, "X-Repo-Commit");
    if (!commit.empty()) kept.add("X-Repo-Commit", commit);
    if (answer.head.status == 404) {
      for (const std::string_view name : {"X-Error-Code", "X-Error-Message"}) {
        if (answer.head.headers.has(name)) kept.add(name, answer.head.headers.get(name));
      }
    } else if (path->part() == HubPath::Part::file) {
      keep_file_facts(*path, answer, kept);
    } else {
      for (const Header& header : answer.head.headers) {
        if (iequals(header.name, "Link")) kept.add("Link", header.value);
      }
    }
    return kept;
  }

  [[nodiscard]] std::optional<Checksum> checksum(const Answer& answer) const override {
    const std::string digest = from_hex(hash_in(answer)).value_or("");
    const std::string_view coding = answer.head.headers.get("Content-Encoding");
    if (digest.empty() || !is_file(answer.asked) || !(coding.empty() || coding == "identity")) {
      return announced_checksum(answer);
    }
    if (digest.size() == digest_size(Algorithm::sha256)) return Checksum{Algorithm::sha256, digest};
    return Checksum{Algorithm::sha1, digest, true};
  }

  [[nodiscard]] std::optional<std::uint64_t> size_behind(const Answer& redirect) const override {
    return parse_number(redirect.head.headers.get("X-Linked-Size"));
  }

  [[nodiscard]] bool is_lasting_absence(const Url& url, const Answer& answer) const override {
    return answer.head.status == 404 && is_immutable(url) &&
           answer.head.headers.get("X-Error-Code") == "EntryNotFound";
  }

  [[nodiscard]] bool vouches_for_content() const override { return true; }
};

Url rebased(const Url& url, std::string_view from, std::string_view to) {
  const std::string_view text = url.spelling().starts_with(from) ? url.spelling() : url.str();
  if (!text.starts_with(from) || !text.substr(from.size()).starts_with('/')) return url;
  const Result<Url> moved = Url::parse(std::string(to).append(text.substr(from.size())));
  return moved ? *moved : url;
}

}  // namespace

const Site& hub_site() {
  static const Hub hub;
  return hub;
}

Url real_url(const Url& url, const UpstreamSettings& settings) {
  return settings.hub.empty() ? url : rebased(url, hub_origin, settings.hub);
}

Url known_url(Url url, const UpstreamSettings& settings) {
  if (settings.hub.empty()) return url;
  return rebased(url, settings.hub, hub_origin);
}

}  // namespace mm
