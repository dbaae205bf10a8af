#include "config/map_merge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/erase.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include "common/json.h"
#include "common/text.h"
#include "common/text_encoding.h"
#include "config/fields.h"
#include "config/json_members.h"
#include "config/json_outline.h"
#include "config/map_text.h"
#include "config/merge_conflicts.h"
#include "config/snapshot.h"

namespace mm {
namespace {

using Json = nlohmann::json;

// One thing in each version of the map. Null where a version lacks it.
struct MemberVersions {
  const WrittenMember* ours = nullptr;
  const WrittenMember* theirs = nullptr;
  const WrittenMember* base = nullptr;
};

Json parsed(const WrittenMember* member) {
  return member == nullptr ? Json() : parse_json(member->value).value();
}

// Empty unless the sides agree, or only one of them has changed it.
std::optional<Json> settled(const Json& ours, const Json& theirs, const Json& base) {
  if (ours == theirs || theirs == base) return std::make_optional<Json>(ours);
  if (ours == base) return std::make_optional<Json>(theirs);
  return std::nullopt;
}

Json joined_lists(const Json& ours, const Json& theirs, const Json& base) {
  const auto items_of = [](const Json& list) { return std::set<Json>(list.begin(), list.end()); };
  const std::set<Json> in_ours = items_of(ours);
  const std::set<Json> in_theirs = items_of(theirs);
  const std::set<Json> in_base = items_of(base);
  Json joined = Json::array();
  for (const Json& item : ours) {
    if (in_theirs.contains(item) || !in_base.contains(item)) joined.push_back(item);
  }
  for (const Json& item : theirs) {
    if (!in_ours.contains(item) && !in_base.contains(item)) joined.push_back(item);
  }
  return joined;
}

// A mapping may be written as only its sources.
Json as_fields(Json mapping) {
  if (!mapping.is_object() && !mapping.is_null()) mapping = Json{{"sources", std::move(mapping)}};
  if (mapping.is_null()) return Json::object();
  for (const char* pin : {"sha256", "commit"}) {
    if (mapping.contains(pin)) mapping[pin] = lower(string_in(mapping, pin));
  }
  return mapping;
}

// Says what the sides disagree on, if they do.
Result<Json> joined_mapping(const Json& ours, const Json& theirs, const Json& base) {
  Json joined = ours;
  joined.update(theirs);
  const Json fields = joined;
  for (const auto& [field, either] : fields.get_ref<const Json::object_t&>()) {
    const Json& our = member_in(ours, field);
    const Json& their = member_in(theirs, field);
    std::optional<Json> value = settled(our, their, member_in(base, field));
    // A snapshot without the field includes every file.
    if (field == "include" && base.empty() && (our.is_null() || their.is_null())) value.emplace();
    if (!value && (field == "include" || field == "sources") && !our.is_null() && !their.is_null())
      value.emplace(joined_lists(our, their, member_in(base, field)));
    if (!value && (field == "sha256" || field == "commit"))
      return Error{.cause = fmt::format("is pinned to {} on one side, and to {} on the other",
                                        scalar_text(our), scalar_text(their))};
    if (!value) return Error{.cause = fmt::format("has another \"{}\" on each side", field)};
    joined[field] = *value;
    if (value->is_null()) joined.erase(field);
  }
  return joined;
}

// A URL has several spellings, and a rule is known by its pattern.
std::string identity_of(std::string_view section, const WrittenMember& member) {
  if (section == "mappings") {
    const Result<Url> url = url_named(member.key);
    return url ? url->str() : member.key;
  }
  return section == "rules" ? std::string(string_in(parsed(&member), "match")) : member.key;
}

using MemberIndex = std::map<std::string, const WrittenMember*>;

// The members' identities in their order. A repeated rule counts as another one.
std::vector<std::string> index_members(std::string_view section, const WrittenContainer& container,
                                       MemberIndex& index) {
  std::vector<std::string> order;
  for (const WrittenMember& member : container.members) {
    std::string id = identity_of(section, member);
    while (container.is_list && index.contains(id)) id += ' ';
    if (index.emplace(id, &member).second) order.push_back(std::move(id));
  }
  return order;
}

using Ids = std::vector<std::string>;

// Joins what the sides have added in one place. No deny rule comes after another kind of rule from
// the other side. False if that cannot be.
bool append_both(std::span<const std::string> ours, std::span<const std::string> theirs,
                 const std::set<std::string>& denials, Ids& order) {
  const auto denies = [&](const std::string& id) { return denials.contains(id); };
  const auto up_to_last_denial = [&](std::span<const std::string> ids) {
    while (!ids.empty() && !denies(ids.back())) ids = ids.first(ids.size() - 1);
    return ids;
  };
  std::span first = up_to_last_denial(ours);
  std::span second = up_to_last_denial(theirs);
  const std::array rests{ours.subspan(first.size()), theirs.subspan(second.size())};
  if (!std::ranges::all_of(first, denies)) std::swap(first, second);
  for (const std::span part : {first, second, rests[0], rests[1]})
    order.insert(order.end(), part.begin(), part.end());
  return std::ranges::all_of(first, denies);
}

// Each side's own members keep their places among those that both have. Empty if no order suits
// both sides.
std::optional<Ids> interleaved(const Ids& ours, const Ids& theirs,
                               const std::set<std::string>& denials) {
  const std::set<std::string> in_ours(ours.begin(), ours.end());
  const std::set<std::string> in_theirs(theirs.begin(), theirs.end());
  const auto is_common = [&](const std::string& id) {
    return in_ours.contains(id) && in_theirs.contains(id);
  };
  Ids order;
  for (auto our = ours.begin(), their = theirs.begin();; ++our, ++their) {
    const std::span our_own(our, std::find_if(our, ours.end(), is_common));
    const std::span their_own(their, std::find_if(their, theirs.end(), is_common));
    if (!append_both(our_own, their_own, denials, order)) return std::nullopt;
    our += std::ssize(our_own);
    their += std::ssize(their_own);
    if (our == ours.end()) return order;
    if (*our != *their) return std::nullopt;
    order.push_back(*our);
  }
}

// The first rule that matches decides, so a new rule of one side could undo the other's denial.
std::set<std::string> deny_rules_in(const MemberIndex& ours, const MemberIndex& theirs) {
  std::set<std::string> ids;
  for (const MemberIndex* rules : {&ours, &theirs}) {
    for (const auto& [id, rule] : *rules) {
      if (string_in(parsed(rule), "action") == "deny") ids.insert(id);
    }
  }
  return ids;
}

bool adds_to(const MemberIndex& side, const MemberIndex& other, const MemberIndex& base) {
  return std::ranges::any_of(side, [&](const auto& item) {
    return !other.contains(item.first) && !base.contains(item.first);
  });
}

void add_comments(std::vector<std::string>& comments, const std::vector<std::string>& more) {
  for (const std::string& comment : more) {
    if (std::ranges::find(comments, comment) == comments.end()) comments.push_back(comment);
  }
}

class MapMerge {
 public:
  explicit MapMerge(std::string indent) : indent_(std::move(indent)) {}

