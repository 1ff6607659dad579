// What the emulation is too slow for. emulation/indexer_test.cpp checks the arithmetic.

#include "cuda/gpu.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

TEST_CASE("offsets beyond 32 bits reach the right elements") {
  constexpr std::int64_t kCount = (std::int64_t{1} << 32) + 48;
  const DefaultDevice scope(cuda());
  const Tensor x = zeros({kCount}, uint8).at(kCount - 2).set(5) + 1;
  CHECK(argmax(x).item<std::int64_t>() == kCount - 2);
  CHECK(x[tensor({kCount - 2, kCount - 1})].to_vector<int>() == std::vector{6, 1});
}

TEST_CASE("arrays that fill the GPU many times over match the CPU") {
  const Tensor x = varied({4099, 4100}, int32).astype(float32);
  expect_as_on_cpu([](const Tensors& at) { return at[0] * at[0][0] + 1; }, {x});
  expect_as_on_cpu([](const Tensors& at) { return contiguous(transpose(at[0])); }, {x});
  expect_as_on_cpu([](const Tensors& at) { return sum(at[0]); }, {x});
  expect_as_on_cpu([](const Tensors& at) { return cumsum(at[0]); }, {x});
  expect_as_on_cpu([](const Tensors& at) { return softmax(at[0]); }, {x}, 1e-6);
  for (const int axis : {0, 1}) {
    expect_as_on_cpu([=](const Tensors& at) { return sum(at[0], axis); }, {x});
    expect_as_on_cpu([=](const Tensors& at) { return argsort(at[0], axis); }, {x});
  }
}

}  // namespace tendril::testing
