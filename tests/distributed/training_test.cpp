#include <cstdint>
#include <utility>

#include <tendril/nn.hpp>

#include "distributed/ranks.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/same_bits.hpp"

using namespace td::testing;

namespace {

constexpr std::int64_t kBatchSize = 12;
constexpr int kSteps = 20;

/// Standardises its hidden layer over the batch, which `average` may extend to the other ranks'.
struct Net {
  td::nn::Linear hidden;
  td::nn::Linear output;

  td::Tensor operator()(const td::Tensor& x, td::Tensor (*average)(const td::Tensor&)) const {
    td::Tensor h = td::tanh(hidden(x));
    if (average != nullptr) {
      h -= average(h);
      h /= td::sqrt(average(h * h) + 1e-3);
    }
    return output(h);
  }
};

Net make_net(int seed) {
  const td::Rngs rngs(seed);
  return {{4, 8, rngs}, {8, 1, rngs}};
}

td::Tensor over_own_batch(const td::Tensor& h) { return td::mean(h, 0); }

td::Tensor over_all_ranks(const td::Tensor& h) {
  return td::dist::World().all_mean(td::mean(h, 0));
}

td::Tensor batch(int step) {
  return td::random::normal(td::random::key(100 + step), {kBatchSize, 4});
}

td::Tensor loss(const Net& net, const td::Tensor& x, td::Tensor (*average)(const td::Tensor&)) {
  return td::nn::mse_loss(net(x, average), td::sin(td::sum(x, 1, td::keepdims)));
}

}  // namespace

TEST_CASE("data-parallel training matches one process on the whole batch") {
  const bool standardises = GENERATE(false, true);
  const bool records = GENERATE(false, true);
  CAPTURE(standardises, records);
  const td::DefaultDtype precise(td::float64);
  const td::dist::World world;
  // SGD, since Adam would hide a gradient that is wrong by a factor.
  const td::optim::SGDOptions options{.learning_rate = 0.05, .momentum = 0.5};

  const Net whole = make_net(0);
  const td::optim::SGD whole_sgd(whole, options);

  const Net replica = world.broadcast(make_net(world.rank()), 0);
  const td::optim::SGD sgd(replica, options);
  const auto step = [&](const td::Tensor& x) {
    const auto [value, grads] = world.all_mean(
        td::value_and_grad(loss)(replica, x, standardises ? over_all_ranks : nullptr));
    sgd.update(replica, grads);
    return value;
  };
  const auto recorded_step = td::jit(step);

  const std::int64_t share = kBatchSize / world.size();
  const td::Slice own = td::slice(world.rank() * share, (world.rank() + 1) * share);
  for (int i = 0; i < kSteps; ++i) {
    const auto [expected, grads] =
        td::value_and_grad(loss)(whole, batch(i), standardises ? over_own_batch : nullptr);
    whole_sgd.update(whole, grads);
    expect_close(records ? recorded_step(batch(i)[own]) : step(batch(i)[own]), expected, 1e-12);
  }

  td::tree::for_each([](const td::Tensor& a, const td::Tensor& b) { expect_close(a, b, 1e-12); },
                     replica, whole);
  td::tree::for_each(expect_same_bits, replica, world.broadcast(replica, 0));
  CHECK_FALSE(td::allclose(replica.hidden.weight.value(), make_net(0).hidden.weight.value()));
}
