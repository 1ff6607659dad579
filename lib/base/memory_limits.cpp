#include "base/memory_limits.hpp"

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/algorithm/container.h>
#include <absl/strings/str_split.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace tendril::detail {
namespace {

using std::filesystem::path;
using Words = std::vector<std::string>;

/// What tells a version of control groups apart. Version 2 has one hierarchy for all controllers,
/// and names none.
struct Hierarchy {
  std::string_view file_system;
  std::string_view controller;
};

bool lists(const std::string& names, std::string_view wanted) {
  return absl::c_linear_search(Words(absl::StrSplit(names, ',')), wanted);
}

/// Each line is `number:controllers:group`.
std::optional<path> own_group(const path& root, const Hierarchy& hierarchy) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const Words fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && lists(fields[1], hierarchy.controller)) {
      return fields[2];
    }
  }
  return std::nullopt;
}

struct Mount {
  /// The group that `folder` stands for. A container sees none above its own.
  path top;
  path folder;
};

/// Each line is `number parent device top folder ... - file_system source options`.
std::optional<Mount> mount_of(const path& root, const Hierarchy& hierarchy) {
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    const Words fields = absl::StrSplit(line, ' ');
    if (fields.size() >= 10 && fields[fields.size() - 3] == hierarchy.file_system &&
        (hierarchy.controller.empty() || lists(fields.back(), hierarchy.controller))) {
      return Mount{fields[3], root / path(fields[4]).relative_path()};
    }
  }
  return std::nullopt;
}

std::size_t limit_in(const path& folder) {
  std::size_t least = kNoMemoryLimit;
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (std::size_t bytes = 0; std::ifstream(folder / name) >> bytes) {
      least = std::min(least, bytes);
    }
  }
  return least;
}

std::size_t hierarchy_limit(const path& root, const Hierarchy& hierarchy) {
  const std::optional<path> group = own_group(root, hierarchy);
  const std::optional<Mount> mount = mount_of(root, hierarchy);
  if (!group || !mount) {
    return kNoMemoryLimit;
  }
  path folder = mount->folder;
  std::size_t least = limit_in(folder);
  for (const path& name : group->lexically_relative(mount->top)) {
    if (name == "..") {
      break;
    }
    least = std::min(least, limit_in(folder /= name));
  }
  return least;
}

}  // namespace

std::size_t control_group_limit(const path& root) {
  return std::min(hierarchy_limit(root, {"cgroup", "memory"}),
                  hierarchy_limit(root, {"cgroup2", ""}));
}

std::size_t usable_memory() {
  const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::size_t least = std::min(physical, control_group_limit());
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit cap{}; getrlimit(resource, &cap) == 0) {
      least = std::min<std::size_t>(least, cap.rlim_cur);
    }
  }
  return least;
}

bool can_map(std::size_t bytes) {
  // Without MAP_NORESERVE, Linux may refuse in one piece what it would give in several.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return memory != MAP_FAILED && munmap(memory, bytes) == 0;
}

}  // namespace tendril::detail
