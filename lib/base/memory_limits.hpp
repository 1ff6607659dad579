#pragma once

// How much memory the system lets this process have.

#include <cstddef>
#include <filesystem>
#include <limits>

namespace tendril::detail {

inline constexpr std::size_t kNoMemoryLimit = std::numeric_limits<std::size_t>::max();

/// The lowest limit of this process's control groups and their ancestors, in version 1 or 2, which
/// is how containers and batch systems cap memory. `root` holds `proc` and the groups' mounts.
std::size_t control_group_limit(const std::filesystem::path& root = "/");

/// The least of the machine's memory, the control groups' limit and the caps of `ulimit`.
std::size_t usable_memory();

/// Whether `bytes` more could be mapped now. Ask before calling code that cannot survive a refusal.
bool can_map(std::size_t bytes);

}  // namespace tendril::detail
