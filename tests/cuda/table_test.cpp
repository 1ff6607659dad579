#include <set>

#include "gpu.hpp"
#include "support/catch.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {

TEST_CASE("the op table passes on the GPU, and only matrix factorisations fall back") {
  const metrics::CounterWatch watch;
  check_table_on(cuda());
  const std::set<std::string> left_to_lapack{
      "cholesky", "cofactor_derivative",   "cofactors", "det",   "eigh", "lu",
      "qr",       "orthogonal_complement", "slogdet",   "solve", "svd",  "solve_triangular"};
  for (const metrics::Counter& counter : watch.changed("fallback::*")) {
    INFO(counter.name);
    CHECK(left_to_lapack.contains(counter.name.substr(counter.name.rfind(':') + 1)));
  }
}

}  // namespace tendril::testing
