// What an optimizer does with each kind of leaf and tree, and with calls that are wrong.

#include <cmath>
#include <limits>
#include <memory>
#include <thread>

#include <tendril/backend/layout.hpp>
#include <tendril/core.hpp>
#include <tendril/optim/clipping.hpp>
#include <tendril/optim/optimizers.hpp>
#include <tendril/transforms/grad.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using Tensors = std::vector<Tensor>;
using Params = std::vector<Param>;

struct Mixed {
  Param w{tensor({1.f, 2.f})};
  Param v{tensor({4.f})};
  BatchStat mean{tensor({5.f})};
  Tensor plain = tensor({8.f});
  Tensor indices = tensor({1, 2});
};

Tensor mixed_loss(const Mixed& m) {
  return sum(m.w.value()) + sum(m.v.value() + m.mean.value() + m.plain);
}

/// Keeps twice its weight beside it, so it must be rebuilt when that changes.
class Doubled {
 public:
  explicit Doubled(const Tensor& weight) : twice_(2 * weight) {}
  Tensor weight() const { return twice_ / 2; }

 private:
  Tensor twice_;
};

}  // namespace
}  // namespace tendril::testing

template <>
struct tendril::tree::Node<tendril::testing::Doubled> {
  static auto children(const testing::Doubled& node) { return std::tuple(node.weight()); }
  static testing::Doubled rebuild(const Tensor& weight) { return testing::Doubled(weight); }
};

