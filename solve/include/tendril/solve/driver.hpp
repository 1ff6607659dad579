#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/solve/status.hpp>
#include <tendril/tendril.hpp>

namespace tendril::solve {

/// A state machine. Its state is a tree of tensors, whose structure, shapes and dtypes stay the
/// same. Under `jit` and `vmap` its members are recorded, so they branch with `where` and `cond`.
template <class S>
concept Solver = requires(const S& solver) {
  { solver.start() } -> tree::Tree;
  { solver.step(solver.start()) } -> std::same_as<decltype(solver.start())>;
  { solver.progress(solver.start()) } -> std::same_as<Progress>;
};

struct DriverOptions {
  /// What messages call the solver, and the `value` of its progress.
  std::string_view name = "solve::iterate";
  std::string_view value_name = "the value";
  std::int64_t max_steps = 1000;
  OnFailure on_failure = OnFailure::raise;
  Watch watch{};
  /// Outside `jit`, the loop is compiled after so many calls of `step`, unless that reads values.
  std::int64_t eager_calls = 400;
  /// The most calls of `step` that a solve can take. Exporting a reverse derivative needs it.
  std::optional<std::int64_t> max_calls{};
};

/// What every result has. `ok` is a 0-d bool that says whether the tolerance was met.
template <class X>
struct Solution {
  X x;
  Tensor steps;
  Tensor ok;
  Tensor status;
};

namespace detail {

using Leaves = std::vector<Tensor>;

Solution<Leaves> drive(Leaves start, tendril::detail::FunctionRef<Leaves(Leaves)> step,
                       tendril::detail::FunctionRef<Progress(const Leaves&)> progress,
                       const DriverOptions& options);

}  // namespace detail

/// Steps until the solver's status is no longer `running`, and gives its last state as `x`. Unless
/// the options say `report`, any status but `converged` and `stopped` is a SolveError. A derivative
/// goes through the steps; `custom_root` gives the implicit one instead.
template <Solver S>
[[nodiscard]] auto iterate(const S& solver, const DriverOptions& options = {}) {
  auto first = tree::flatten<Tensor>(solver.start());
  const auto state_of = [&](detail::Leaves leaves) {
    return tree::unflatten(first.definition, std::move(leaves));
  };
  auto [last, steps, ok, status] = detail::drive(
      std::move(first.leaves),
      [&](detail::Leaves leaves) {
        return tree::flatten<Tensor>(solver.step(state_of(std::move(leaves)))).leaves;
      },
      [&](const detail::Leaves& leaves) { return solver.progress(state_of(leaves)); }, options);
  return Solution<decltype(solver.start())>{state_of(std::move(last)), steps, ok, status};
}

}  // namespace tendril::solve
