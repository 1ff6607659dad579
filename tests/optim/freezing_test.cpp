// Weights that are left out of training, and mistakes that would leave one out unnoticed.

#include <tuple>
#include <vector>

#include <tendril/io.hpp>
#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

struct Two {
  Param body{ones({1})};
  Param head{ones({1})};
};

struct PlainTwo {
  Tensor body = ones({1});
  Tensor head = ones({1});
};

Tensor value_of(const Param& weight) { return weight.value(); }
Tensor value_of(const Tensor& weight) { return weight; }

constexpr auto kLoss = [](const auto& model) {
  return sum(value_of(model.body) + value_of(model.head));
};

template <class Model>
Model head_gradient(const Model& model) {
  return grad(kLoss, at_path("head"))(model);
}

/// A live weight goes from 1 to 0.85 in one step, and one with a gradient of zeros to 0.95.
const optim::AdamWOptions kDecaying{.learning_rate = 0.1, .weight_decay = 0.5};

TEMPLATE_TEST_CASE("a weight stays frozen when its gradients are accumulated or clipped", "", Two,
                   PlainTwo) {
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a plain struct is updated in place.
  const auto step = [](TestType model, int way) {
    const TestType zero = tree::map(zeros_like, model);
    const TestType one = head_gradient(model);
    const std::vector<TestType> gradients{
        one, tree::map(add, zero, one), tree::map(add, one, zero),
        tree::map([](const Tensor& x) { return x / 2; },
                  tree::map(add, tree::map(add, zero, one), one)),
        optim::clip_by_value(optim::clip_by_global_norm(tree::map(add, zero, one), 9), 9)};
    optim::AdamW(model, kDecaying).update(model, gradients[static_cast<std::size_t>(way)]);
    return concat({value_of(model.body), value_of(model.head)});
  };
  const int way = GENERATE(range(0, 5));
  expect_values(step(TestType(), way), {2}, {1, 0.85});
  expect_values(jit(step)(TestType(), way), {2}, {1, 0.85});
}

TEMPLATE_TEST_CASE("the sum of a frozen gradient and a live one is live", "", Two, PlainTwo) {
  const auto step = [](TestType model) {
    const TestType total = tree::map(add, head_gradient(model), grad(kLoss)(model));
    optim::SGD(model, {.learning_rate = 0.25}).update(model, total);
    return concat({value_of(model.body), value_of(model.head)});
  };
  expect_values(step(TestType()), {2}, {0.75, 0.5});
  expect_values(jit(step)(TestType()), {2}, {0.75, 0.5});
}

TEMPLATE_TEST_CASE("a weight stays frozen when its gradient passes through transforms", "", Two,
                   PlainTwo) {
  using Model = TestType;
  const Model model;
  const auto accumulate = [](const Model& total, const Model& m) {
    return tree::map(add, total, head_gradient(m));
  };
  const auto body = [&](const Model& total, const Tensor&) {
    return std::pair(accumulate(total, model), none);
  };
  const auto scanned = [&](const Model& first) { return scan(body, first, ones({3})).first; };
  const auto each = vmap([&](const Tensor&) { return head_gradient(model); });
  const Model zero = tree::map(zeros_like, model);
  const std::vector<Model> totals{
      jit(accumulate)(zero, model), scanned(zero), jit(scanned)(zero),
      tree::map([](const Tensor& x) { return mean(x, 0); }, each(ones({3})))};
  const Model& total = totals[GENERATE(0U, 1U, 2U, 3U)];

  const optim::AdamW adam(model, kDecaying);
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a plain struct is updated in place.
  const auto update = jit([&](Model m, const Model& gradient) {
    adam.update(m, gradient);
    return concat({value_of(m.body), value_of(m.head)});
  });
  const auto step = [&](const Model& gradient) { return update(clone(model), gradient); };
  expect_values(step(total), {2}, {1, 0.85});
  expect_values(adam.skipped_steps.value(), {2}, {1, 0});
  expect_values(step(zero)[0], {}, {0.95});
}

TEMPLATE_TEST_CASE("a gradient from cond is frozen only if the branch that ran froze it", "", Two,
                   PlainTwo) {
  const auto step = jit([](const TestType& given, const Tensor& freezes) {
    TestType model = clone(given);
    const TestType gradient = cond(
        freezes, [](const TestType& m) { return head_gradient(m); },
        [](const TestType& m) { return grad(kLoss)(m); }, model);
    optim::AdamW(model, kDecaying).update(model, gradient);
    return value_of(model.body);
  });
  expect_values(step(TestType(), tensor(true)), {1}, {1});
  expect_values(step(TestType(), tensor(false)), {1}, {0.85});
}

