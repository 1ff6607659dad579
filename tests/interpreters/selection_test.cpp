#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include <tendril/ops/attention.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Function = std::function<Tensor(const Tensor&)>;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Checks the gradient of the sum of `f` by every way that there is to take it.
void expect_gradient(const Function& f, const Tensor& x, const std::vector<double>& expected) {
  const Function loss = [&](const Tensor& at) { return sum(f(at)); };
  const Function hooked = [&](const Tensor& at) {
    return loss(hook_grad(at, [](const Tensor&) {}));
  };
  const Function branched = [&](const Tensor& at) {
    return cond(sum(ones_like(at)) > 0, loss, [](const Tensor& y) { return sum(y); }, at);
  };
  const auto first_of_two = [](const Function& g) {
    return [g](const Tensor& at) { return vmap(g)(stack({at, at}))[0]; };
  };
  const std::vector<std::pair<const char*, Function>> ways{
      {"grad", grad(loss)},
      {"jacfwd", jacfwd(loss)},
      {"grad with a hook", grad(hooked)},
      {"grad of remat", grad(remat(loss))},
      {"grad of jit", grad(jit(loss))},
      {"jit of grad", jit(grad(loss))},
      {"jit of jacfwd", jit(jacfwd(loss))},
      {"jit of grad with a hook", jit(grad(hooked))},
      {"jit of grad of cond", jit(grad(branched))},
      {"jit of jacfwd of cond", jit(jacfwd(branched))},
      {"vmap of grad", first_of_two(grad(loss))},
      {"vmap of jit of grad", first_of_two(jit(grad(loss)))},
  };
  for (const auto& [name, gradient] : ways) {
    INFO(name);
    for (int call = 0; call < 2; ++call) {
      expect_values(gradient(x), x.shape(), expected, 1e-5);
    }
  }
}

bool has_no_finite_element(const Tensor& x) { return !any(isfinite(x)).item<bool>(); }

}  // namespace

TEST_CASE("what an elementwise choice leaves out adds nothing, whatever its slope") {
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  expect_gradient([](const Tensor& t) { return where(t > 0, sqrt(t), 0); }, x, {0, 0, 0.25});
  expect_gradient([](const Tensor& t) { return where(t <= 0, t, tanh(log(t))); }, x,
                  {1, 1, 0.25 / std::pow(std::cosh(std::log(4.0)), 2)});
  const Tensor y = tensor({-1.0, 4.0});
  expect_gradient([](const Tensor& t) { return sqrt(maximum(t, 0)); }, y, {0, 0.25});
  expect_gradient([](const Tensor& t) { return sqrt(relu(t)); }, y, {0, 0.25});
  expect_gradient([](const Tensor& t) { return acos(clip(t, -1, 1)); }, tensor({1.5, 0.0}),
                  {0, -1});
  expect_gradient([](const Tensor& t) { return maximum(log(t), -5); }, tensor({0.0, 2.0}),
                  {0, 0.5});
}

TEST_CASE("what an index, an extreme or an update leaves out adds nothing") {
  const Tensor x = tensor({0.0, 4.0, 0.0});
  const std::vector<double> middle{0, 0.25, 0};
  expect_gradient([](const Tensor& t) { return sqrt(t)[1]; }, x, middle);
  expect_gradient([](const Tensor& t) { return take(sqrt(t), tensor({1})); }, x, middle);
  expect_gradient([](const Tensor& t) { return max(sqrt(t)); }, x, middle);
  expect_gradient([](const Tensor& t) { return sort(sqrt(t))[2]; }, x, middle);
  expect_gradient([](const Tensor& t) { return sqrt(t).at(slice(0, 3, 2)).set(1); }, x, middle);
  expect_gradient([](const Tensor& t) { return sqrt(t).at(tensor({0, 2})).set(1); }, x, middle);
  expect_gradient([](const Tensor& t) { return ones_like(t).at(arange(3)).max(sqrt(t)); }, x,
                  middle);
  expect_gradient(
      [](const Tensor& t) { return sqrt(concat({t[slice(1, 2)], zeros({1}, float64)})); }, x,
      middle);
  expect_gradient([](const Tensor& t) { return max_pool1d(reshape(sqrt(t), {3, 1}), 3); }, x,
                  middle);
  expect_gradient([](const Tensor& t) { return cumsum(sqrt(t))[0]; }, tensor({4.0, -1.0}),
                  {0.25, 0});
  expect_gradient([](const Tensor& t) { return cumprod(t)[1]; }, tensor({2.0, 3.0, kNan, 1.0}),
                  {3, 2, 0, 0});
}

