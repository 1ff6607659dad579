// The kernels of max pooling and batch norm at sizes that take several vectors, blocks and threads.

#include <cmath>

#include <tendril/core.hpp>
#include <tendril/ops/batch_norm.hpp>
#include <tendril/transforms/vjp.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/instruction_sets.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {

TEST_CASE("the pooling kernels agree with reductions over windows, in ties and NaNs too") {
  const ThreadCount threads(3);
  const MaxPoolOptions options =
      GENERATE(MaxPoolOptions{}, MaxPoolOptions{.stride = 1, .padding = 2, .dilation = {2, 3}});
  // float16 has no kernel, and holds these small whole numbers and their sums exactly.
  const Tensor whole = round(2 * random::normal(random::key(0), {9, 17, 20, 37}));
  const Tensor x = where(whole == 5, NAN, whole);
  const auto pool = [&](const Tensor& images) { return max_pool2d(images, {3, 2}, options); };
  const auto [expected, pull_expected] = vjp(pool, x.astype(float16));
  const Tensor d = round(random::normal(random::key(1), expected.shape()));
  const Tensor expected_d_x = pull_expected(d.astype(float16));
  for_each_instruction_set([&, &expected = expected] {
    for (const DType dtype : {float32, float64}) {
      const auto [y, pullback] = vjp(pool, x.astype(dtype));
      CHECK(all((y == expected) | (isnan(y) & isnan(expected))));
      CHECK(all(pullback(d.astype(dtype)) == expected_d_x));
    }
  });
}

TEST_CASE("batch norm in float32 follows its formula in float64, beside a large mean too") {
  const ThreadCount threads(3);
  const auto [k1, k2, k3] = random::split<3>(random::key(0));
  using Tensors = std::vector<Tensor>;
  const Tensors x{random::normal(k1, {3001, 37}) + 1000, random::normal(k2, {37}), ones({37})};
  const Tensor d = random::normal(k3, {3001, 37});
  const auto formula = [](const Tensors& at) {
    return (at[0] - mean(at[0], 0)) / sqrt(var(at[0], 0) + 1e-5) * at[1] + at[2];
  };
  const auto fused = [](const Tensors& at) {
    return detail::batch_norm(at[0], at[1], at[2], 1e-5).result;
  };
  const auto expected =
      vjp(formula, tree::map([](const Tensor& t) { return t.astype(float64); }, x));
  const Tensors expected_cotangents = expected.second(d.astype(float64));
  for_each_instruction_set([&] {
    const auto [y, pullback] = vjp(fused, x);
    expect_close(y, expected.first.astype(float32), 2e-6);
    const Tensors cotangents = pullback(d);
    for (std::size_t i = 0; i < x.size(); ++i) {
      expect_close(cotangents[i], expected_cotangents[i].astype(float32), 2e-5);
    }
  });
}

}  // namespace tendril::testing