  // `section` is the map's field that holds them, or empty for the map itself.
  WrittenContainer containers(const std::string& section, const WrittenContainer& ours,
                              const WrittenContainer& theirs, const WrittenContainer& base) {
    MemberIndex our_index;
    MemberIndex their_index;
    MemberIndex base_index;
    const std::vector<std::string> our_ids = index_members(section, ours, our_index);
    const std::vector<std::string> their_ids = index_members(section, theirs, their_index);
    index_members(section, base, base_index);
    std::set<std::string> denials;
    if (section == "rules" && adds_to(our_index, their_index, base_index) &&
        adds_to(their_index, our_index, base_index)) {
      denials = deny_rules_in(our_index, their_index);
      notes.emplace_back(
          "both sides have added rules, and the first that matches decides; check their order");
    }
    std::optional<Ids> ids = interleaved(our_ids, their_ids, denials);
    if (!ids) {
      if (ours.is_list) conflicts.emplace_back("no order of the rules suits both sides");
      ids = our_ids;
      std::ranges::copy_if(their_ids, std::back_inserter(*ids),
                           [&](const std::string& id) { return !our_index.contains(id); });
    }
    WrittenContainer merged{.is_list = ours.is_list, .last_comments = ours.last_comments};
    add_comments(merged.last_comments, theirs.last_comments);
    for (const std::string& id : *ids) {
      std::optional<WrittenMember> member =
          members(section, {our_index[id], their_index[id], base_index[id]});
      if (member) merged.members.push_back(std::move(*member));
    }
    if (section == "mappings" || section == "replies")
      std::ranges::sort(merged.members, {}, &WrittenMember::key);
    return merged;
  }

  std::vector<std::string> conflicts;
  std::vector<std::string> notes;

 private:
  // Empty if it has been removed.
  std::optional<WrittenMember> members(const std::string& section, const MemberVersions& versions) {
    const auto [ours, theirs, base] = versions;
    WrittenMember merged = ours != nullptr ? *ours : *theirs;
    if (ours != nullptr && theirs != nullptr) {
      add_comments(merged.comments_above, theirs->comments_above);
      if (!merged.comment_after.ends_with(theirs->comment_after))
        merged.comment_after += theirs->comment_after;
    }
    if (section.empty() &&
        (merged.key == "mappings" || merged.key == "replies" || merged.key == "rules")) {
      merged.value = sections(merged.key, versions);
      return merged;
    }
    const Json our = parsed(ours);
    const Json their = parsed(theirs);
    const Json value = values(section, merged, our, their, parsed(base));
    if (value.is_null()) return std::nullopt;
    if (value != our) merged.value = value == their ? theirs->value : inline_text(value);
    return merged;
  }

  std::string sections(const std::string& section, const MemberVersions& versions) {
    const auto contents = [&](const WrittenMember* member) {
      const bool is_empty = member == nullptr || member->value == "null";
      return is_empty ? WrittenContainer{.is_list = section == "rules"} : members_of(member->value);
    };
    return text_of(containers(section, contents(versions.ours), contents(versions.theirs),
                              contents(versions.base)),
                   indent_, 1);
  }