TEST_CASE("an example that is masked out may hold NaN") {
  const Tensor data = tensor({{1.0, 2.0}, {kNan, 1.0}, {3.0, -1.0}});
  const Tensor valid = tensor({{true}, {false}, {true}});
  const Tensor w = tensor({{0.5, -1.0}, {0.25, 2.0}});
  const std::vector<std::function<Tensor(const Tensor&, const Tensor&)>> models{
      [](const Tensor& x, const Tensor& p) { return sigmoid(matmul(x, p)); },
      [](const Tensor& x, const Tensor& p) { return log_softmax(matmul(x, p)); },
      [](const Tensor& x, const Tensor& p) { return square(layer_norm(x, p[0], p[1])); },
      [](const Tensor& x, const Tensor& p) { return gelu(conv1d(x, reshape(p, {1, 2, 2}))); },
      [](const Tensor& x, const Tensor& p) { return transpose(linalg::solve(p, transpose(x))); },
      [](const Tensor& x, const Tensor& p) {
        const Tensor keys = reshape(p, {2, 1, 2});
        return squeeze(
            detail::attend("attention", expand_dims(x, 1), keys, keys, {}, {}, false, {}), 1);
      },
  };
  const Tensor clean = take(data, tensor({0, 2}), 0);
  for (const auto& model : models) {
    const Tensor expected = grad([&](const Tensor& p) { return sum(model(clean, p)); })(w);
    expect_gradient([&](const Tensor& p) { return where(valid, model(data, p), 0); }, w,
                    expected.to_vector<double>());
  }
}

TEST_CASE("a triangular solve ignores the rows and columns that are not used") {
  const Tensor a = tensor({{2.0, 0.0}, {1.0, 1.0}});
  const auto solved = [](const Tensor& matrix, const Tensor& b) {
    return linalg::solve_triangular(matrix, b, {.lower = true});
  };
  expect_gradient(
      [&](const Tensor& m) { return solved(m, tensor({{2.0, kNan}, {3.0, 1.0}}))(slice(), 0); }, a,
      {0, 0, -1, -2});
  expect_gradient([&](const Tensor& m) { return solved(m, tensor({2.0, kNan}))[0]; }, a,
                  {-0.5, 0, 0, 0});
}

TEST_CASE("a branch that is not taken adds nothing, nor does a loop's unused state") {
  expect_gradient(
      [](const Tensor& t) {
        return cond(
            t[0] < 0, [](const Tensor& a, const Tensor&) { return a; },
            [](const Tensor&, const Tensor& b) { return b; }, t, sqrt(t));
      },
      tensor({-1.0, 0.0}), {1, 1});
  const auto looped = [](const Tensor& t) {
    const auto test = [](const std::pair<Tensor, Tensor>& s) { return s.first < 2; };
    const auto body = [](const std::pair<Tensor, Tensor>& s) {
      return std::pair(s.first + 1, sqrt(s.second));
    };
    return while_loop(test, body, std::pair(tensor(0), maximum(t, 0))).second;
  };
  expect_values(jit(jacfwd(looped))(tensor({-1.0, 16.0})), {2, 2}, {0, 0, 0, 1.0 / 32});
}

TEST_CASE("a NaN or an infinity stays in its own entry of a Jacobian") {
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  for (const Function& jacobian : {Function(jacrev(sqrt)), Function(jacfwd(sqrt)),
                                   Function(jit(jacrev(sqrt))), Function(jit(jacfwd(sqrt)))}) {
    const Tensor found = jacobian(x);
    CHECK(isnan(found(0, 0)).item<bool>());
    CHECK(isinf(found(1, 1)).item<bool>());
    expect_values(where(isfinite(found), found, 7), {3, 3}, {7, 0, 0, 0, 7, 0, 0, 0, 0.25});
  }
}

TEST_CASE("second derivatives ignore what is not selected") {
  const auto f = [](const Tensor& t) { return sum(where(t > 0, pow(t, 1.5), 0)); };
  const Tensor x = tensor({-1.0, 0.0, 4.0});
  for (const Function& second :
       {Function(hessian(f)), Function(jit(hessian(f))), Function(jacrev(grad(f))),
        Function(jacfwd(jit(grad(f)))), Function(jacrev(jacfwd(f)))}) {
    expect_values(second(x), {3, 3}, {0, 0, 0, 0, 0, 0, 0, 0, 0.375});
  }
}

