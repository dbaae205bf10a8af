#include "config/import/list_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <span>

#include "common/encoding.h"
#include "common/text.h"

namespace mm {
namespace {

constexpr std::string_view blanks = " \t";
constexpr std::string_view separators = ",;|";
constexpr std::string_view kept_in_names = "/!$&'()*+,;=:@";

Error unreadable(std::string cause) {
  return {Errc::invalid, std::move(cause),
          "write it as URL [SIZE] [HASH], NAME HASH [URL], or HASH  NAME, and quote a name or URL "
          "that has blanks or separators"};
}

bool is_url(std::string_view word) {
  return istarts_with(word, "http://") || istarts_with(word, "https://");
}

bool is_size(std::string_view word) { return parse_number(word).has_value(); }

bool is_alphanumeric(std::string_view text, std::string_view others = "") {
  return std::ranges::all_of(
      text, [&](char c) { return std::isalnum(c & 0xff) != 0 || others.find(c) != npos; });
}

bool could_be_sha256(std::string_view word) {
  const std::optional<Digest> digest = digest_in(word);
  return digest && (digest->digits.size() == 64 || !digest->algorithm.empty());
}

struct Field {
  std::string text;
  bool is_quoted = false;
};

// Takes a field off the start of the line, with a shell's quotes and escapes, as pooch does. A URL
// may have an apostrophe or a backslash of its own.
Result<Field> take_field(std::string_view& line, std::string_view enders) {
  Field field;
  const bool is_literal = is_url(line);
  char quote = 0;
  for (; !line.empty() && (quote != 0 || enders.find(line.front()) == npos);
       line.remove_prefix(1)) {
    const char c = line.front();
    if (c == quote) {
      quote = 0;
    } else if (!is_literal && quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
      field.is_quoted = true;
    } else if (!is_literal && c == '\\') {
      if (quote == '\'' || line.size() < 2 || std::string_view(" \"'#&()[]").find(line[1]) == npos)
        return unreadable("it has a backslash, which may be an escape or stand for a slash");
      line.remove_prefix(1);
      field.text += line.front();
      field.is_quoted = true;
    } else {
      field.text += c;
    }
  }
  if (quote != 0) return unreadable("a quote is never closed");
  if (!field.is_quoted) field.text = trim(field.text);
  return field;
}

// The non-empty fields before any comment.
Result<std::vector<Field>> fields_in(std::string_view line, std::string_view enders) {
  std::vector<Field> fields;
  // A cell may start with the same sign, as a spreadsheet's "#N/A" does.
  const std::string_view comment = enders == blanks ? "#" : "# ";
  while (!(line = trim(line)).empty() && !line.starts_with(comment)) {
    Result<Field> field = take_field(line, enders);
    if (!field) return field.error();
    if (!field->text.empty()) fields.push_back(std::move(*field));
    if (!line.empty()) line.remove_prefix(1);
  }
  return fields;
}

// Tabs or a table's separator if the line has a hash in such a column, and otherwise blanks.
Result<std::vector<Field>> columns_in(std::string_view line) {
  for (const std::string_view separator : {"\t", ",", ";", "|"}) {
    Result<std::vector<Field>> fields = fields_in(line, separator);
    const auto is_hash = [&](const Field& field) {
      // A query may end in a list of ids.
      return line.find('?') == npos ? digest_in(field.text).has_value()
                                    : could_be_sha256(field.text);
    };
    if (fields && fields->size() > 1 && std::ranges::any_of(*fields, is_hash)) return fields;
  }
  Result<std::vector<Field>> words = fields_in(line, blanks);
  if (words) std::erase_if(*words, [](const Field& word) { return word.text == ","; });
  return words;
}

// Such as "a.onnx,second column": a separator after what looks like the file's extension.
bool runs_into_a_column(std::string_view url) {
  const std::size_t at = url.find_first_of(separators, url.find('/', url.find("//") + 2));
  if (at == npos) return url.find_first_of(separators) != npos;
  const std::string_view name = url.substr(0, at).substr(url.rfind('/', at) + 1);
  const std::string_view extension = name.substr(name.rfind('.') + 1);
  return url.find('|') != npos || url.find("://", at) != npos ||
         (extension.size() < name.size() && !extension.empty() && is_alphanumeric(extension) &&
          !is_size(extension));
}

Result<std::string> url_in(const Field& field) {
  const std::string_view url = trim(field.text, field.is_quoted ? "<>," : "<>,;");
  if (!field.is_quoted && runs_into_a_column(url))
    return unreadable("it is not clear where its URL ends");
  return std::string(url);
}

// With a Digest, and either a URL or a name in which `kept` needs no escape.
Result<ListLine> named_line(const Field& name, std::optional<Digest> digest,
                            std::string_view kept) {
  if (is_url(name.text)) {
    if (name.text.find_first_of(blanks) != npos && !name.is_quoted)
      return unreadable("its URL is followed by something else");
    const Result<std::string> url = url_in(name);
    if (!url) return url.error();
    return ListLine{{*url}, "", std::move(digest)};
  }
  if (name.text.find("://") != npos) return unreadable("it has a URL that is not http or https");
  if (name.text.find('\t') != npos) return unreadable("it has more columns than a name and a hash");
  return ListLine{{}, percent_encode(name.text, kept), std::move(digest)};
}

// As a tool has found it on a disk, perhaps under Windows. A leading backslash on the line means
// that sha256sum has escaped the name.
Result<ListLine> file_line(std::string_view name, Digest digest, bool is_escaped) {
  std::string text(name);
  if (is_escaped) {
    if (boost::replace_all_copy(text, "\\\\", "").find('\\') != npos)
      return unreadable("its file name has a line break");
    boost::replace_all(text, "\\\\", "\\");
  } else {
    std::ranges::replace(text, '\\', '/');
  }
  if (text.find(":/") == 1) return unreadable("its file name is a whole path on a disk");
  return named_line({text}, std::move(digest), kept_in_names);
}

// "SHA256 (NAME) = HASH" from BSD, or "SHA2-256(NAME)= HASH" from OpenSSL.
std::optional<Result<ListLine>> tagged_line(std::string_view text, bool is_escaped) {
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == npos || open > close) return std::nullopt;
  const std::string_view rest = trim(text.substr(close + 1));
  if (!rest.starts_with('=')) return std::nullopt;
  const std::optional<Digest> digest =
      digest_in(fmt::format("{}:{}", trim(text.substr(0, open)), trim(rest.substr(1))));
  if (!digest) return std::nullopt;
  return file_line(text.substr(open + 1, close - open - 1), *digest, is_escaped);
}

// "HASH  NAME" or "HASH *NAME". A name may hold blanks.
std::optional<Result<ListLine>> checksum_line(std::string_view text, bool is_escaped) {
  const std::string_view first = text.substr(0, text.find_first_of(blanks));
  const std::optional<Digest> digest = digest_in(first);
  const std::string_view rest = text.substr(first.size());
  std::string_view name = trim(rest.substr(0, rest.find(" # ")));
  if (!digest || name.empty()) return std::nullopt;

  const std::string_view second = name.substr(0, name.find_first_of(blanks));
  // A file may be named after a hash.
  if (digest_in(second) && !could_be_sha256(first)) return std::nullopt;
  if (could_be_sha256(second) && !iequals(first, second)) {
    if (!digest_in(second)->algorithm.empty()) return std::nullopt;
    return Result<ListLine>(unreadable("it has two hashes, and either may be the file's name"));
  }
  const bool is_standard = rest.substr(2).starts_with(name) && rest.starts_with("  ");
  if (!is_standard && is_size(second) && second != name)
    return Result<ListLine>(unreadable("its number may be a size or the start of the name"));
  if (!is_standard && name.starts_with('*')) name.remove_prefix(1);
  if (name.size() > 2 && name.starts_with('"') && name.ends_with('"')) name = trim(name, "\"");
  return file_line(name, *digest, is_escaped);
}

// "URL", "URL HASH", TensorFlow Datasets' "URL SIZE HASH [NAME]", or aria2's mirrors of one file.
Result<ListLine> url_line(std::span<const Field> fields) {
  // Only where a size follows is it certain that a blank belongs to the URL.
  const auto has_blank = [](const Field& field) {
    return !field.is_quoted && field.text.find(' ') != npos;
  };
  if (has_blank(fields.front()) && (fields.size() < 3 || !is_size(fields[1].text)))
    return unreadable("its URL is followed by something else");
  ListLine line;
  for (; !fields.empty() && is_url(trim(fields.front().text, "<")); fields = fields.subspan(1)) {
    const Result<std::string> url = url_in(fields.front());
    if (!url) return url.error();
    line.urls.push_back(*url);
  }
  if (fields.empty()) return line;
  const bool has_size = fields.size() > 1 && is_size(fields[0].text) && digest_in(fields[1].text);
  if (has_size) fields = fields.subspan(1);
  line.digest = digest_in(fields.front().text);
  if (!line.digest || line.urls.size() > 1 || fields.size() > (has_size ? 2U : 1U))
    return unreadable("what follows its URL is neither a whole hash nor a size and a hash");
  return line;
}

// pooch's "NAME HASH [URL]". It puts the name after the base as it is, escapes and query included.
Result<ListLine> registry_line(std::span<const Field> fields) {
  const bool has_url = fields.size() > 2 && is_url(fields.back().text);
  const std::span<const Field> rest = fields.first(fields.size() - (has_url ? 1 : 0));
  const std::optional<Digest> digest = rest.size() < 2 ? std::nullopt : digest_in(rest.back().text);
  if (!digest) return unreadable("it has neither a URL nor a name and a whole hash");
  if (has_url) return named_line({fields.back().text, true}, digest, "");
  const std::string_view name = rest.front().text;
  const std::size_t blank = name.rfind(' ');
  const bool ends_in_size = !rest[0].is_quoted && blank != npos && is_size(name.substr(blank + 1));
  if (rest.size() == 2 && !ends_in_size)
    return named_line(rest[0], digest, std::string(kept_in_names) + "%?");
  return unreadable("it has more than a name before its hash");
}

// A name with blanks that nobody has quoted. A number or a column of its own is no part of it.
bool is_bare_name(std::string_view line, std::span<const Field> words) {
  const auto is_plain = [](const Field& word) { return !word.is_quoted && !is_url(word.text); };
  if (words.size() < 3 || !std::ranges::all_of(words, is_plain)) return false;
  const std::span<const Field> name = words.first(words.size() - 1);
  const auto has_dot = [](const Field& word) { return word.text.find('.') != npos; };
  return line.find_first_of("\t,;|") == npos && line.find("  ") >= line.find(name.back().text) &&
         std::ranges::find_if(name, has_dot) == name.end() - 1 &&
         !is_size(boost::replace_all_copy(name.back().text, ".", ""));
}

}  // namespace

