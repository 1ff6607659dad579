#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include <tendril/error.hpp>
#include <tendril/runtime.hpp>

#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/parallel.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

namespace cpu = detail::cpu;

struct ThreeThreads {
  int previous = num_threads();
  ThreeThreads() { set_num_threads(3); }
  ~ThreeThreads() { set_num_threads(previous); }
};

/// Sets an environment variable while it is alive. The next kernel chooses its set anew.
class Setting {
 public:
  Setting(const char* name, const char* value) : name_(name) {
    const char* previous = std::getenv(name);
    previous_ = previous != nullptr ? previous : "";
    set(value);
  }
  ~Setting() { set(previous_.c_str()); }

 private:
  void set(const char* value) {
    setenv(name_, value, 1);
    cpu::active_kernels = nullptr;
  }

  const char* name_;
  std::string previous_;
};

TEST_CASE("the widest instruction set is used unless TENDRIL_ISA names another") {
  REQUIRE(instruction_sets().front() == "baseline");
  for (const std::string_view name : instruction_sets()) {
    const Setting setting("TENDRIL_ISA", std::string(name).c_str());
    CHECK(instruction_set() == name);
  }
  const Setting setting("TENDRIL_ISA", "");
  CHECK(instruction_set() == instruction_sets().back());
}

TEST_CASE("an unknown TENDRIL_ISA is an error that lists the choices") {
  const Setting setting("TENDRIL_ISA", "sse9");
  check_throws<ValueError>(instruction_set, {"TENDRIL_ISA", "sse9", "baseline"});
}

TEST_CASE("TENDRIL_NUM_THREADS must be a positive integer") {
  const Setting valid("TENDRIL_NUM_THREADS", "5");
  CHECK(cpu::default_thread_limit() == 5);
  for (const char* text : {"0", "-2", "two", "3x", "99999999999"}) {
    const Setting invalid("TENDRIL_NUM_THREADS", text);
    check_throws<ValueError>(cpu::default_thread_limit, {"TENDRIL_NUM_THREADS", text});
  }
}

TEST_CASE("the number of threads must be positive") {
  check_throws<ValueError>([] { set_num_threads(0); }, {"set_num_threads", "0"});
}

TEST_CASE_METHOD(ThreeThreads, "parallel_for covers each item once, in parts of at least a grain") {
  for (const std::int64_t count : {0, 1, 19, 20, 29, 31, 1000}) {
    std::vector<int> visits(static_cast<std::size_t>(count));
    std::atomic<std::int64_t> parts = 0;
    cpu::parallel_for(count, 10, [&](std::int64_t begin, std::int64_t end) {
      ++parts;
      std::for_each(visits.begin() + begin, visits.begin() + end, [](int& seen) { ++seen; });
    });
    CHECK(std::ranges::count(visits, 1) == count);
    CHECK(parts == (count == 0 ? 0 : std::clamp<std::int64_t>(count / 10, 1, 3)));
  }
}

TEST_CASE_METHOD(ThreeThreads, "the exception of the lowest part reaches the caller") {
  const auto body = [](int part) {
    if (part > 0) {
      throw std::runtime_error("part " + std::to_string(part));
    }
  };
  check_throws<std::runtime_error>([&] { cpu::parallel_parts(3, body); }, {"part 1"});
}

TEST_CASE_METHOD(ThreeThreads, "nested parts all run on the thread that asks for them") {
  std::atomic<int> on_same_thread = 0;
  cpu::parallel_parts(3, [&](int) {
    const std::thread::id outer = std::this_thread::get_id();
    cpu::parallel_parts(
        3, [&](int) { on_same_thread += std::this_thread::get_id() == outer ? 1 : 0; });
  });
  CHECK(on_same_thread == 9);
}

TEST_CASE_METHOD(ThreeThreads, "a forked child does not wait for its parent's threads") {
  cpu::parallel_parts(3, [](int) {});
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(60);
    std::atomic<int> parts = 0;
    cpu::parallel_parts(3, [&](int) { ++parts; });
    _exit(parts);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK((WIFEXITED(status) && WEXITSTATUS(status) == 3));
}

}  // namespace
}  // namespace tendril::testing
