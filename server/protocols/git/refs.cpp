#include "server/protocols/git/refs.h"

#include <fmt/format.h>
#include <algorithm>
#include <ranges>

#include <utility>
#include "common/text.h"
#include "server/protocols/commit.h"
#include "server/protocols/git/packets.h"

namespace mm::git {
namespace {

constexpr std::size_t longest_ref_line = 4096;

template <class Lines>
Result<Refs> refs_in_lines(const Lines& lines) {
  Refs refs;
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() < 2 || !is_commit(words[0]) || line.size() > longest_ref_line ||
        std::ranges::any_of(line, [](unsigned char c) { return c < ' '; }))
      return malformed("a line is not an object id and a ref's name");
    Ref& ref = refs[std::string(words[1])];
    ref.id = words[0];
    for (const std::string_view word : std::span(words).subspan(2)) {
      const auto [attribute, value] = cut(word, ':');
      if (attribute == "peeled" && is_commit(value)) ref.peeled = value;
      if (attribute == "symref-target") ref.target = value;
    }
  }
  return refs;
}

std::string line_of(std::string_view name, const Ref& ref) {
  return fmt::format("{} {}{}{}{}{}", ref.id, name,
                     ref.target.empty() ? "" : " symref-target:", ref.target,
                     ref.peeled.empty() ? "" : " peeled:", ref.peeled);
}

std::string first_version_advertisement(const Refs& refs, std::string_view format) {
  std::string capabilities = fmt::format(
      "{}multi_ack thin-pack side-band side-band-64k ofs-delta shallow deepen-since "
      "deepen-relative no-progress "
      "include-tag multi_ack_detailed allow-tip-sha1-in-want allow-reachable-sha1-in-want no-done "
      "filter object-format={}",
      '\0', format);
  if (const auto head = refs.find("HEAD"); head != refs.end() && !head->second.target.empty())
    capabilities += " symref=HEAD:" + head->second.target;
  std::string text = packet("# service=git-upload-pack").append(flush_packet);
  if (refs.empty()) text += packet(std::string(40, '0') + " capabilities^{}" + capabilities);
  for (const auto& [name, ref] : refs) {
    text += packet(fmt::format("{} {}{}", ref.id, name, std::exchange(capabilities, "")));
    if (!ref.peeled.empty()) text += packet(fmt::format("{} {}^{{}}", ref.peeled, name));
  }
  return text.append(flush_packet);
}

}  // namespace

Result<Refs> refs_in_response(std::string_view body) {
  const Result<std::vector<std::string>> lines = lines_in(body);
  return lines ? refs_in_lines(*lines) : lines.error();
}

Result<Refs> refs_in_text(std::string_view text) { return refs_in_lines(split(text, '\n')); }

std::string text_of(const Refs& refs) {
  std::string text;
  for (const auto& [name, ref] : refs) text += line_of(name, ref) + "\n";
  return text;
}

std::string listing_of(const Refs& refs, std::span<const std::string> prefixes) {
  std::string text;
  for (const auto& item : refs) {
    const auto is_prefix = [&](const std::string& prefix) {
      return item.first.starts_with(prefix);
    };
    if (prefixes.empty() || std::ranges::any_of(prefixes, is_prefix))
      text += packet(line_of(item.first, item.second));
  }
  return text.append(flush_packet);
}

std::string advertisement_of(const Refs& refs, int version) {
  const std::string_view format = format_of(refs.empty() ? "" : refs.begin()->second.id);
  if (version != 2) return first_version_advertisement(refs, format);
  return (packet("version 2") + packet("ls-refs") + packet("fetch=shallow filter") +
          packet(fmt::format("object-format={}", format)))
      .append(flush_packet);
}

void set_ref(Refs& refs, std::string_view name, const std::string& commit) {
  const std::string tag = fmt::format("refs/tags/{}", name);
  std::string whole =
      name.starts_with("refs/") ? std::string(name) : fmt::format("refs/heads/{}", name);
  if (refs.contains(tag) && !refs.contains(whole)) whole = tag;
  if (Ref& ref = refs[whole]; ref.peeled != commit) ref = {commit};
  if (const auto head = refs.find("HEAD"); head != refs.end() && head->second.target == whole)
    head->second.id = commit;
}

std::string_view format_of(std::string_view id) { return id.size() == 64 ? "sha256" : "sha1"; }

bool is_annotated_tag(const Refs::value_type& item) {
  return item.first.starts_with("refs/tags/") && !item.second.peeled.empty();
}

}  // namespace mm::git
