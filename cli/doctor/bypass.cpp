#include "cli/doctor/bypass.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/encoding.h"
#include "common/text.h"

namespace mm::cli::doctor {
namespace {

// As the most generous client reads an entry: "*.b.c", ".b.c" and "b.c:443" all cover "a.b.c".
bool may_cover(std::string_view entry, std::string_view host) {
  if (entry == "*") return true;
  const std::string domain = lower(trim(cut(entry, ':').first, "*."));
  return host == domain || host.ends_with("." + domain);
}

// True if every client applies the entry to the host. Several know no wildcards or networks.
bool surely_covers(std::string_view entry, std::string_view host) {
  return entry == "*" || iequals(entry, host) ||
         (entry.find_first_of("*:") == std::string_view::npos && host != trim(entry, ".") &&
          may_cover(entry, host));
}

// Empty for a harmless entry.
std::string harm_of(std::string_view entry, const Bypass& bypass) {
  // These are not shown, nor carried into the fix.
  if (printable(entry) != entry || entry.find('@') != std::string_view::npos ||
      entry.find("/t/") != std::string_view::npos) {
    return "has an entry that is not a host";
  }
  if (entry.starts_with('[') ||
      (std::ranges::count(entry, ':') > 1 && entry.find('/') != std::string_view::npos)) {
    return fmt::format("has {}, which crashes huggingface_hub 1.x", entry);
  }
  const auto covered = std::ranges::find_if(
      bypass.mirrored, [&](const std::string& host) { return may_cover(entry, host); });
  if (covered == bypass.mirrored.end()) return "";
  return fmt::format("has {}, so downloads from {} go past the mirror", entry,
                     entry == "*" ? "every host" : *covered);
}

std::vector<std::string> uncovered(std::string_view list, const std::vector<std::string>& hosts) {
  std::vector<std::string> missing;
  for (const std::string& host : hosts) {
    const auto covers = [&](std::string_view entry) { return surely_covers(entry, host); };
    if (std::ranges::none_of(split(list, ','), covers) && std::ranges::count(missing, host) == 0) {
      missing.push_back(host);
    }
  }
  return missing;
}

}  // namespace

Findings check_bypass(const Environment& environment, const Bypass& bypass) {
  Findings findings;
  std::vector<std::string> kept;
  for (const std::string& name : environment.spellings_of("no_proxy")) {
    const std::string list = environment.get(name);
    for (const std::string_view entry : split(list, ',')) {
      const std::string harm = harm_of(entry, bypass);
      if (!harm.empty()) findings.push_back({"no_proxy", fmt::format("{} {}", name, harm)});
      const std::string better(entry == "[::1]" ? "::1" : entry);
      if (harm_of(better, bypass).empty() && std::ranges::count(kept, better) == 0) {
        kept.push_back(better);
      }
    }
  }
  // Some clients read only the lower case, and most prefer it.
  const std::vector<std::string> missing = uncovered(environment.get("no_proxy"), bypass.direct);
  if (!missing.empty()) {
    findings.push_back(
        {"no_proxy",
         fmt::format("no_proxy{} lacks {}, so requests there are sent to a proxy",
                     environment.case_remark("no_proxy"), fmt::join(missing, " and "))});
  }

  for (std::string& host : uncovered(fmt::to_string(fmt::join(kept, ",")), bypass.direct)) {
    kept.push_back(std::move(host));
  }
  std::string fix = fmt::format("export no_proxy={0} NO_PROXY={0}",
                                shell_word(fmt::to_string(fmt::join(kept, ","))));
  // Python takes any spelling.
  for (const std::string& name : environment.spellings_of("no_proxy")) {
    if (name != "no_proxy" && name != "NO_PROXY") fix += " && unset " + name;
  }
  for (Finding& finding : findings) finding.fix = {fix};
  return findings;
}

}  // namespace mm::cli::doctor
