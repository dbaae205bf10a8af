#include "config/machine.h"

#include <sched.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <thread>

#include <unistd.h>
#include "common/text.h"

namespace mm {
namespace {

namespace fs = std::filesystem;

std::string first_line(const fs::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

// No quota is written "max" or "-1".
std::optional<unsigned> cores_for(std::string_view quota_text, std::string_view period_text) {
  const std::uint64_t quota = parse_number(quota_text).value_or(0);
  const std::uint64_t period = parse_number(period_text).value_or(0);
  if (quota == 0 || period == 0) return std::nullopt;
  return static_cast<unsigned>(std::min<std::uint64_t>((quota + period - 1) / period, UINT_MAX));
}

fs::path own_cgroup() {
  std::ifstream stream("/proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with("0::")) return line.substr(3);
  }
  return "/";
}

unsigned cores_by_affinity() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::thread::hardware_concurrency();
}

}  // namespace

std::string environment_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

fs::path default_data_dir() {
  // The specification says to ignore a relative path.
  const fs::path data_home = environment_variable("XDG_DATA_HOME");
  if (data_home.is_absolute()) return data_home / "modelmirror";
  const fs::path home = environment_variable("HOME");
  return home.empty() ? home : home / ".local/share/modelmirror";
}

std::optional<unsigned> cgroup_cores(const fs::path& mount, const fs::path& group) {
  // Version 1, as a container sees it.
  std::optional<unsigned> tightest = cores_for(first_line(mount / "cpu/cpu.cfs_quota_us"),
                                               first_line(mount / "cpu/cpu.cfs_period_us"));
  for (fs::path level = group.relative_path();; level = level.parent_path()) {
    const std::string limit = first_line(mount / level / "cpu.max");
    const auto [quota, period] = cut(limit, ' ');
    if (const auto cores = cores_for(quota, period)) {
      tightest = std::min(*cores, tightest.value_or(*cores));
    }
    if (level.empty()) return tightest;
  }
}

unsigned usable_cores() {
  const unsigned quota = cgroup_cores("/sys/fs/cgroup", own_cgroup()).value_or(UINT_MAX);
  return std::max(1U, std::min(cores_by_affinity(), quota));
}

const std::filesystem::path& system_roots() {
  static const std::filesystem::path found = []() -> std::string {
    for (const char* file : system_bundles) {
      if (::access(file, R_OK) == 0) return file;
    }
    return environment_variable("MODELMIRROR_SPARE_ROOTS");  // Set by the tarball's launcher.
  }();
  return found;
}

}  // namespace mm
