#include <set>

#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {

TEST_CASE("the op table passes on the GPU, and only the ops that the manual names fall back") {
  const metrics::CounterWatch watch;
  check_table_on(cuda());
  const std::set<std::string> left_to_lapack{"cholesky",
                                             "cofactor_derivative",
                                             "cofactors",
                                             "det",
                                             "eig",
                                             "eigh",
                                             "lu",
                                             "qr",
                                             "orthogonal_complement",
                                             "slogdet",
                                             "solve",
                                             "svd",
                                             "solve_triangular"};
  const std::set<std::string> without_kernel{
      "complex_function",    "draw_count",     "draw_log_gamma",   "fft",
      "incomplete_fraction", "running_argmax", "tridiagonal_solve"};
  for (const metrics::Counter& counter : watch.changed("fallback::*")) {
    INFO(counter.name);
    const std::string op = counter.name.substr(counter.name.rfind(':') + 1);
    CHECK((left_to_lapack.contains(op) || without_kernel.contains(op)));
  }
}

}  // namespace tendril::testing
