// How much the pool keeps of the memory that tensors have freed.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

#include <malloc.h>
#include <sys/resource.h>

#include <tendril/core.hpp>

#include "base/memory_limits.hpp"
#include "base/pool.hpp"
#include "child.hpp"
#include "support/catch.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

constexpr std::int64_t kMegabyte = 1'000'000;

std::int64_t allocated_bytes() {
  const struct mallinfo2 usage = mallinfo2();
  return static_cast<std::int64_t>(usage.uordblks + usage.hblkhd);
}

Tensor megabytes(std::int64_t count) { return contiguous(ones({count * kMegabyte}, uint8)); }

/// Stands for the root of a machine's files.
class System {
 public:
  void write(const std::string& name, const std::string& content) const {
    const std::filesystem::path file = folder_ / name;
    create_directories(file.parent_path());
    std::ofstream(file) << content << '\n';
  }

  std::size_t limit() const { return detail::control_group_limit(folder_ / ""); }

 private:
  Folder folder_;
};

TEST_CASE("a tensor that grows again and again leaves no trail of blocks") {
  release_cached_memory();
  const std::int64_t before = allocated_bytes();
  std::int64_t most = 0;
  for (int round = 0; round < 3; ++round) {
    Tensor all = megabytes(4);
    while (all.size() < 100 * kMegabyte) {
      all = concat({all, megabytes(4)});
      most = std::max(most, allocated_bytes() - before);
    }
  }
  CHECK(most < 400 * kMegabyte);
}

TEST_CASE("a loop whose phases need different sizes soon takes nothing from the system") {
  release_cached_memory();
  const auto blocks_for_round = [] {
    const std::int64_t before = detail::system_block_count();
    for (const int size : {130, 110, 50}) {
      static_cast<void>(megabytes(size));
    }
    return detail::system_block_count() - before;
  };
  CHECK(blocks_for_round() >= 3);
  blocks_for_round();
  blocks_for_round();
  const bool has_room = detail::caches_blocks() && detail::usable_memory() > 3000 * kMegabyte;
  CHECK((blocks_for_round() == 0 || !has_room));
}

TEST_CASE("a cap on address space counts as a limit") {
  CHECK(succeeds_in_child([] {
    const rlim_t half = detail::usable_memory() / 2;
    const rlimit cap{half, half};
    return !detail::caches_blocks() ||
           (setrlimit(RLIMIT_AS, &cap) == 0 && detail::usable_memory() == half);
  }));
}

TEST_CASE("the limit of a version 2 control group is the least on its path") {
  const System system;
  CHECK(system.limit() == detail::kNoMemoryLimit);
  system.write("proc/self/cgroup", "0::/batch/job/step");
  system.write("proc/self/mountinfo",
               "22 1 0:5 / /proc rw - proc proc rw\n"
               "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  system.write("sys/fs/cgroup/batch/job/step/memory.max", "max");
  system.write("sys/fs/cgroup/batch/other/memory.max", "1000");
  CHECK(system.limit() == detail::kNoMemoryLimit);
  system.write("sys/fs/cgroup/batch/job/memory.max", "5000000000");
  CHECK(system.limit() == 5'000'000'000);
  system.write("sys/fs/cgroup/batch/memory.high", "4000");
  CHECK(system.limit() == 4000);
}

TEST_CASE("the limit of a version 1 control group is found in a container that sees only its own") {
  const System system;
  system.write("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/");
  system.write("proc/self/mountinfo",
               "37 36 0:33 /other /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
               "40 36 0:36 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory");
  system.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912");
  CHECK(system.limit() == 536'870'912);
}

}  // namespace
}  // namespace tendril::testing
