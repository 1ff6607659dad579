// Labels, ids and masks with values that would silently mean something else.

#include <cmath>
#include <functional>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

/// Eagerly and under transforms, `f` takes `good` and refuses `bad`.
void check_refuses(const Function& f, const Tensor& good, const Tensor& bad, const char* name) {
  const auto jitted = jit(f);
  expect_close(jitted(good), f(good));
  expect_close(vmap(f)(stack({good, good}))[1], f(good), 1e-5);
  check_throws<Error>([&] { return f(bad); }, {name});
  check_throws<Error>([&] { return jitted(bad); }, {name});
  check_throws<Error>([&] { return vmap(f)(stack({good, bad})); }, {name});
  check_throws<Error>([&] { return jit(vmap(f))(stack({good, bad})); }, {name});
}

TEST_CASE("a negative label or id does not count from the end") {
  const DType dtype = GENERATE(int8, int32, int64);
  const Tensor good = tensor({0, 3}, dtype);
  const Tensor bad = tensor({0, -1}, dtype);
  const nn::Embedding table(4, 2, Rngs(0));
  check_refuses([&](const Tensor& ids) { return table(ids); }, good, bad, "an id is negative");
  check_refuses([](const Tensor& x) { return onehot_like(zeros({2, 4}), x); }, good, bad,
                "onehot_like: an index");
  check_throws<IndexError>(
      [&] { return to(table, deferred_device())(bad.to(deferred_device())).to(cpu); },
      {"negative"});
}

TEST_CASE("an additive mask is not taken for one of 0 and 1") {
  const Tensor good = tensor({{1.F, 0.F}});
  const Tensor bad = tensor({{0.F, GENERATE(-1e9F, -INFINITY, NAN)}});
  const Tensor q = ones({1, 2, 1, 1});
  const Tensor v = reshape(tensor({1.F, 5.F}), {1, 2, 1, 1});
  const auto attend = [&](const Tensor& mask) {
    return nn::evoformer_attention(q, q, v, mask, zeros({1, 2, 2}));
  };
  expect_values(attend(good), {1, 2, 1, 1}, {1, 1});
  check_refuses(attend, good, bad, "mask == 0");
  check_refuses(attend, good, good / 2, "0 and 1");

  const nn::EvoformerOptions small{.msa_features = 2, .pair_features = 2, .zero_init = false};
  const Tensor msa = reshape(tensor({1.F, 2.F, 5.F, 3.F}), {1, 2, 2});
  const nn::MsaColumnAttention columns(Rngs(0), small);
  const nn::OuterProductMean outer(Rngs(0), small);
  check_refuses([&](const Tensor& mask) { return columns(msa, mask); }, good, bad, "mask == 0");
  check_refuses([&](const Tensor& mask) { return outer(msa, mask); }, good, bad, "mask == 0");
}

}  // namespace
}  // namespace tendril::testing
