#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include <tendril/transforms.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

struct Two {
  Param a, b;
};

Tensor product(const Two& two) { return two.a.value() * two.b.value(); }

/// Rebuilt as a copy, unlike an aggregate.
class Private {
 public:
  Tensor operator()(const Tensor& x) const { return sum(inner_(x)) * scale_; }
  const Counting& inner() const { return inner_; }
  const Tensor& scale() const { return scale_; }

 private:
  Counting inner_;
  Tensor scale_ = tensor(10.f);
  TENDRIL_FIELDS(inner_, scale_)
};

}  // namespace

TEST_CASE("grad differentiates Params, freezes other kinds, and makes each write once") {
  const Counting model;
  const Counting grads = grad(counting_loss)(model, tensor({5.f, 7.f}));
  expect_values(grads.w.value(), {2}, {5, 7});
  CHECK_FALSE(grads.w.is_same(model.w));
  CHECK_FALSE(grads.w.is_frozen());
  CHECK(grads.total.is_frozen());
  expect_values(grads.total.value(), {2}, {0, 0});
  expect_values(model.w.value(), {2}, {2, 3});
  expect_values(model.total.value(), {2}, {5, 7});
  CHECK(model.count() == 1);
}

TEST_CASE("a class with listed fields is differentiated by its Params and plain tensors") {
  const Private model;
  const Private grads = grad(&Private::operator())(model, tensor({5.f, 7.f}));
  expect_values(grads.inner().w.value(), {2}, {50, 70});
  expect_values(grads.scale(), {}, {31});
  CHECK(model.inner().count() == 1);
}

TEST_CASE("a filter chooses what is differentiated") {
  const Counting model;
  model.total.set(tensor({1.f, 2.f}));
  const auto loss = [](const Counting& m) { return sum(m.w.value() * m.total.value()); };
  const Counting grads = grad(loss, of_kind<BatchStat>)(model);
  expect_values(grads.total.value(), {2}, {2, 3});
  CHECK(grads.w.is_frozen());
  expect_values(grads.w.value(), {2}, {0, 0});

  const auto plain = [](const std::vector<Tensor>& x) { return x[0] * x[1]; };
  const auto [value, some] =
      value_and_grad(plain, at_path("1"))(std::vector{tensor(2.f), tensor(3.f)});
  expect_values(stack({value, some[0], some[1]}, 0), {3}, {6, 0, 2});
  check_throws<TransformError>([&] { return grad(loss, nothing)(model); },
                               {"nothing to differentiate", "filter"});
}

TEST_CASE("nothing is traced through a frozen leaf") {
  int pulls = 0;
  const auto counted = custom_vjp([](const Tensor& x) { return std::pair(x, 0); },
                                  [&](int /*saved*/, const Tensor& d) { return d * ++pulls; });
  const auto loss = [&](const Two& two) { return counted(two.a.value()) * two.b.value(); };
  const Two grads = grad(loss, at_path("b"))(Two{tensor(2.f), tensor(3.f)});
  CHECK(pulls == 0);
  expect_values(grads.b.value(), {}, {2});
}

TEST_CASE("a tied weight is one input, whose gradient is the sum") {
  const Param w{tensor(3.f)};
  const Two grads = grad(product)(Two{w, tied(w)});
  CHECK(grads.a.is_same(grads.b));
  expect_values(grads.a.value(), {}, {6});

  const Param v{tensor(3.f)};
  const auto both = [](const Param& a, const Param& b) { return a.value() * b.value(); };
  const auto [first, second] = grad<0, 1>(both)(v, v);
  CHECK(first.is_same(second));
  expect_values(second.value(), {}, {6});

  const auto captured = [&](const Param& a) { return a.value() * v.value(); };
  expect_values(grad(captured)(v).value(), {}, {6});
}

TEST_CASE("a Param held twice without tied or a shared pointer is an error naming both paths") {
  const auto loss = [](const auto& layers) { return sum(layers[0].w.value()); };
  const std::vector<Counting> copies(2, Counting());
  check_throws<TreeError>([&] { return grad(loss)(copies); }, {"0.w", "1.w", "tied"});

  const std::vector shared(2, std::make_shared<Counting>());
  const auto grads = grad(
      [](const auto& layers) { return sum(layers[0]->w.value() + layers[1]->w.value()); })(shared);
  CHECK(grads[0] == grads[1]);
  expect_values(grads[0]->w.value(), {2}, {2, 2});
}

TEST_CASE("one cell that is differentiated in one place and not in another is an error") {
  const Param w{tensor(3.f)};
  const auto both = [](const Param& a, const Two& two) { return a.value() * product(two); };
  const Two two{tensor(1.f), w};
  check_throws<TransformError>([&] { return grad(both)(w, two); },
                               {"argument 0", "argument 1 at b"});
  const Two twice{w, tied(w)};
  check_throws<TransformError>([&] { return grad(product, at_path("a"))(twice); },
                               {"at a", "at b"});
}