std::optional<Digest> digest_in(std::string_view word) {
  const std::size_t mark = word.find_first_of(":=");
  const std::string_view digits = word.substr(mark + 1);
  std::string algorithm = lower(word.substr(0, mark == npos ? 0 : mark));
  const std::size_t size = digits.size();
  const bool is_usual = size == 32 || size == 40 || size == 64 || size == 96 || size == 128;
  if ((!is_usual && (size < 16 || algorithm.empty())) || !from_hex(digits) ||
      !is_alphanumeric(algorithm, "-_"))
    return std::nullopt;
  std::erase_if(algorithm, [](char c) { return c == '-' || c == '_'; });
  return Digest{algorithm == "sha2256" ? "sha256" : algorithm, lower(digits)};
}

Result<ListLine> parse_list_line(std::string_view text) {
  const bool is_escaped = text.starts_with('\\');
  for (const auto form : {tagged_line, checksum_line}) {
    if (auto line = form(text.substr(is_escaped ? 1 : 0), is_escaped)) return std::move(*line);
  }
  Result<std::vector<Field>> found = columns_in(text);
  if (!found) return found.error();
  std::vector<Field>& fields = *found;
  if (fields.size() > 1 && (fields[0].text == "-" || fields[0].text == "*"))
    fields.erase(fields.begin());
  if (fields.size() == 2 && could_be_sha256(fields[0].text) && !digest_in(fields[1].text))
    std::swap(fields[0], fields[1]);
  if (!fields.empty() && is_url(trim(fields[0].text, "<"))) {
    // Only aria2 puts several URLs on a line, with tabs between them.
    if (fields.size() > 1 && is_url(fields[1].text) && text.find('\t') == npos)
      return unreadable("it has several URLs");
    return url_line(fields);
  }
  if (is_bare_name(text, fields)) {
    for (; fields.size() > 2; fields.erase(fields.begin() + 1))
      fields[0].text += " " + fields[1].text;
  }
  return registry_line(fields);
}

bool is_table_header(std::string_view text) {
  static const std::vector<std::string_view> titles =
      split("bytes checksum file filename hash link name path sha-256 sha256 size url", ' ');
  const Result<std::vector<Field>> fields = fields_in(text, " \t,;|");
  return fields && std::ranges::all_of(*fields, [](const Field& field) {
           return std::ranges::count(titles, lower(field.text)) != 0;
         });
}

}  // namespace mm
