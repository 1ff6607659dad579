#include "fixture.hpp"

namespace tendril::testing {
namespace {

using Arguments = const std::vector<Tensor>&;

/// The relative errors that a value and a slope may have in float64.
struct Case {
  std::string name;
  Tensor (*f)(Arguments);
  double value_bound = 1e-15;
  double slope_bound = 2e-13;
};

template <Tensor (*Op)(Operand)>
Tensor of_one(Arguments x) {
  return Op(x[0]);
}

template <Tensor (*Op)(Operand, Operand)>
Tensor of_two(Arguments x) {
  return Op(x[0], x[1]);
}

void expect_relative(T actual, T expected, double bound) {
  const Tensor errors = where(abs(actual - expected) < 1e-305, 0, abs(actual / expected - 1));
  INFO("the errors are " << errors);
  CHECK(max(errors).item<double>() <= bound);
}

}  // namespace

TEST_CASE("special functions and their slopes agree with mpmath far into the tails") {
  const std::vector<Case> cases{
      {"erfc", of_one<erfc>},
      {"erfcx", of_one<erfcx>},
      {"ndtr", of_one<ndtr>},
      {"log_ndtr", of_one<log_ndtr>},
      {"ndtri", of_one<ndtri>, 1e-15, 5e-13},
      {"logit", of_one<logit>},
      {"log_sigmoid", of_one<log_sigmoid>},
      {"digamma", of_one<digamma>, 1e-14},
      {"polygamma", [](Arguments x) { return polygamma(3, x[0]); }, 1e-14},
      {"i0", of_one<i0>},
      {"i1", of_one<i1>},
      {"i0e", of_one<i0e>},
      {"i1e", of_one<i1e>},
      {"sinc", of_one<sinc>},
      {"cbrt", of_one<cbrt>},
      {"rsqrt", of_one<rsqrt>},
      {"xlogy", of_two<xlogy>},
      {"xlog1py", of_two<xlog1py>},
      {"betaln", of_two<betaln>, 1e-14, 1e-11},
      {"gammainc", of_two<gammainc>, 2e-13, 1e-11},
      {"gammaincc", of_two<gammaincc>, 2e-13, 1e-11},
      {"betainc", [](Arguments x) { return betainc(x[0], x[1], x[2]); }, 2e-13, 1e-11}};
  for (const Case& each : cases) {
    INFO(each.name);
    const std::vector<Tensor> columns = unstack(fixture("special " + each.name), 1);
    const std::size_t count = columns.size() / 2;
    const std::vector<Tensor> x(columns.begin(), columns.begin() + std::ssize(columns) / 2);
    expect_relative(each.f(x), columns[count], each.value_bound);
    const auto slopes = grad([&](Arguments at) { return sum(each.f(at)); });
    for (const std::vector<Tensor>& found : {slopes(x), jit(slopes)(x)}) {
      for (std::size_t i = 0; i < count; ++i) {
        expect_relative(found[i], columns[count + 1 + i], each.slope_bound);
      }
    }
  }
}

TEST_CASE("special functions are right at the ends of their domains, and NaN outside") {
  const auto same = [](T actual, const std::vector<double>& expected) {
    INFO(actual);
    CHECK(allclose(actual, tensor(expected), {.rtol = 1e-14, .atol = 0, .equal_nan = true}));
  };
  const Tensor ends = tensor({-inf, 0.0, inf, nan});
  same(log_ndtr(ends), {-inf, -std::numbers::ln2, 0, nan});
  same(gammainc(2, ends), {nan, 0, 1, nan});
  same(gammaincc(ends, 1), {nan, nan, nan, nan});
  same(betainc(2, 3, tensor({-0.1, 0.0, 1.0, 1.1})), {nan, 0, 1, nan});
  same(xlogy(0, ends), {0, 0, 0, nan});
  same(vmap(grad([](T x) { return betainc(1, 3, x); }))(tensor({0.0, 1.0})), {3, 0});
  same(vmap(grad([](T a, T x) { return gammainc(x, a); }))(tensor({0.0, 0.0}), tensor({1.0, 2.0})),
       {1, 0});
  same(stack({hessian(i0)(0.0), hessian(sinc)(0.0), grad(i1)(0.0), grad(log_ndtr)(0.0)}),
       {0.5, -pi * pi / 3, 0.5, std::sqrt(2 / pi)});
  same(stack({hessian([](T x) { return gammainc(1, x); })(0.0),
              hessian([](T x) { return gammainc(2, x); })(0.0),
              hessian([](T x) { return betainc(2, 3, x); })(0.0)}),
       {-1, 1, 12});
  expect_values(polygamma(20, tensor(200.F)) * 1e29, {}, {-1.219}, 1e-3);
  check_throws<ValueError>([&] { return polygamma(-1, ends); }, {"order"});
}

}  // namespace tendril::testing
