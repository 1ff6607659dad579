#pragma once

#include <tendril/solve/linear.hpp>

namespace tendril::solve::detail {

/// `solve(start)`, with the derivative that follows from `equation(x) = 0`. That takes a dense
/// solve, or `method` if there are many unknowns.
Tensor implicit_solution(const VectorFunction& equation, const Tensor& start, Krylov method,
                         OnFailure on_failure,
                         tendril::detail::FunctionRef<Tensor(const Tensor& start)> solve);

/// The solution of a linear system that a derivative needs. It is NaN after a failure that is only
/// reported, since nothing else could say so.
Tensor solve_for_derivative(Krylov method, const VectorFunction& apply, const Tensor& b,
                            const VectorFunction& precondition, const Options& options);

}  // namespace tendril::solve::detail
