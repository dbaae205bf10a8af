#include "cli/document_changes.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "common/json.h"
#include "common/text.h"
#include "config/reply_files.h"
#include "server/policy/entry_names.h"
#include "server/protocols/git/names.h"
#include "server/protocols/git/refs.h"

namespace mm::cli {
namespace {

using ValuesByName = std::map<std::string, std::string>;

std::vector<std::string> changes_in_values(const ValuesByName& before, const ValuesByName& after) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : before) {
    const auto now = after.find(name);
    if (now == after.end()) {
      lines.push_back(fmt::format("- {}: {}", name, value));
    } else if (now->second != value) {
      lines.push_back(fmt::format("{}: {} → {}", name, value, now->second));
    }
  }
  for (const auto& [name, value] : after) {
    if (!before.contains(name)) lines.push_back(fmt::format("+ {}: {}", name, value));
  }
  return lines;
}

ValuesByName values_in(const Json& document) {
  ValuesByName values;
  const Json flat = document.flatten();
  for (const auto& item : flat.items()) {
    if (!item.key().empty()) values.emplace(item.key().substr(1), dump_json(item.value()));
  }
  return values;
}

ValuesByName commits_in(const git::Refs& refs) {
  ValuesByName commits;
  for (const auto& [name, ref] : refs) commits.emplace(name, abbreviated(ref.id));
  return commits;
}

std::vector<std::string> lines_in(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  return {lines.begin(), lines.end()};
}

std::vector<std::string> changes_in_body(const Url& url, const std::string& before,
                                         const std::string& after) {
  if (git::Name::parse(url)) {
    const Result<git::Refs> old_refs = git::refs_in_text(before);
    const Result<git::Refs> new_refs = git::refs_in_text(after);
    if (old_refs && new_refs)
      return changes_in_values(commits_in(*old_refs), commits_in(*new_refs));
  }
  const Json old_json = json_or_null(before);
  const Json new_json = json_or_null(after);
  if (old_json.is_structured() && new_json.is_structured())
    return changes_in_json(old_json, new_json);
  if (!is_utf8_text(before) || !is_utf8_text(after)) return {};
  return changes_in_lines(lines_in(before), lines_in(after));
}

Json head_of(const RecordedReply& reply) {
  Json head = json_of(reply);
  for (const char* field : {"text", "sha256", "size"}) head.erase(field);
  head["status"] = reply.status;
  return head;
}

}  // namespace

std::vector<std::string> changes_in_json(const Json& before, const Json& after) {
  return changes_in_values(values_in(before), values_in(after));
}

std::vector<std::string> changes_in_lines(const std::vector<std::string>& before,
                                          const std::vector<std::string>& after) {
  std::vector<std::string> lines;
  const auto add_own = [&](char sign, const auto& own, const auto& other) {
    const std::set<std::string_view> others(other.begin(), other.end());
    for (const std::string& line : own) {
      if (!others.contains(line)) lines.push_back(fmt::format("{} {}", sign, line));
    }
  };
  add_own('-', before, after);
  add_own('+', after, before);
  if (lines.empty() && before != after) lines.emplace_back("the order has changed");
  return lines;
}

std::vector<std::string> changes_in_reply(const RecordedReply& before, const RecordedReply& after) {
  std::vector<std::string> lines = changes_in_json(head_of(before), head_of(after));
  if (before.text && after.text) {
    std::ranges::move(changes_in_body(after.key.url, *before.text, *after.text),
                      std::back_inserter(lines));
  }
  return lines;
}

}  // namespace mm::cli
