#include <tendril/transforms.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

Counting make_member(const Tensor& seed) { return {.w = Param{seed * tensor({1.f, 2.f})}}; }

Tensor call(const Counting& model, const Tensor& x) { return model(x); }

}  // namespace

TEST_CASE("an ensemble is created and run under vmap") {
  const StateAxes axes{{at_path("calls"), none}, {everything, 0}};
  const Counting ensemble = vmap(make_member, out_axes(axes))(tensor({1.f, 2.f, 3.f}));
  expect_values(ensemble.w.value(), {3, 2}, {1, 2, 2, 4, 3, 6});
  CHECK(ensemble.calls.value().ndim() == 0);

  const Tensor y = vmap(call, in_axes(axes, none))(ensemble, tensor({1.f, 10.f}));
  expect_values(y, {3, 2}, {1, 20, 2, 40, 3, 60});
  expect_values(ensemble.total.value(), {3, 2}, {1, 10, 1, 10, 1, 10});
  CHECK(ensemble.count() == 1);
}

TEST_CASE("a write under vmap goes back along the axis that the Variable came with") {
  const Cache cache{tensor({{1, 2, 3}, {4, 5, 6}})};
  const Intermediate seen;
  vmap(
      [](const Cache& c, const Intermediate& s) {
        c.set(c.value() * c.value()[0]);
        s.set(c.value()[0]);
      },
      in_axes(1, 0))(cache, seen);
  expect_values(cache.value(), {2, 3}, {1, 4, 9, 4, 10, 18});
  expect_values(seen.value(), {3}, {1, 4, 9});
}

TEST_CASE("vmap returns a cell from outside as itself") {
  const Cache cache{tensor({1, 2})};
  CHECK(vmap([](const Cache& c) { return c; })(cache).is_same(cache));
}

TEST_CASE("a batched write to shared state is an error, and nothing is written") {
  const Counting model;
  const Tensor xs = ones({3, 2});
  check_throws<TransformError>([&] { return vmap(call, in_axes(none, 0))(model, xs); },
                               {"vmap", "argument 0 at total", "share"});
  check_throws<TransformError>([&] { return vmap([&](const Tensor& x) { return model(x); })(xs); },
                               {"a captured BatchStat of shape"});
  CHECK(model.count() == 0);
}

TEST_CASE("axes that conflict, match nothing or carry are errors naming the paths") {
  const Cache cache{ones({2, 2})};
  const auto f = [](const Cache& a, const std::vector<Cache>& b) {
    return a.value() + b[0].value();
  };
  const std::vector list{cache};
  check_throws<TransformError>([&] { return vmap(f, in_axes(0, 1))(cache, list); },
                               {"axis 0 as argument 0", "axis 1 as argument 1 at 0"});
  check_throws<TransformError>([&] { return vmap(f, in_axes(0, none))(cache, list); },
                               {"axis 0 as argument 0", "none as argument 1 at 0"});
  expect_values(vmap(f, in_axes(1, -1))(cache, list), {2, 2}, {2, 2, 2, 2});
  check_throws<TreeError>(
      [&] { return vmap(f, in_axes(StateAxes{{of_kind<Param>, 0}}))(cache, list); },
      {"no filter", "argument 0"});
  check_throws<TransformError>(
      [&] { return vmap(f, in_axes(StateAxes{{everything, carry}}))(cache, list); }, {"carry"});
}

TEST_CASE("per-example gradients of a model come in batched cells") {
  const Param w{tensor({2.f, 3.f})};
  const auto loss = [](const Param& p, const Tensor& x) { return sum(p.value() * x); };
  const Param grads = vmap(grad(loss), in_axes(none, 0))(w, tensor({{1.f, 2.f}, {3.f, 4.f}}));
  expect_values(grads.value(), {2, 2}, {1, 2, 3, 4});
}

}  // namespace tendril::testing
