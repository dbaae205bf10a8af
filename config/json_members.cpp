#include "config/json_members.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/json.h"
#include "common/text.h"
#include "config/json_outline.h"

namespace mm {
namespace {

// `gap` is what lies between two members. A comment on its first line belongs to the one before.
std::vector<std::string> take_comments(std::string_view gap, WrittenMember* before) {
  std::vector<std::string> comments;
  while (!gap.empty()) {
    const std::size_t length = comment_length(gap);
    if (length != 0 && before != nullptr) {
      before->comment_after.append(" ").append(gap.substr(0, length));
    } else if (length != 0) {
      comments.emplace_back(gap.substr(0, length));
    } else if (gap.front() == '\n') {
      before = nullptr;
    }
    gap.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return comments;
}

}  // namespace

WrittenContainer members_of(std::string_view text) {
  const Outline outline = outline_of(text);
  WrittenContainer container{.is_list = text[outline.whole.begin] == '['};
  std::size_t done = outline.whole.begin + 1;
  const auto comments_up_to = [&](std::size_t end) {
    return take_comments(text.substr(done, end - done),
                         container.members.empty() ? nullptr : &container.members.back());
  };
  for (const Outline::Member& member : outline.members) {
    std::vector<std::string> above = comments_up_to(member.begin);
    container.members.push_back(
        {.key = member.key,
         .label = std::string(text.substr(member.begin, member.value.begin - member.begin)),
         .value = std::string(text.substr(member.value.begin, member.value.size())),
         .comments_above = std::move(above)});
    done = member.value.end;
  }
  container.last_comments = comments_up_to(outline.whole.end - 1);
  return container;
}

std::string text_of(const WrittenContainer& container, std::string_view indent, std::size_t depth) {
  const std::string_view brackets = container.is_list ? "[]" : "{}";
  if (container.members.empty() && container.last_comments.empty()) return std::string(brackets);
  std::string outer = "\n";
  for (std::size_t level = 0; level < depth; ++level) outer += indent;
  const std::string inner = outer + std::string(indent);
  std::string text(1, brackets.front());
  for (const WrittenMember& member : container.members) {
    for (const std::string& comment : member.comments_above) text += inner + comment;
    text += fmt::format("{}{}{}{}{}", inner, member.label, member.value,
                        &member == &container.members.back() ? "" : ",", member.comment_after);
  }
  for (const std::string& comment : container.last_comments) text += inner + comment;
  return text + outer + brackets.back();
}

std::string with_missing_commas(std::string_view text) {
  std::vector<Splice> commas;
  std::size_t value_end = npos;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') continue;
    if (const std::size_t length = comment_length(text.substr(at)); length != 0) {
      at += length - 1;
      continue;
    }
    if ((c == '"' || c == '{') && value_end != npos &&
        text.substr(value_end, at - value_end).find('\n') != npos)
      commas.push_back({{value_end, value_end}, ","});
    if (c == '"') at = closing_quote(text, at);
    value_end = std::string_view("{[:,").find(c) == npos ? at + 1 : npos;
  }
  std::string mended(text);
  apply_splices(mended, commas);
  return mended;
}

}  // namespace mm
