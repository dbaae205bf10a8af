#include "server/policy/stable_links.h"

#include <fmt/format.h>
#include <boost/algorithm/string/replace.hpp>

#include "common/query.h"
#include "common/text.h"
#include "server/policy/query_parameters.h"
#include "server/policy/secrets.h"

namespace mm {
namespace {

constexpr std::string_view link_parameter = "modelmirror-link=";

std::string link_prefix_of(std::string_view reply_name) {
  return fmt::format("{}{}-", link_parameter, Sha256::of(reply_name).hex().substr(0, 12));
}

// The length of the URL that starts `text`, up to its fragment. JSON and HTML may escape it.
std::size_t link_length(std::string_view text) {
  constexpr std::string_view ends_of_path = "\\\"'<>#? \t\r\n";
  constexpr std::string_view ends_of_query = "\\\"'<>#),|]` \t\r\n";
  std::string_view ends = ends_of_path;
  for (std::size_t end = 0;; ++end) {
    end = std::min(text.find_first_of(ends, end), text.size());
    const std::string_view rest = text.substr(end);
    if (rest.starts_with('?')) {
      ends = ends_of_query;
    } else if (!rest.starts_with("\\/") && !rest.starts_with("\\u00")) {
      return end;
    }
  }
}

// A hash of the parameters that choose a file, so that a link to another file is another link.
std::string choice_in(const Url& url) {
  std::string choice;
  for (const char* name :
       {"file", "filename", "generation", "id", "name", "path", "version", "versionId"})
    choice += query_value(url.query(), name) + "\n";
  return Sha256::of(choice).hex().substr(0, 8);
}

std::optional<Url> signed_link_in(std::string_view written) {
  if (written.find('?') == npos) return std::nullopt;
  std::string text(written);
  boost::replace_all(text, "\\/", "/");
  boost::replace_all(text, "\\u0026", "&");
  boost::replace_all(text, "\\u003d", "=");
  boost::replace_all(text, "&amp;", "&");
  if (!names_credential(text) || !has_credential_query(text)) return std::nullopt;
  const Result<Url> url = Url::parse(text);
  return url ? std::optional(*url) : std::nullopt;
}

}  // namespace

std::string with_stable_links(std::string_view text, const ReplyKey& key, SignedLinks& links) {
  const std::string prefix = link_prefix_of(key.name());
  std::string changed;
  for (std::size_t at = text.find("http"); at != npos; at = text.find("http")) {
    const std::string_view written = text.substr(at, link_length(text.substr(at)));
    const std::optional<Url> url = signed_link_in(written);
    changed += text.substr(0, at);
    text.remove_prefix(at + written.size());
    if (!url) {
      changed += written;
      continue;
    }
    const std::string stable = fmt::format("{}{}?{}{}-{}", url->origin(), url->path(), prefix,
                                           links.size(), choice_in(*url));
    links.emplace(stable, *url);
    changed += stable;
  }
  return changed.append(text);
}

bool is_stable_link(const Url& url) { return url.query().starts_with(link_parameter); }

const RecordedReply* reply_with_link(const Replies& replies, const Url& link) {
  for (const auto& [name, reply] : replies) {
    if (reply.has_links && link.query().starts_with(link_prefix_of(name))) return &reply;
  }
  return nullptr;
}

}  // namespace mm