namespace tendril::testing {

TEST_CASE("Params and plain tensors are updated, and integers and other Variables are not") {
  Mixed model;
  const optim::SGD sgd(model, {.learning_rate = 0.5, .weight_decay = 0.25});
  sgd.update(model, grad(mixed_loss)(model));
  expect_values(model.w.value(), {2}, {0.375, 1.25});
  expect_values(model.plain, {1}, {6.5});
  expect_values(model.mean.value(), {1}, {5});
  CHECK(tree::equal(model.indices, tensor({1, 2})));
}

TEST_CASE("a frozen cell is neither decayed nor has its moments changed") {
  Mixed model;
  const optim::AdamW adam(model, {.learning_rate = 0.5, .weight_decay = 0.5});
  adam.update(model, grad(mixed_loss)(model));
  const Tensors before{model.v.value(), adam.first_moment.at("v").value(),
                       adam.second_moment.at("v").value()};
  adam.update(model, optim::clip_by_value(grad(mixed_loss, !at_path("v"))(model), 2));
  CHECK(tree::equal(before, Tensors{model.v.value(), adam.first_moment.at("v").value(),
                                    adam.second_moment.at("v").value()}));
  expect_values(adam.first_moment.at("w").value(), {2}, {0.19, 0.19});
}

TEST_CASE("the filter decides what has state and what is updated") {
  const Mixed model;
  const optim::SGD sgd(model, {.learning_rate = 1,
                               .momentum = 0.5,
                               .clip_norm = 1,
                               .filter = at_path("v") || of_kind<BatchStat>});
  CHECK(tree::paths(sgd) ==
        std::vector<std::string>{"step", "learning_rate", "velocity.mean", "velocity.v"});
  sgd.update(model, grad(mixed_loss, everything)(model));
  expect_values(model.mean.value(), {1}, {5 - std::sqrt(0.5)});
  expect_values(model.v.value(), {1}, {4 - std::sqrt(0.5)});
  expect_values(model.w.value(), {2}, {1, 2});
}

TEST_CASE("a tied weight gets one update, with the summed gradient") {
  const Param w{tensor(1.f)};
  const Params model{w, tied(w)};
  const optim::SGD sgd(model, {.learning_rate = 0.125, .momentum = 0.5});
  const Params gradient =
      grad([](const Params& p) { return p[0].value() + 2 * p[1].value(); })(model);
  CHECK(optim::global_norm(gradient).item<double>() == 3);
  sgd.update(model, gradient);
  CHECK(w.value().item<double>() == 0.625);
  CHECK(sgd.velocity.size() == 1);

  const Params apart{Param(tensor(1.f)), Param(tensor(2.f))};
  check_throws<TreeError>([&] { sgd.update(model, apart); }, {"0 and 1", "two in the gradient"});
  check_throws<TreeError>([&] { sgd.update(apart, apart); }, {"1 and 0", "two cells"});
  check_throws<TreeError>([&] { return optim::Adam(Params(2, apart[0])); }, {"Adam", "tied"});
}

TEST_CASE("plain tensors are replaced where they are") {
  const auto shared = std::make_shared<Tensor>(tensor(1.f));
  std::vector<std::shared_ptr<Tensor>> pointers{shared, shared};
  Tensor bare = tensor(3.f);
  const Tensor copy = bare;
  const optim::SGD sgd(std::tie(pointers, bare), {.learning_rate = 0.5});
  sgd.update(std::tie(pointers, bare), tree::map(ones_like, std::tie(pointers, bare)));
  CHECK(pointers[1] == shared);
  CHECK(shared->item<double>() == 0.5);
  CHECK(bare.item<double>() == 2.5);
  CHECK(copy.item<double>() == 3);

  optim::SGD(bare, {.learning_rate = 0.5}).update(bare, bare);
  CHECK(bare.item<double>() == 1.25);
}

TEST_CASE("a type with a Node of its own is rebuilt around the same cells") {
  const Param w{tensor(1.f)};
  std::pair model(Doubled(tensor(3.f)), w);
  optim::SGD(model, {.learning_rate = 0.5}).update(model, tree::map(ones_like, model));
  CHECK(model.first.weight().item<double>() == 2.5);
  CHECK(model.second.is_same(w));
  CHECK(w.value().item<double>() == 0.5);
}

TEST_CASE("a plain tensor that cannot be replaced is an error, not a lost update") {
  struct Fixed {
    const Tensor w;
  };
  const Mixed model;
  const optim::SGD sgd(model);
  const Mixed gradient = grad(mixed_loss)(model);
  check_throws<ValueError>([&] { sgd.update(model, gradient); }, {"at plain", "const"});
  check_throws<ValueError>([&] { sgd.update(Mixed(), gradient); }, {"at plain", "temporary"});
  expect_values(model.w.value(), {2}, {1, 2});
  Fixed fixed{ones({2})};
  check_throws<ValueError>([&] { optim::SGD(fixed).update(fixed, fixed); }, {"at w", "const"});
}

TEST_CASE("a gradient that does not fit is an error that names the path and changes nothing") {
  using Named = std::map<std::string, Tensor>;
  Named model{{"a", ones({2})}, {"z", ones({3})}};
  const optim::Adam adam(model);
  const auto with = [&](const std::string& key, const Tensor& last) {
    return [=, &model, &adam] { adam.update(model, Named{{"a", ones({2})}, {key, last}}); };
  };
  check_throws<ShapeError>(with("z", ones({4})), {"Adam", "at z", "[4]", "[3]"});
  check_throws<DTypeError>(with("z", ones({3}, float64)), {"at z", "float64", "float32"});
  check_throws<DeviceError>(with("z", ones({3}).to(deferred_device())), {"at z", "cpu"});
  check_throws<ValueError>(with("z", Tensor()), {"the gradient at z"});
  check_throws<TreeError>(with("y", ones({3})), {"the gradient", "y"});
  CHECK(tree::equal(model, Named{{"a", ones({2})}, {"z", ones({3})}}));
  CHECK(tree::equal(adam.first_moment.at("a").value(), zeros({2})));
  CHECK(adam.step.value().item<int>() == 0);

  model["z"] = ones({5});
  check_throws<ShapeError>(with("z", ones({5})), {"state at z", "new optimizer"});
  model["b"] = ones({1});
  check_throws<TreeError>([&] { adam.update(model, model); }, {"a leaf at b", "new optimizer"});
  model = {{"a", ones({2})}};
  check_throws<TreeError>([&] { adam.update(model, model); }, {"no leaf at z"});
}

TEST_CASE("static data may change between steps") {
  std::pair model(tensor(1.f), std::string("train"));
  const optim::SGD sgd(model, {.learning_rate = 0.5});
  model.second = "eval";
  sgd.update(model, std::pair(tensor(1.f), std::string()));
  CHECK(model.first.item<double>() == 0.5);
}

TEST_CASE("options out of range are refused") {
  const Tensor w = ones({2});
  check_throws<ValueError>([&] { return optim::Adam(w, {.learning_rate = NAN}); }, {"rate", "nan"});
  check_throws<ValueError>([&] { return optim::Adam(w, {.beta2 = 1}); }, {"Adam", "beta2"});
  check_throws<ValueError>([&] { return optim::AdamW(w, {.weight_decay = -1}); }, {"decay", "-1"});
  check_throws<ValueError>([&] { return optim::SGD(w, {.nesterov = true}); }, {"momentum"});
  check_throws<ValueError>([&] { return optim::SGD(w, {.clip_norm = 0}); }, {"clip_norm"});
  check_throws<ValueError>([&] { return optim::SGD(arange(3)); }, {"nothing to update"});
  check_throws<ValueError>([&] { return optim::clip_by_global_norm(w, -1); }, {"above 0"});
  check_throws<ShapeError>([&] { optim::SGD(w).set_learning_rate(w); }, {"learning rate", "[2]"});
}

TEST_CASE("steps too small for a half-precision weight still add up") {
  const DType dtype = GENERATE(float16, bfloat16);
  Tensor narrow = ones({3}, dtype);
  Tensor wide = ones({3});
  const optim::Adam for_narrow(narrow, {.learning_rate = 1e-4});
  const optim::Adam for_wide(wide, {.learning_rate = 1e-4});
  // Its square is 0 in float16.
  const Tensor gradient = full({3}, 0x1p-14, dtype);
  for (int step = 0; step < 200; ++step) {
    for_narrow.update(narrow, step % 2 == 0 ? gradient : gradient.astype(float32));
    for_wide.update(wide, gradient.astype(float32));
  }
  expect_values(wide, {3}, {0.98, 0.98, 0.98}, 1e-4);
  CHECK(tree::equal(narrow, wide.astype(dtype)));
  CHECK(tree::equal(narrow + for_narrow.remainder.at("").value(), wide));
}

TEST_CASE("an infinite weight stays so, and a NaN gradient survives clipping") {
  const DType dtype = GENERATE(float32, bfloat16);
  Tensor w = tensor({-INFINITY, 1.f}, dtype);
  const optim::Adam adam(w, {.clip_value = 1});
  for (int step = 0; step < 2; ++step) {
    adam.update(w, tensor({0.f, NAN}, dtype));
  }
  CHECK(w[0].item<double>() == -std::numeric_limits<double>::infinity());
  CHECK(std::isnan(w[1].item<double>()));
}

TEST_CASE("a moment without gradients reaches zero rather than a subnormal number") {
  Tensor w = ones({1});
  const optim::Adam adam(w);
  adam.update(w, ones({1}));
  for (int step = 0; step < 1000; ++step) {
    adam.update(w, zeros({1}));
  }
  CHECK(adam.first_moment.at("").value().item<double>() == 0);
}

TEST_CASE("a step works in place, unless something else refers to the memory") {
  const Param w{ones({100})};
  const optim::Adam adam(w);
  const Param gradient{ones({100})};
  const auto addresses = [&] {
    return std::array{backend::data(w.value()), backend::data(adam.first_moment.at("").value()),
                      backend::data(adam.second_moment.at("").value())};
  };
  adam.update(w, gradient);
  const auto before = addresses();
  adam.update(w, gradient);
  CHECK(addresses() == before);

  const Tensor view = w.value()[slice(0, 2)];
  const Tensor moment = adam.first_moment.at("").value();
  adam.update(w, gradient);
  expect_values(view, {2}, {0.998, 0.998});
  expect_values(moment[0], {}, {0.19});
  expect_values(w.value()[0], {}, {0.997});
}

TEST_CASE("a large update is the same on any number of threads") {
  const Tensor gradient = random::normal(random::key(0), {100003});
  const auto run = [&](int threads) {
    const ThreadCount count(threads);
    Tensor w = ones_like(gradient);
    optim::SGD(w, {.learning_rate = 100, .momentum = 0.5, .clip_norm = 1}).update(w, gradient);
    return w;
  };
  const Tensor wide = gradient.astype(float64);
  expect_close(run(1), (1 - 100 * wide / sqrt(sum(wide * wide))).astype(float32));
  CHECK(tree::equal(run(3), run(1)));
}

TEST_CASE("another thread never sees half of a parameter's step") {
  const Param w{zeros({5000})};
  const optim::SGD sgd(w, {.learning_rate = 1});
  std::thread trainer([&] {
    for (int step = 0; step < 2000; ++step) {
      sgd.update(w, Param(ones({5000})));
    }
  });
  int torn = 0;
  for (int look = 0; look < 2000; ++look) {
    const Tensor seen = w.value();
    torn += (max(seen) != min(seen)).item<int>();
  }
  trainer.join();
  CHECK(torn == 0);
  CHECK(w.value()[0].item<int>() == -2000);
}

TEST_CASE("the state follows each parameter to its device") {
  Tensors model{ones({2}).to(deferred_device()), ones({2})};
  const optim::SGD sgd(model, {.learning_rate = 1, .momentum = 0.5, .clip_norm = 1});
  sgd.update(model, Tensors(model));
  CHECK(sgd.velocity.at("0").value().device() == deferred_device());
  expect_values(model[0].to(cpu), {2}, {0.5, 0.5});
  expect_values(model[1], {2}, {0.5, 0.5});
}

TEST_CASE("a half-precision weight that was set from outside forgets its remainder") {
  Tensor w = full({1}, 1024, bfloat16);
  const optim::SGD sgd(w, {.learning_rate = 1});
  sgd.update(w, ones({1}));
  expect_values(sgd.remainder.at("").value(), {1}, {-1});
  w = full({1}, 0.25, bfloat16);
  sgd.update(w, zeros({1}));
  expect_values(w, {1}, {0.25});
}

}  // namespace tendril::testing
