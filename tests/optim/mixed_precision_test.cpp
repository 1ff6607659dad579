#include <cmath>
#include <functional>
#include <tuple>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

struct Scaler {
  Param w{ones({2})};
  Param frozen{ones({2})};
};

/// In float16. Its gradient is `x * factor`.
Tensor half_loss(const Scaler& model, const Tensor& x, const Tensor& factor) {
  const Tensor y = nn::cast(model, float16).w.value() * x.astype(float16);
  return sum(y.astype(float32)) * factor;
}

}  // namespace

TEST_CASE("a cast model computes in half precision, and shares all state but its weights") {
  struct Net {
    nn::Linear first;
    nn::BatchNorm norm;
    nn::Dropout dropout;
    nn::Linear second;
  };
  const Rngs rngs(0);
  Net net{{2, 2, rngs}, nn::BatchNorm(2, {.momentum = 0}), {0.5, rngs}, {2, 2, rngs}};
  net.second.weight = tied(net.first.weight);
  net.first.weight.set(eye(2));
  const auto loss = [](const Net& master, const Tensor& x) {
    const Net half = nn::cast(master, bfloat16);
    const Tensor y = half.second(half.dropout(half.norm(half.first(x))));
    CHECK((y.dtype() == bfloat16 && half.first.weight.is_same(half.second.weight)));
    return sum(y.astype(float32));
  };
  const auto slopes = jit([&](const Tensor& x) { return grad(loss)(net, x); });
  const Tensor x = tensor({{1, 2}, {3, 6}}, bfloat16);
  expect_close(slopes(x).second.bias.value(), tensor({2.F, 2.F}));
  expect_close(net.norm.mean.value(), tensor({2.F, 4.F}));
  expect_close(net.first.weight.value(), eye(2));
  nn::eval(net);
  static_cast<void>(slopes(x));
  CHECK(net.dropout.stream.count().item<int>() == 1);
  CHECK(nn::cast(net, float16, of_kind<Param> && !at_path("norm"))
            .norm.scale.is_same(net.norm.scale));
}

TEST_CASE("a loss scale saves a gradient that float16 would round to 0") {
  const Scaler model;
  const Tensor x = tensor({1.F, 2.F});
  const Tensor tiny = tensor(0x1p-30F);
  CHECK_FALSE(any(grad(half_loss)(model, x, tiny).w.value() != 0));
  const optim::LossScale scale;
  const auto [loss, gradient] = scale.value_and_grad(half_loss, at_path("w"))(model, x, tiny);
  CHECK(loss.item<double>() == 3 * 0x1p-30);
  CHECK(tree::equal(gradient.w.value(), x * tiny));
  CHECK(gradient.frozen.is_frozen());

  const auto with_aux = [](int label, const Tensor& w) {
    return std::pair(sum(w * 0x1p-30), label * w);
  };
  const auto [value, aux, slope] = scale.value_aux_and_grad<1>(with_aux)(3, ones({1}, float16));
  CHECK((aux.item<int>() == 3 && slope.dtype() == float32));
}

TEST_CASE("a step whose gradient overflows changes nothing but the scale") {
  const Scaler model;
  const optim::AdamW adam(model, {.learning_rate = 0.1, .clip_norm = 1});
  const optim::LossScale scale({.initial = 1024, .growth_interval = 2});
  int calls = 0;
  std::function<Tensor(const Tensor&)> step = [&](const Tensor& x) {
    ++calls;
    const Scaler gradient =
        scale.value_and_grad(half_loss, at_path("w"))(model, x, tensor(1.F)).second;
    scale.update(adam, model, gradient);
    return optim::all_finite(gradient);
  };
  const bool is_jitted = GENERATE(false, true);
  step = is_jitted ? jit(step) : step;

  // The same steps in float32, without those that are skipped.
  const Scaler plain;
  const optim::AdamW plain_adam(plain, {.learning_rate = 0.1, .clip_norm = 1});
  for (const auto& [input, is_taken, next_scale] :
       {std::tuple(1.F, true, 1024), std::tuple(100.F, false, 512), std::tuple(100.F, true, 512),
        std::tuple(-2.F, true, 1024), std::tuple(NAN, false, 512)}) {
    const Tensor x = tensor({input, 0.5F});
    CHECK(step(x).item<bool>() == is_taken);
    CHECK(scale.scale.value().item<int>() == next_scale);
    if (is_taken) {
      const auto loss = [&](const Scaler& own) { return sum(own.w.value() * x); };
      plain_adam.update(plain, grad(loss, at_path("w"))(plain));
    }
    tree::for_each([](const Tensor& a, const Tensor& b) { expect_close(a, b); },
                   state(std::tie(model, adam)), state(std::tie(plain, plain_adam)));
  }
  CHECK(calls == (is_jitted ? 1 : 5));

  const Folder folder;
  io::save(folder / "scale.npz", scale);
  optim::LossScale resumed({.growth_interval = 2});
  io::load_into(folder / "scale.npz", resumed);
  CHECK(resumed.scale.value().item<int>() == 512);
  CHECK(resumed.skipped_steps.value().item<int>() == 2);
}

TEST_CASE("each member of an ensemble skips its own steps, with plain half-precision weights too") {
  const auto train = [](const Tensor& gradient) {
    Tensor w = ones({}, float16);
    const optim::SGD sgd(w, {.learning_rate = 0.5, .momentum = 0.5});
    const optim::LossScale scale({.initial = 8});
    scale.update(sgd, w, gradient);
    return stack({w, sgd.step.value(), scale.scale.value()});
  };
  expect_values(vmap(train)(tensor({1.F, INFINITY})), {2, 3}, {0.5, 1, 8, 1, 0, 4});
}

TEST_CASE("a loss scale stays within its bounds, and refuses bad options and conditions") {
  const optim::LossScale high({.initial = 0x1p32, .growth_interval = 1});
  high.adjust(tensor(true));
  CHECK(high.scale.value().item<double>() == 0x1p32);
  const optim::LossScale low({.initial = 0x1p-32});
  low.adjust(tensor(false));
  CHECK(low.scale.value().item<double>() == 0x1p-32);

  check_throws<ValueError>([] { return optim::LossScale({.initial = 0}); }, {"initial"});
  check_throws<ValueError>([] { return optim::LossScale({.backoff_factor = 2}); }, {"backoff"});
  const Scaler model;
  const optim::SGD sgd(model);
  check_throws<DTypeError>([&] { sgd.update_if(tensor(1.F), model, model); }, {"SGD", "bool"});
  check_throws<ShapeError>([&] { sgd.update_if(ones({2}, bool_), model, model); }, {"0-d"});
}

}  // namespace tendril::testing
