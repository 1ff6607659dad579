#pragma once

#include <optional>
#include <set>
#include <vector>

#include "scalar/code.hpp"

namespace tendril::detail::scalar {

/// A piece of the outermost region that GPU threads run without waiting for each other.
struct Task {
  /// A number that one task computes and others read, and the buffer through which it passes.
  struct Passed {
    Ref value;
    std::size_t buffer;
  };

  /// Of the outermost region, in its order.
  Refs instructions{};
  /// Loops that are nested in this order, of which a thread takes one iteration. The first is the
  /// last of the instructions. Without any, the task has one thread.
  std::vector<const Region*> loops{};
  std::int64_t threads = 1;
  std::vector<Passed> imports{};
  std::vector<Passed> exports{};
  /// All that it reads or writes.
  std::set<std::size_t> buffers{};
  bool has_checks = false;
  /// For one thread, where an addition takes 1.
  double time = 0;
  /// It needs only what the tasks of earlier stages have done.
  int stage = 0;
};

/// Takes pruned code without lanes. Each nest of independent loops becomes a task, with a thread
/// for each iteration, so a loop inside it, such as the steps of one simulation, stays in that
/// thread. What lies between such nests becomes a task of one thread, unless it is so cheap that
/// each task which needs it computes it again.
///
///     %1 = load %0                  stage 0, 1000 threads:  %1, and one iteration of the first
///     loop for %2 < 1000 { store %a }    stage 0, 10 threads:    one iteration of the second for
///     %3 < 10 { store %b }      stage 1, 1000 threads:  one iteration of the third for %4 < 1000 {
///     load %b }
///
/// It adds the buffers for passed numbers to `code`. Gives nothing if an address would be passed.
std::optional<std::vector<Task>> tasks_of(Code& code);

}  // namespace tendril::detail::scalar
