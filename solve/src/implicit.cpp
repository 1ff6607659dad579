#include "implicit.hpp"

#include <cmath>

namespace tendril::solve::detail {
namespace {

constexpr std::int64_t kMostDense = 256;

}  // namespace

Tensor solve_for_derivative(Krylov method, const VectorFunction& apply, const Tensor& b,
                            const VectorFunction& precondition, const Options& options) {
  const Solution<Tensor> found = solve_linear(method, apply, b, precondition, options);
  return found.x * where(found.ok, 1, NAN).astype(b.dtype());
}

Tensor implicit_solution(const VectorFunction& equation, const Tensor& start, Krylov method,
                         OnFailure on_failure,
                         tendril::detail::FunctionRef<Tensor(const Tensor& start)> solve) {
  const auto solving = [&](const VectorFunction& /*equation*/, const Tensor& first) {
    return solve(first);
  };
  if (start.size() <= kMostDense) {
    return custom_root(equation, start, solving);
  }
  return custom_root(equation, start, solving, [=](const VectorFunction& apply, const Tensor& b) {
    return solve_for_derivative(method, apply, b, {}, {.on_failure = on_failure});
  });
}

}  // namespace tendril::solve::detail
