#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include <utility>
#include "common/text.h"
#include "config/fields.h"
#include "config/import/list_line.h"
#include "config/import/listing.h"

namespace mm {
namespace {

Result<std::string> url_under(std::string_view base, std::string_view path) {
  if (base.empty()) {
    return Error{Errc::invalid, fmt::format("{} is a name, not a URL", quoted_url(path)),
                 "say where the files are with --base URL"};
  }
  while (path.starts_with("./")) path.remove_prefix(2);
  if (path.empty() || path == "-" || path.starts_with('/') ||
      fmt::format("/{}/", path).find("/../") != npos) {
    return Error{Errc::invalid, "its file name is not one under --base", "give a relative name"};
  }
  return fmt::format("{}/{}", trim(base, "/"), path);
}

// aria2's "  name=value", which belongs to the URLs above it.
bool is_option(std::string_view line) {
  const std::string_view name = trim(cut(line, '=').first);
  return line.find_first_of(" \t") == 0 && line.find('=') != npos && !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == npos;
}

class ListReader {
 public:
  explicit ListReader(std::string_view base) : listing_{.base = std::string(base)} {}

  Result<void> read(std::size_t number, std::string_view line) {
    const std::string_view text = trim(line);
    if (trim(text, " \t,;|").empty() || text.starts_with('#')) return {};
    if (listing_.items.empty() && is_table_header(text)) return {};
    if (takes_options_ && is_option(line)) return read_option(number, text);

    Result<ListLine> parsed = parse_list_line(text);
    if (!parsed) return parsed.error();
    takes_options_ = !parsed->digest;
    first_of_line_ = listing_.items.size();
    if (parsed->urls.empty()) {
      const Result<std::string> url = url_under(listing_.base, parsed->path);
      if (!url) return url.error();
      parsed->urls = {*url};
    }
    for (const std::string& url : parsed->urls) MM_TRY(add(number, url));
    return parsed->digest ? pin(number, *parsed->digest) : Result<void>();
  }

  Listing& listing() { return listing_; }

 private:
  // A package index gives the hash as "#sha256=…".
  Result<void> add(std::size_t number, std::string_view url) {
    const auto [address, fragment] = cut(url, '#');
    const std::optional<Digest> digest = digest_in(cut(fragment, '&').first);
    const bool has_hash = digest && !digest->algorithm.empty();
    if (!has_hash && istarts_with(fragment, "sha256=")) return short_hash();
    listing_.items.push_back({.line = number, .url = std::string(has_hash ? address : url)});
    return has_hash ? pin(number, *digest) : Result<void>();
  }

  // Other options say how to download, not what, and are ignored.
  Result<void> read_option(std::size_t number, std::string_view text) {
    const auto [name, value] = cut(text, '=');
    if (trim(name) == "parameterized-uri" && trim(value) != "false")
      return Error{Errc::invalid, "a parameterized URI stands for several", "list each of them"};
    if (trim(name) != "checksum") return {};
    if (const std::optional<Digest> digest = digest_in(trim(value))) return pin(number, *digest);
    return Error{Errc::invalid, "its checksum is not a whole hash", "write checksum=sha-256=HASH"};
  }

  // Gives the hash to the URLs of the last line that had any.
  Result<void> pin(std::size_t number, const Digest& digest) {
    const bool is_sha256 = digest.algorithm == "sha256";
    const std::optional<Sha256> sha256 =
        is_sha256 || digest.algorithm.empty() ? Sha256::from_hex(digest.digits) : std::nullopt;
    if (is_sha256 && !sha256) return short_hash();
    if (!sha256) {
      listing_.notes.push_back(fmt::format(
          "line {}: its hash is not a SHA-256, so it is not pinned; run: modelmirror map pin",
          number));
      return {};
    }
    for (std::size_t at = first_of_line_; at < listing_.items.size(); ++at) {
      if (std::exchange(listing_.items[at].sha256, sha256).value_or(*sha256) != *sha256)
        return Error{Errc::invalid, "it gives one file a second SHA-256", "keep the right one"};
    }
    return {};
  }

  static Error short_hash() {
    return {Errc::invalid, "its SHA-256 is not 64 digits long", "copy the whole hash"};
  }

  Listing listing_;
  std::size_t first_of_line_ = 0;
  bool takes_options_ = false;
};

}  // namespace

Result<Listing> read_file_list(std::string_view text, std::string_view base) {
  // Text that was copied from a page has no-break spaces.
  const std::string plain = boost::replace_all_copy(std::string(text), "\xc2\xa0", " ");
  ListReader reader(base);
  std::string_view rest = plain;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const auto [line, others] = cut(rest, '\n');
    rest = others;
    const Result<void> read = reader.read(number, line);
    if (!read) return located(fmt::format("line {}", number), read.error());
  }
  return std::move(reader.listing());
}

}  // namespace mm
