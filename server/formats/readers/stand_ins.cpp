// What hosts send in the place of a file.

#include <algorithm>

#include "common/text.h"
#include "common/text_encoding.h"
#include "server/formats/names.h"
#include "server/formats/readers/formats.h"

namespace mm::formats {
namespace {

constexpr std::size_t text_probe_size = 1024;

// Raw weights may start with '<' or '{', but they do not go on as text.
bool is_text(std::string_view head) {
  return std::ranges::none_of(head.substr(0, text_probe_size), [](unsigned char c) {
    return c < 0x20 && c != '\t' && c != '\n' && c != '\r' && c != '\f';
  });
}

std::string_view without_blanks(std::string_view head) { return trim(without_bom(head)); }

bool is_lfs_pointer(std::string_view head) {
  return head.size() < text_probe_size && head.starts_with("version http") &&
         head.find("\noid sha256:") != std::string_view::npos;
}

bool is_web_page(std::string_view head) {
  std::string_view markup = without_blanks(head);
  if (markup.starts_with("<?xml")) markup = trim(cut(markup, '>').second);
  const auto opens = [&](std::string_view tag) { return istarts_with(markup, tag); };
  return is_text(head) && (opens("<!doctype html") || opens("<html") || opens("<head") ||
                           opens("<body") || opens("<error>"));
}

void read_lfs_pointer(Reading& reading) {
  for (const std::string_view line : split(reading.file.up_to(0, head_size), '\n')) {
    const auto [key, value] = cut(line, ' ');
    if (key == "oid") reading.report.facts["oid"] = value;
    if (key == "size") reading.report.facts["object_size"] = parse_number(value).value_or(0);
  }
  broken("it is a Git LFS pointer, not the file that it stands for; fetch it through LFS");
}

void read_web_page(Reading& reading) {
  const auto is_claimed = [&](const Format* format) {
    return has_suffix(reading.name, format->suffixes);
  };
  if (std::ranges::any_of(all_formats(), is_claimed)) {
    broken("it is a web page or an error message, not what its name says");
  }
  give_up("web pages are not checked");
}

}  // namespace

std::optional<std::string_view> impostor_in(Window& file) {
  const std::string_view head = file.up_to(0, head_size);
  if (is_lfs_pointer(head)) return "a Git LFS pointer";
  if (is_web_page(head)) return "a web page";
  const std::string_view text = without_blanks(head);
  if (head.size() < head_size && is_text(head) && text.starts_with('{') && text.ends_with('}') &&
      text.find("\":") != std::string_view::npos) {
    return "an error message";
  }
  return std::nullopt;
}

const Format lfs_pointer_format{"git-lfs-pointer", "", "", is_lfs_pointer, read_lfs_pointer};
const Format web_page_format{"html", "", "", is_web_page, read_web_page};

}  // namespace mm::formats
