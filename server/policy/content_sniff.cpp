#include "server/policy/content_sniff.h"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>

#include "common/text.h"
#include "common/text_encoding.h"

namespace mm {
namespace {

constexpr std::string_view lfs_start = "version https://git-lfs.github.com/spec/";
constexpr std::size_t lfs_pointer_limit = 1024;

// Skips leading blanks, comments and the XML declaration.
std::string_view first_markup(std::string_view text) {
  if (utf8_bom.starts_with(text.substr(0, 3))) text.remove_prefix(text.substr(0, 3).size());
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\f"), text.size()));
    if (!text.starts_with("<!--") && !text.starts_with("<?")) return text;
    const std::string_view closer = text.starts_with("<?") ? "?>" : "-->";
    const std::size_t end = text.find(closer);
    if (end == std::string_view::npos) return {};
    text.remove_prefix(end + closer.size());
  }
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view each) { return iequals(word, each); });
}

BodyKind sniff_markup(std::string_view markup, bool labelled_html) {
  if (markup.empty()) return BodyKind::undecided;
  if (markup.front() != '<') return BodyKind::file;
  const std::size_t name_end = markup.find_first_of(" \t\r\n/>");
  if (name_end == std::string_view::npos) {
    return markup.size() > 16 ? BodyKind::file : BodyKind::undecided;
  }
  const std::string_view name = markup.substr(1, name_end - 1);
  if (iequals(name, "!doctype")) {
    const std::string_view type = trim(markup.substr(name_end));
    if (type.size() < 4) return BodyKind::undecided;
    return istarts_with(type, "html") ? BodyKind::page : BodyKind::file;
  }
  // A vocabulary file may start with "<s>" or "<p>", so most tags count only with an HTML type.
  const bool is_page =
      is_one_of(name, {"html", "head", "body"}) ||
      (labelled_html &&
       is_one_of(name, {"a", "b", "br", "center", "div", "form", "h1", "h2", "h3", "iframe", "link",
                        "meta", "p", "pre", "script", "span", "style", "table", "title"}));
  return is_page ? BodyKind::page : BodyKind::file;
}

// Decompresses enough of the start to sniff. Empty unless the body is gzip or deflate.
std::optional<std::string> inflated(std::string_view start) {
  constexpr int either_header = MAX_WBITS + 32;
  std::string text(sniff_size, '\0');
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(start.data()),
                  .avail_in = static_cast<uInt>(start.size()),
                  .next_out = reinterpret_cast<Bytef*>(text.data()),
                  .avail_out = sniff_size};
  if (inflateInit2(&stream, either_header) != Z_OK) return std::nullopt;
  const int status = inflate(&stream, Z_SYNC_FLUSH);
  inflateEnd(&stream);
  if (status < 0 && status != Z_BUF_ERROR) return std::nullopt;
  return text.substr(0, stream.total_out);
}

}  // namespace

BodyKind sniff(std::string_view start, bool is_all, std::string_view content_type) {
  start = start.substr(0, sniff_size);
  const bool labelled_html = istarts_with(content_type, "text/html");
  if (lfs_start.starts_with(start.substr(0, lfs_start.size()))) {
    if (start.size() >= lfs_pointer_limit) return BodyKind::file;
    if (!is_all) return BodyKind::undecided;
    return start.find("\noid sha256:") != std::string_view::npos ? BodyKind::lfs_pointer
                                                                 : BodyKind::file;
  }
  const BodyKind content = sniff_markup(first_markup(start), labelled_html);
  if (content != BodyKind::undecided || (!is_all && start.size() < sniff_size)) return content;
  return labelled_html && start.size() == sniff_size ? BodyKind::page : BodyKind::file;
}

BodyKind sniff(std::string_view start, bool is_all, const Headers& fields) {
  const std::string_view type = fields.get("Content-Type");
  const std::string_view coding = fields.get("Content-Encoding");
  if (coding.empty() || iequals(coding, "identity")) return sniff(start, is_all, type);
  if (const std::optional<std::string> text = inflated(start.substr(0, sniff_size)))
    return sniff(*text, is_all || start.size() >= sniff_size, type);
  // Unknown codings are ignored: some servers put a charset or "none" in Content-Encoding.
  const bool is_unreadable = is_one_of(coding, {"br", "zstd", "compress"});
  return is_unreadable && istarts_with(type, "text/html") ? BodyKind::page
                                                          : sniff(start, is_all, type);
}

bool has_page_name(const Url& url) {
  const std::string_view name = url.last_segment();
  const std::size_t dot = name.rfind('.');
  return dot == std::string_view::npos ||
         is_one_of(name.substr(dot + 1), {"html", "htm", "xhtml", "php", "asp", "aspx", "jsp"});
}

Error wrong_content_error(BodyKind content, std::string_view source) {
  if (content == BodyKind::lfs_pointer) {
    return {Errc::wrong_content, fmt::format("{} sent a Git LFS pointer, not the file", source),
            "use the URL that serves LFS content (on GitHub, github.com/OWNER/REPO/raw/…)"};
  }
  return {Errc::wrong_content, fmt::format("{} sent an HTML page, not the file", source),
          "open the URL in a browser to see why; if the page is the file, pin its sha256"};
}

}  // namespace mm