  Json values(const std::string& section, const WrittenMember& member, const Json& ours,
              const Json& theirs, const Json& base) {
    const auto name = [&] { return quoted_url(identity_for_reader(section, member)); };
    std::optional<Json> value = settled(ours, theirs, base);
    if (value && ours != theirs && !base.is_null()) {
      notes.push_back(fmt::format("{} is {}, since only one side has touched it", name(),
                                  value->is_null() ? "removed" : "changed"));
    }
    if (value) return std::move(*value);
    if (section.empty() && member.key == "version") return std::max(ours, theirs);
    if (section.empty() && member.key == "presets") return joined_lists(ours, theirs, base);
    Result<Json> joined = Error{.cause = "has another value on each side"};
    if (ours.is_null() || theirs.is_null()) {
      joined = Error{.cause = "is changed on one side, and removed on the other"};
    } else if (section == "mappings") {
      joined = joined_mapping(as_fields(ours), as_fields(theirs), as_fields(base));
    }
    if (joined) {
      notes.push_back(name() + " has changes from both sides; check that they fit together");
      return *joined;
    }
    conflicts.push_back(fmt::format("{} {}", name(), joined.error().cause));
    return nullptr;
  }

  static std::string identity_for_reader(const std::string& section, const WrittenMember& member) {
    return member.key.empty() ? identity_of(section, member) : member.key;
  }

  std::string indent_;
};

Result<std::string> readable_side(std::string_view side) {
  std::string text = with_missing_commas(side);
  MM_TRY(parse_url_map(text));
  boost::erase_all(text, absent_line);
  return text;
}

// The short form has only mappings, and no field that holds them.
bool has_fields(const WrittenContainer& map) {
  return std::ranges::find(map.members, "version", &WrittenMember::key) != map.members.end();
}

WrittenContainer with_fields(const std::string& text) {
  WrittenContainer map = members_of(text);
  if (has_fields(map)) return map;
  return members_of(fmt::format("{{\"version\": 1, \"mappings\": {}\n}}", text));
}

std::string indent_in(std::string_view text, const Outline& root) {
  if (root.members.empty()) return "  ";
  const std::string_view before = text.substr(0, root.members.front().begin);
  const std::string_view indent = before.substr(before.rfind('\n') + 1);
  return std::string(indent.empty() || !trim(indent).empty() ? "  " : indent);
}

Error refusal_to_choose(std::vector<std::string> conflicts, bool has_base) {
  constexpr std::size_t most_shown = 10;
  if (const std::size_t count = conflicts.size(); count > most_shown) {
    conflicts.resize(most_shown);
    conflicts.push_back(fmt::format("and {} more", count - most_shown));
  }
  return {Errc::conflict, fmt::format("{}", fmt::join(conflicts, "; ")),
          has_base ? "make the two sides agree on that, and run this again"
                   : "make the two sides agree on that, or let git show which side has changed it "
                     "(git checkout --conflict=diff3 FILE), and run this again"};
}

Result<MergedMap> merge_sides(const ConflictSides& sides) {
  const Result<std::string> ours = readable_side(sides.ours);
  const Result<std::string> theirs = ours ? readable_side(sides.theirs) : ours;
  if (!theirs) return theirs.error();
  const Result<std::string> base = sides.base ? readable_side(*sides.base) : Error();
  const std::string base_text = base ? *base : "{}";

  const Outline root = outline_of(*ours);
  const std::string indent = indent_in(*ours, root);
  MapMerge merge(indent);
  const WrittenContainer merged =
      has_fields(members_of(*ours)) || has_fields(members_of(*theirs))
          ? merge.containers("", with_fields(*ours), with_fields(*theirs), with_fields(base_text))
          : merge.containers("mappings", members_of(*ours), members_of(*theirs),
                             members_of(base_text));
  if (!merge.conflicts.empty()) return refusal_to_choose(merge.conflicts, base.has_value());
  if (!base) {
    merge.notes.emplace_back(
        "the markers do not show the common ancestor, so a line that one side has removed beside "
        "a conflict is kept");
  }
  std::string text = *ours;
  text.replace(root.whole.begin, root.whole.size(), text_of(merged, indent, 0));
  if (const Result<UrlMap> map = parse_url_map(text); !map)
    return located("the merged map", map.error());
  return MergedMap{std::move(text), std::move(merge.notes)};
}

}  // namespace

Result<MergedMap> merge_map(std::string_view text) {
  std::string plain = as_utf8(text);
  const bool has_crlf = plain.find("\r\n") != npos;
  boost::replace_all(plain, "\r\n", "\n");
  const Result<ConflictSides> sides = sides_of(plain);
  Result<MergedMap> merged = sides ? merge_sides(*sides) : sides.error();
  if (!merged) return merged;
  if (has_crlf) boost::replace_all(merged->text, "\n", "\r\n");
  if (text.starts_with(utf8_bom)) merged->text.insert(0, utf8_bom);
  return merged;
}

}  // namespace mm
