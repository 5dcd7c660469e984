#include "engine/cpu/limits.h"

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include <omp.h>

#include "engine/graph/portable.h"
#include "engine/io/file.h"

namespace cairn {
namespace {

// The number after the word `key`, or the first in the file. Nothing if it is missing, "max" or negative.
std::optional<Index> kernel_figure(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  Index value = 0;
  return file >> value && value >= 0 ? std::optional(value) : std::nullopt;
}

// The folders of this process's groups and of their ancestors. A container may show only some of them.
std::vector<fs::path> control_groups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, names, group;
       std::getline(file, id, ':') && std::getline(file, names, ':') && std::getline(file, group);) {
    if (!names.empty() && !(',' + names + ',').contains(',' + controller + ',')) continue;
    folders.push_back(root / "sys/fs/cgroup" / names);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int usable_cores(const fs::path& root) {
  Index cores = omp_get_num_procs();
  for (const fs::path& group : control_groups(root, "cpu")) {
    Index quota = 0;
    Index period = 0;
    if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
      quota = kernel_figure(group / "cpu.cfs_quota_us").value_or(0);
      period = kernel_figure(group / "cpu.cfs_period_us").value_or(0);
    }
    if (quota > 0 && period > 0) cores = std::min(cores, ceil_div(quota, period));
  }
  return static_cast<int>(cores);
}

std::size_t usable_memory(const fs::path& root) {
  struct Names {
    std::string limit, usage, prefix;
  };
  const Names versions[] = {{"memory.max", "memory.current", ""},
                            {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}};

  const auto kibibytes = kernel_figure(root / "proc/meminfo", "MemAvailable:");
  Index bytes = kibibytes ? *kibibytes * 1024 : std::numeric_limits<Index>::max();
  for (const fs::path& group : control_groups(root, "memory")) {
    for (const Names& names : versions) {
      const auto limit = kernel_figure(group / names.limit);
      if (!limit) continue;
      Index held = kernel_figure(group / names.usage).value_or(0);
      for (const char* cache : {"active_file", "inactive_file"}) {
        held -= kernel_figure(group / "memory.stat", names.prefix + cache).value_or(0);
      }
      bytes = std::min(bytes, *limit - std::clamp<Index>(held, 0, *limit));
    }
  }
  return bytes;
}

}  // namespace cairn
