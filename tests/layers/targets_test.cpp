// Targets and batches that a loss or a layer is not defined for.

#include <functional>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using X = const Tensor&;

void check_refuses_targets(const std::function<Tensor(X, X)>& loss, const Tensor& scores,
                           const Tensor& good, const Tensor& bad, std::string_view name) {
  const auto total = [&](X x, X targets) { return sum(loss(x, targets)); };
  const auto gradient = jit(grad(total));
  const auto each = vmap(total, in_axes(none, 0));
  expect_close(gradient(scores, good), grad(total)(scores, good));
  expect_close(each(scores, stack({good, good}))[1], total(scores, good));
  check_throws<Error>([&] { return loss(scores, bad); }, {name});
  check_throws<Error>([&] { return gradient(scores, bad); }, {name});
  check_throws<Error>([&] { return each(scores, stack({good, bad})); }, {name});
}

TEST_CASE("a loss refuses targets outside its domain, also under transforms") {
  const Tensor logits = tensor({{1.F, 2.F}, {0.5F, -1.F}});
  const Tensor bits = tensor({0, 1});
  const Tensor signs = tensor({-1, 1});
  check_refuses_targets([](X x, X y) { return crossentropy(x, y); }, logits, bits, signs,
                        "crossentropy");
  check_refuses_targets([](X x, X y) { return nn::crossentropy_loss(x, y); }, logits, bits, signs,
                        "crossentropy");
  check_refuses_targets([](X x, X y) { return nn::crossentropy_loss(x, y); }, logits,
                        softmax(logits), log_softmax(logits), "crossentropy_loss");
  check_refuses_targets([](X x, X y) { return x * one_hot(y, 2); }, logits, bits, signs, "one_hot");
  check_refuses_targets([](X x, X y) { return nn::hinge_loss(x, y); }, logits[0], signs, bits,
                        "hinge_loss");
  check_refuses_targets([](X x, X y) { return nn::binary_crossentropy_loss(x, y); }, logits[0],
                        bits, signs, "binary_crossentropy_loss");
}

TEST_CASE("BatchNorm trains only on two or more values of each feature") {
  nn::BatchNorm norm(3);
  check_throws<ShapeError>([&] { return norm(ones({1, 3})); }, {"[1, 3]", "nn::eval"});
  check_throws<ShapeError>([&] { return norm(ones({1, 1, 1, 3})); }, {"[1, 1, 1, 3]"});
  expect_values(norm.variance.value(), {3}, {1, 1, 1});
  expect_values(norm(ones({1, 2, 3})), {1, 2, 3}, {0, 0, 0, 0, 0, 0});
  nn::eval(norm);
  CHECK(norm(ones({1, 3})).shape() == Shape{1, 3});
}

}  // namespace
}  // namespace tendril::testing