TEST_CASE("a model that is mapped with a frozen gradient keeps its structure") {
  const Two model;
  const Two next = tree::map(subtract, model, head_gradient(model));
  CHECK(tree::equal(next, Two{.head = zeros({1})}));
  CHECK_FALSE(next.body.is_frozen());
  CHECK(tree::map(multiply, model, head_gradient(model)).body.is_frozen());
}

TEST_CASE("a weight that thaws late takes the steps of a new Adam, also after a save") {
  const Two model;
  const optim::Adam adam(model, {.learning_rate = 0.01});
  for (int step = 0; step < 50; ++step) {
    adam.update(model, head_gradient(model));
  }
  const Folder folder;
  io::save(folder / "adam.safetensors", adam);
  const optim::Adam resumed(model, {.learning_rate = 0.01});
  io::load_into(folder / "adam.safetensors", resumed);

  Tensor alone = ones({1});
  const optim::Adam fresh(alone, {.learning_rate = 0.01});
  for (const float slope : {1.F, -3.F, 0.5F}) {
    resumed.update(model, Two{.body = tensor({slope})});
    fresh.update(alone, tensor({slope}));
    expect_close(model.body.value(), alone);
  }
}

TEST_CASE("the state of Adam loads from a file that has no skipped_steps") {
  const Two model;
  const optim::Adam adam(model);
  adam.update(model, grad(kLoss)(model));
  const Folder folder;
  io::save(folder / "old.safetensors", state(adam, !at_path("skipped_steps")));
  const optim::Adam resumed(model);
  io::load_into(folder / "old.safetensors", resumed);
  CHECK(tree::equal(state(resumed), state(adam)));
}

TEST_CASE("a Param that is not floating is refused unless a filter leaves it out") {
  const Two model{.body = tensor({1})};
  check_throws<DTypeError>([&] { return grad(kLoss)(model); }, {"at body", "int32"});
  check_throws<DTypeError>([&] { return optim::SGD(model); }, {"SGD", "at body", "int32"});
  optim::SGD(model, {.learning_rate = 0.25, .filter = at_path("head")})
      .update(model, head_gradient(model));
  expect_values(model.head.value(), {1}, {0.75});
}

TEST_CASE("a path or a tag that matches nothing is refused wherever a filter is taken") {
  const Two model;
  const Filter typo = GENERATE(at_path("bdoy"), path_contains("bdoy"), with_tag("bdoy"));
  const Filter filter = GENERATE_COPY(everything || typo, of_kind<Param> && !typo);
  const auto refuses = [](const auto& action, std::string_view op) {
    check_throws<TreeError>(action, {op, "\"bdoy\"", "\"body\""});
  };
  refuses([&] { return grad(kLoss, filter)(model); }, "grad");
  refuses([&] { return optim::Adam(model, {.filter = filter}); }, "Adam");
  refuses([&] { return optim::AdamW(model, {.decay_filter = filter}); }, "AdamW");
  refuses([&] { return state(model, everything, filter); }, "state");
  refuses([&] { return split(model, filter); }, "split");
  refuses([&] { return pop(model, filter); }, "pop");
  refuses([&] { const auto guard = split_rngs(model, 2, filter); }, "split_rngs");
  refuses([&] { return vmap(kLoss, in_axes(StateAxes{{filter, 0}}))(model); }, "vmap");
  CHECK(model.body.has_value());
}

TEST_CASE("ravel leaves random keys out, and gives large integers back whole") {
  const std::tuple all(tensor({1.F, 2.F}), nn::Dropout(0.5, Rngs(0)), random::key(1 << 30),
                       tensor((1 << 24) + 1));
  const auto [flat, unravel] = ravel(all);
  CHECK(flat.size() == 3);
  CHECK(tree::equal(unravel(flat), all));
  const auto halved = unravel(flat / 2);
  expect_values(std::get<0>(halved), {2}, {0.5, 1});
  CHECK(tree::equal(std::get<1>(halved), std::get<1>(all)));
  CHECK(tree::equal(std::get<2>(halved), std::get<2>(all)));
}

}  // namespace
}  // namespace tendril::testing
