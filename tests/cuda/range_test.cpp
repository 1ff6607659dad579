// Values at the ends of the range of a dtype, and in the tails of functions.

#include "support/catch.hpp"
#include "support/range_checks.hpp"

namespace tendril::testing {

TEST_CASE("means, variances and norms that fit neither overflow nor underflow, on the GPU") {
  check_moments_at_the_ends(cuda(0));
}

TEST_CASE("normalization takes rows of any size that the dtype holds, on the GPU") {
  check_normalization_at_the_ends(cuda(0));
}

TEST_CASE("Adam and clipping take gradients of any size that the dtype holds, on the GPU") {
  check_optimizers_at_the_ends(cuda(0));
}

TEST_CASE("slopes and curvatures keep their relative accuracy in the tails, on the GPU") {
  check_slopes_in_tails(cuda(0));
}

TEST_CASE("softmax and its derivatives keep the digits of a sure answer, on the GPU") {
  check_softmax_of_a_sure_answer(cuda(0));
}

}  // namespace tendril::testing