TEST_CASE("a zero that is not structural never hides an infinite slope") {
  const auto f = [](const Tensor& t) { return square(sqrt(t))[0]; };
  const Tensor x = tensor({0.0, 0.0});
  for (const Function& gradient :
       {Function(grad(f)), Function(jacfwd(f)), Function(jit(grad(f)))}) {
    CHECK(isnan(gradient(x)).to_vector<bool>() == std::vector{true, false});
  }
  const auto masked = [](const Tensor& w) { return matmul(tensor({{kNan}, {1.0}}), w)[0]; };
  CHECK(has_no_finite_element(jacrev(masked)(tensor({1.0}))));
}

TEST_CASE("the Hessian through a norm at 0 is not a wrong finite number") {
  const std::vector<Function> norms{
      [](const Tensor& t) { return linalg::vector_norm(t); },
      [](const Tensor& t) { return hypot(t[0], t[1]); },
      [](const Tensor& t) { return norms::lp(t, 3); },
      [](const Tensor& t) { return std(t); },
  };
  for (const Function& norm : norms) {
    const auto squared = [&](const Tensor& t) { return square(norm(t)); };
    expect_values(grad(norm)(zeros({2})), {2}, {0, 0});
    CHECK(has_no_finite_element(linalg::diagonal(hessian(squared)(zeros({2})))));
    CHECK(has_no_finite_element(linalg::diagonal(jacrev(grad(squared))(zeros({2})))));
  }
}

TEST_CASE("a second pass repeats no hook, write or draw") {
  const BatchStat calls{tensor(0)};
  int fired = 0;
  const auto f = [&](const Tensor& t) {
    calls.set(calls.value() + 1);
    static_cast<void>(hook(t, [&](const Tensor&) { ++fired; }));
    return sum(where(t > 0, sqrt(t), 0));
  };
  expect_values(grad(f)(tensor({-1.0, 4.0})), {2}, {0, 0.25});
  expect_values(jit(grad(f))(tensor({-1.0, 4.0})), {2}, {0, 0.25});
  CHECK(fired == 2);
  CHECK(calls.value().item<int>() == 2);
}

TEST_CASE("an eigenvector and a singular vector have derivatives beside awkward values") {
  const auto last_eigenvector = [](const Tensor& a) {
    const Tensor v = linalg::eigh(a).eigenvectors;
    return v(0, 2) * v(2, 2);
  };
  expect_gradient(last_eigenvector, diag(tensor({1.0, 1.0, 3.0})),
                  {0, 0, 0.25, 0, 0, 0, 0.25, 0, 0});
  for (const float scale : {1e-25f, 1e25f}) {
    const auto first_vector = [&](const Tensor& a) {
      const Tensor u = linalg::svd(a * scale).u;
      return u(0, 0) * u(1, 0);
    };
    expect_gradient(first_vector, diag(tensor({3.f, 1.f})), {0, 0.125, 0.375, 0});
  }
}

TEST_CASE("half-precision cotangents are summed in float32") {
  constexpr int kUses = 1000;
  const std::vector<Function> uses{
      [](const Tensor& w) { return sum(w); },
      [](const Tensor& w) { return sum(w.astype(float32)); },
      [](const Tensor& w) { return w[0]; },
      [](const Tensor& w) { return sum(take(w, tensor({0}))); },
      [](const Tensor& w) { return matmul(w, ones_like(w)); },
  };
  for (const Function& use : uses) {
    const auto loss = [&](const Tensor& w) {
      const Tensor inner = w * 1;
      Tensor total = zeros({});
      for (int i = 0; i < kUses; ++i) {
        total += use(inner);
      }
      return total;
    };
    expect_close(grad(loss)(ones({1}, bfloat16)), full({1}, kUses, bfloat16));
  }
}

TEST_CASE("a half-precision slope does not overflow on the way") {
  const Tensor thousand = tensor(1000, float16);
  const auto quotient = [&](const Tensor& x) { return thousand / x; };
  expect_close(vjp(quotient, tensor(10, float16)).second(thousand), tensor(-10000, float16));
  expect_close(jvp(quotient, tensor(10, float16), thousand).second, tensor(-10000, float16));
  expect_close(jvp(square, tensor(40000, float16), tensor(0.25, float16)).second,
               tensor(20000, float16));
}

}  // namespace tendril::testing
