#include "server/protocols/git/request.h"

#include <algorithm>

#include "common/text.h"
#include "server/protocols/commit.h"
#include "server/protocols/git/packets.h"

namespace mm::git {
namespace {

// `git fetch --unshallow` asks for this depth.
constexpr std::uint64_t infinite_depth = 0x7fffffff;
constexpr std::size_t longest_filter = 200;
constexpr std::size_t most_prefixes = 1000;

// Lines that do not change which objects the response has.
bool is_neutral(std::string_view word) {
  return word == "thin-pack" || word == "no-progress" || word == "ofs-delta" || word == "done" ||
         word.find('=') != npos;
}

// Returns false for a line that no stored response accounts for.
bool read_fetch_line(std::string_view line, UploadRequest& request) {
  const auto [word, rest] = cut(line, ' ');
  PackName& pack = request.pack;
  if (word == "want") pack.wants.emplace(cut(rest, ' ').first);
  if (word == "deepen") pack.depth = parse_number(rest).value_or(0);
  if (word == "filter") pack.filter = printable(rest);
  // The first version has its options on the first want.
  if (line.find("include-tag") != npos) pack.has_tags = true;
  if (word == "deepen-not") request.excluded.emplace_back(rest);
  if (word == "have") request.haves.emplace(rest);
  return word == "want" || word == "have" || word == "deepen" || word == "filter" ||
         word == "include-tag" || is_neutral(word);
}

void read_fetch(const std::vector<std::string>& lines, UploadRequest& request) {
  const auto has = [&](std::string_view line) { return std::ranges::count(lines, line) != 0; };
  PackName& pack = request.pack;
  request.is_plain = has("command=fetch") && has("ofs-delta");
  request.is_done = has("done");
  for (const std::string& line : lines)
    request.is_plain = read_fetch_line(line, request) && request.is_plain;
  if (pack.depth >= infinite_depth || has("deepen-relative") ||
      lines.front().find(" deepen-relative") != npos) {
    request.is_plain = request.is_plain && pack.depth == 0;
    pack.depth = 0;
  }
  // Git can apply any other filter only if it has the objects that the filter leaves out.
  if ((!request.is_plain || !request.haves.empty()) && pack.filter != "blob:none" &&
      pack.filter != "tree:0")
    pack.filter.clear();
}

}  // namespace

Result<UploadRequest> UploadRequest::parse(std::string_view repository, std::string_view body) {
  const Result<std::vector<std::string>> lines = lines_in(body);
  if (!lines) return invalid(lines.error().cause, "use a git client");
  UploadRequest request{.pack = {.repository = std::string(repository)}};
  if (lines->empty()) return request;
  if (std::ranges::count(*lines, "command=ls-refs") != 0) {
    request.command = Command::list_refs;
    for (const std::string& line : *lines) {
      if (line.starts_with("ref-prefix ")) request.prefixes.emplace_back(cut(line, ' ').second);
    }
    // A server may list more than it was asked for.
    if (request.prefixes.size() > most_prefixes) request.prefixes.clear();
    return request;
  }
  request.command = Command::fetch;
  read_fetch(*lines, request);
  const PackName& pack = request.pack;
  if (pack.wants.empty() || !std::ranges::all_of(pack.wants, is_commit) ||
      !std::ranges::all_of(request.haves, is_commit) || pack.filter.size() > longest_filter)
    return invalid("this is neither ls-refs nor a fetch of object ids", "use a git client");
  return request;
}

PackName UploadRequest::pack_under(const Refs& refs) const {
  PackName whole = pack;
  for (const std::string& name : excluded) {
    for (const char* space : {"", "refs/", "refs/heads/", "refs/tags/"}) {
      if (const auto ref = refs.find(space + name); ref != refs.end())
        whole.wants.insert(ref->second.id);
    }
  }
  whole.settle_tags(refs);
  return whole;
}

std::string UploadRequest::acknowledgments() const {
  std::string text = packet("acknowledgments");
  for (const std::string& id : haves) text += packet("ACK " + id);
  return text.append(flush_packet);
}

// For a short name, git asks for each ref that the name could mean.
std::vector<std::string> UploadRequest::prefixes_beyond(const Refs& usual) const {
  constexpr std::string_view root = "refs/";
  if (prefixes.empty() || std::ranges::count(prefixes, root) != 0) return {std::string(root)};
  std::vector<std::string> others;
  for (const std::string& prefix : prefixes) {
    if (!prefix.starts_with(root)) continue;
    std::string name = prefix.substr(root.size());
    if (name.starts_with("heads/") || name.starts_with("tags/")) continue;
    const bool is_remote = name.starts_with("remotes/");
    if (is_remote) name = cut(name, '/').second;
    if (is_remote && name.ends_with("/HEAD")) name.resize(name.rfind('/'));
    const bool is_guess = !name.empty() && std::ranges::count(prefixes, "refs/heads/" + name) != 0;
    const bool is_unlikely = is_remote || name.find('/') == npos || name.starts_with(root) ||
                             usual.contains("refs/heads/" + name) ||
                             usual.contains("refs/tags/" + name);
    if (!is_guess || !is_unlikely) others.push_back(prefix);
  }
  return others;
}

}  // namespace mm::git
