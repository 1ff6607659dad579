#include "cpu/runtime/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <string_view>
#include <system_error>

#include <omp.h>
#include <pthread.h>

#include <tendril/error.hpp>
#include <tendril/runtime.hpp>

#include "base/fail.hpp"
#include "base/memory_limits.hpp"
#include "base/memory_meter.hpp"
#include "cpu/runtime/contention.hpp"

namespace tendril::detail::cpu {
namespace {

// OpenMP aborts when it cannot start a thread, so an absurd request is not passed on.
constexpr int kMostThreads = 1024;

// Zero until the first use.
constinit std::atomic<int> thread_limit{0};
constinit std::atomic<bool> is_forked_child{false};

/// Each thread that calls Tendril has a team of its own.
constinit thread_local ThreadAccount account;

// Registered at load time, since the host program may use OpenMP and fork before any kernel runs.
[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { is_forked_child.store(true, std::memory_order_relaxed); });
}

std::size_t default_stack_bytes() {
  pthread_attr_t attributes;
  std::size_t bytes = 0;
  pthread_attr_init(&attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes;
}

/// Starts the calling thread's team if there is room for its stacks. OpenMP ends the process when
/// there is none.
bool start_team(int size) {
  constexpr std::size_t kMoreForEach = 1 << 20;
  constinit static thread_local int started = 1;
  if (size > started && can_map((size - started) * (default_stack_bytes() + kMoreForEach))) {
    // A compiler would drop an empty region.
#pragma omp parallel num_threads(size)
    {
#pragma omp barrier
    }
    started = size;
  }
  return size <= started;
}

}  // namespace

int default_thread_limit() {
  const char* variable = std::getenv("TENDRIL_NUM_THREADS");
  if (variable == nullptr || *variable == '\0') {
    return omp_get_max_threads();
  }
  const std::string_view text = variable;
  int count = 0;
  const auto [end, error] = std::from_chars(variable, variable + text.size(), count);
  if (error != std::errc{} || *end != '\0' || count <= 0) {
    fail<ValueError>("TENDRIL_NUM_THREADS: \"", text,
                     "\" is not a number of threads; leave it unset, or give a positive integer");
  }
  return count;
}

bool can_start_threads() {
  return !is_forked_child.load(std::memory_order_relaxed) && omp_in_parallel() == 0 &&
         account.allows_threads(ThreadAccount::Clock::now()) && start_team(num_threads());
}

void run_parts(int parts, void (*run)(const void* body, int part), const void* body) {
  if (parts <= 1 || !can_start_threads()) {
    for (int part = 0; part < parts; ++part) {
      run(body, part);
    }
    return;
  }
  std::mutex mutex;
  std::exception_ptr failure;
  int failed_part = parts;
  MemoryMeter* const meter = current_meter();
  using Clock = ThreadAccount::Clock;
  const Clock::time_point start = Clock::now();
  std::atomic<Clock::rep> work = 0;
  // The team keeps one size, because GNU OpenMP ends the threads that a smaller team leaves out.
#pragma omp parallel for schedule(static, 1) num_threads(num_threads())
  for (int part = 0; part < parts; ++part) {
    try {
      const MeterScope metered(meter);
      const Clock::time_point begun = Clock::now();
      run(body, part);
      work.fetch_add((Clock::now() - begun).count(), std::memory_order_relaxed);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      if (part < failed_part) {
        failed_part = part;
        failure = std::current_exception();
      }
    }
  }
  if (failure) {
    std::rethrow_exception(failure);
  }
  const Clock::time_point end = Clock::now();
  account.note(end, end - start, Clock::duration(work));
}

}  // namespace tendril::detail::cpu

namespace tendril {

int num_threads() {
  int count = detail::cpu::thread_limit.load(std::memory_order_relaxed);
  if (count == 0) {
    const int chosen = std::min(detail::cpu::default_thread_limit(), detail::cpu::kMostThreads);
    if (detail::cpu::thread_limit.compare_exchange_strong(count, chosen)) {
      return chosen;
    }
  }
  return count;
}

void set_num_threads(int count) {
  if (count <= 0) {
    detail::fail<ValueError>("set_num_threads: the count is ", count, "; give 1 or more");
  }
  detail::cpu::thread_limit.store(std::min(count, detail::cpu::kMostThreads),
                                  std::memory_order_relaxed);
}

}  // namespace tendril