TEST_CASE("a derivative that throws writes nothing") {
  const Counting model;
  const Tensor x = ones({2});
  CHECK_THROWS_AS(grad([&](const Counting& m) { return m(x); })(model), TransformError);
  const auto failing = custom_vjp(
      [](const Tensor& t) { return std::pair(t, 0); },
      [](int /*saved*/, const Tensor& /*d*/) -> Tensor { throw std::runtime_error("backward"); });
  CHECK_THROWS_AS(grad([&](const Counting& m) { return sum(failing(m(x))); })(model),
                  std::runtime_error);
  CHECK(model.count() == 0);
}

TEST_CASE("changing the structure of a model inside a transform is an error") {
  const Counting model;
  const auto rebinds = [](Counting& m) {
    m.total = BatchStat{ones({2})};
    return sum(m.w.value());
  };
  check_throws<TransformError>([&] { return grad(rebinds)(model); }, {"which cell", "at total"});
  const auto grows = [](std::pair<Param, std::vector<Cache>>& m) {
    m.second.emplace_back(ones({1}));
    return m.first.value();
  };
  check_throws<TransformError>(
      [&] { return grad(grows)(std::pair(Param{tensor(1.f)}, std::vector<Cache>())); },
      {"structure", "argument 0 at 1"});
}

TEST_CASE("the other derivatives make each write once too") {
  const Counting model;
  const Tensor x = tensor({5.f, 7.f});
  const auto f = [&](const Tensor& at) { return model(at); };
  expect_values(jvp(f, x, ones({2})).second, {2}, {2, 3});
  const auto [y, pullback] = vjp([&](const Counting& m) { return m(x); }, model);
  expect_values(pullback(ones({2})).w.value(), {2}, {5, 7});
  expect_values(jacfwd(f)(x), {2, 2}, {2, 0, 0, 3});
  expect_values(jacrev(f)(x), {2, 2}, {2, 0, 0, 3});
  expect_values(hessian([&](const Tensor& at) { return sum(f(at) * at); })(x), {2, 2},
                {4, 0, 0, 6});
  check_grads([&](const Counting& m) { return m(x); }, model);
  CHECK(model.count() == 5);
  expect_values(model.total.value(), {2}, {25, 35});
}

TEST_CASE("an outer derivative follows a value that an inner one wrote") {
  const Cache kept;
  const auto inner = [&](const Tensor& x) {
    kept.set(x * x);
    return x;
  };
  const auto outer = [&](const Tensor& x) {
    const Tensor one = grad(inner)(x);
    return one * kept.value();
  };
  expect_values(grad(outer)(tensor(3.f)), {}, {6});
  expect_values(kept.value(), {}, {9});
}

TEST_CASE("a custom rule's function writes once, and its Variables can be saved") {
  const Counting model;
  const auto f = custom_vjp(
      [](const Counting& m, const Tensor& x) { return std::pair(m(x), m); },
      [](const Counting& m, const Tensor& d) { return std::tuple(none, 10 * m.w.value() * d); });
  expect_values(grad([&](const Tensor& x) { return sum(f(model, x)); })(ones({2})), {2}, {20, 30});
  expect_values(f(model, ones({2})), {2}, {2, 3});
  CHECK(model.count() == 2);

  const auto failing =
      custom_vjp([&](const Tensor& x) { return std::pair(model(x) + ones({3}), 0); },
                 [](int /*saved*/, const Tensor& d) { return d; });
  CHECK_THROWS_AS(failing(ones({2})), ShapeError);
  CHECK(model.count() == 2);
}

TEST_CASE("several threads take gradients of one model at once") {
  const Counting model;
  std::vector<double> totals(4);
  std::vector<std::thread> threads;
  threads.reserve(totals.size());
  for (std::size_t i = 0; i < totals.size(); ++i) {
    threads.emplace_back([&, i] {
      for (int step = 0; step < 200; ++step) {
        totals[i] +=
            sum(grad(counting_loss)(model, full({2}, i, float32)).w.value()).item<double>();
      }
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  CHECK(totals == std::vector<double>{0, 400, 800, 1200});
  CHECK(model.count() >= 2);
}

TEST_CASE("a model that was mapped from a gradient does not pass its frozen marks on") {
  const Counting model;
  const Counting first = grad(counting_loss, at_path("total"))(model, ones({2}));
  const Counting next =
      tree::map([](const Tensor&, const Tensor& kept) { return kept; }, first, model);
  CHECK(first.w.is_frozen());
  CHECK_FALSE(grad(counting_loss)(next, ones({2})).w.is_frozen());
}

TEST_CASE("two arguments may share a Param, but neither may hold it twice") {
  using Params = std::vector<Param>;
  const auto f =
      grad<0, 1>([](const Params& a, const Params& b) { return a[0].value() * b[0].value(); });
  const Param w{tensor(3.f)};
  expect_values(std::get<1>(f(Params{w}, Params{w}))[0].value(), {}, {6});
  check_throws<TreeError>([&] { return f(Params{w}, Params{w, w}); },
                          {"argument 1 at 0", "argument 1 at 1"});
}

}  // namespace tendril::testing
