// Values at the ends of the range of a dtype, and in the tails of functions.

#include "support/catch.hpp"
#include "support/instruction_sets.hpp"
#include "support/range_checks.hpp"

namespace tendril::testing {

TEST_CASE("means, variances and norms that fit neither overflow nor underflow") {
  for_each_instruction_set([] { check_moments_at_the_ends(cpu); });
}

TEST_CASE("normalization takes rows of any size that the dtype holds") {
  for_each_instruction_set([] { check_normalization_at_the_ends(cpu); });
}

TEST_CASE("Adam and clipping take gradients of any size that the dtype holds") {
  for_each_instruction_set([] { check_optimizers_at_the_ends(cpu); });
}

TEST_CASE("slopes and curvatures keep their relative accuracy in the tails") {
  for_each_instruction_set([] { check_slopes_in_tails(cpu); });
}

TEST_CASE("softmax and its derivatives keep the digits of a sure answer") {
  for_each_instruction_set([] { check_softmax_of_a_sure_answer(cpu); });
}

}  // namespace tendril::testing
