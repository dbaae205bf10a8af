#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "common/encoding.h"
#include "common/text.h"
#include "config/fields.h"
#include "config/import/listing.h"

namespace mm {
namespace {

constexpr std::string_view blanks = " \t";

struct Line {
  std::string_view name;  // Or a URL.
  std::string_view hash;
  std::string_view url;  // A pooch registry's third column.
};

Error unreadable(std::string cause) {
  return {Errc::invalid, std::move(cause), "write it as URL, NAME HASH [URL], or HASH NAME"};
}

bool is_url(std::string_view word) {
  return istarts_with(word, "http://") || istarts_with(word, "https://");
}

std::string_view digits_of(std::string_view hash) { return hash.substr(hash.find(':') + 1); }

// "HEX" or "ALGORITHM:HEX", as long as some digest is.
bool is_hash(std::string_view word) {
  const std::size_t size = digits_of(word).size();
  const bool is_usual = size == 32 || size == 40 || size == 64 || size == 96 || size == 128;
  return (is_usual || (size >= 16 && size < word.size())) && from_hex(digits_of(word));
}

// Split as a shell would, up to a comment.
Result<std::vector<std::string_view>> words_in(std::string_view line) {
  std::vector<std::string_view> words;
  while (!(line = trim(line)).empty() && !line.starts_with('#')) {
    const bool is_quoted = line.front() == '"' || line.front() == '\'';
    const std::size_t end = is_quoted ? line.find(line.front(), 1) : line.find_first_of(blanks);
    if (is_quoted && end == npos) return unreadable("a quote is never closed");
    words.push_back(is_quoted ? line.substr(1, end - 1) : line.substr(0, end));
    line.remove_prefix(end == npos ? line.size() : end + 1);
  }
  return words;
}

// "HASH  NAME", "HASH *NAME" or "SHA256 (NAME) = HASH". A name may hold blanks.
std::optional<Line> checksum_line(std::string_view text) {
  if (const std::size_t close = text.rfind(") = ");
      istarts_with(text, "SHA256 (") && close != npos) {
    return Line{text.substr(8, close - 8), text.substr(close + 4)};
  }
  const std::string_view first = text.substr(0, text.find_first_of(blanks));
  std::string_view name = trim(text.substr(first.size()));
  if (!is_hash(first) || is_hash(name)) return std::nullopt;
  if (name.starts_with('*')) name.remove_prefix(1);
  return Line{trim(name.substr(0, name.find(" # "))), first};
}

Result<Line> parse_line(std::string_view text) {
  if (const std::optional<Line> line = checksum_line(text)) return *line;
  const Result<std::vector<std::string_view>> found = words_in(text);
  if (!found) return found.error();
  std::vector<std::string_view> words = *found;
  std::erase(words, ",");
  if (words.size() == 2 && (words[0] == "-" || words[0] == "*")) words.erase(words.begin());
  if (words.size() == 1 && is_url(trim(words[0], "<"))) return Line{trim(words[0], "<>,")};

  Line line;
  if (words.size() > 2 && is_url(words.back())) {
    line.url = words.back();
    words.pop_back();
  }
  if (words.size() < 2 || !is_hash(words.back()))
    return unreadable("it has neither one URL nor a name and a whole hash");
  line.hash = words.back();
  line.name = {words.front().begin(), words[words.size() - 2].end()};
  return line;
}

Result<std::string> url_of(const Line& line, std::string_view base) {
  std::string_view name = line.url.empty() ? line.name : line.url;
  if (is_url(name)) return std::string(name);
  if (base.empty()) {
    return Error{Errc::invalid,
                 fmt::format("{} is a name, not a URL", printable(name.substr(0, 80))),
                 "say where the files are with --base URL"};
  }
  while (name.starts_with("./")) name.remove_prefix(2);
  if (name.empty() || name == "-" || name.starts_with('/') ||
      fmt::format("/{}/", name).find("/../") != npos) {
    return Error{Errc::invalid, "its file name is not one under --base", "give a relative name"};
  }
  return fmt::format("{}/{}", trim(base, "/"), percent_encode(name, "/!$&'()*+,;=:@"));
}

Result<void> add_line(Listing& listing, std::size_t number, std::string_view text) {
  const Result<Line> line = parse_line(text);
  const Result<std::string> url = line ? url_of(*line, listing.base) : line.error();
  if (!url) return url.error();
  const bool is_sha256 = istarts_with(line->hash, "sha256:");
  const bool may_be_sha256 = is_sha256 || line->hash.find(':') == npos;
  const std::optional<Sha256> sha256 =
      may_be_sha256 ? Sha256::from_hex(digits_of(line->hash)) : std::nullopt;
  if (is_sha256 && !sha256) return unreadable("its SHA-256 is not 64 digits long");
  if (!sha256 && !line->hash.empty()) {
    listing.notes.push_back(fmt::format(
        "line {}: its hash is not a SHA-256, so it is not pinned; run: modelmirror map pin",
        number));
  }
  listing.items.push_back({number, *url, "", sha256});
  return {};
}

}  // namespace

Result<Listing> read_file_list(std::string_view text, std::string_view base) {
  // Text that was copied from a page has no-break spaces.
  const std::string plain = boost::replace_all_copy(std::string(text), "\xc2\xa0", " ");
  Listing listing{.base = std::string(base)};
  std::string_view rest = plain;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = trim(cut(rest, '\n').first);
    rest = cut(rest, '\n').second;
    if (line.empty() || line.starts_with('#')) continue;
    const Result<void> added = add_line(listing, number, line);
    if (!added) return located(fmt::format("line {}", number), added.error());
  }
  return listing;
}

}  // namespace mm
