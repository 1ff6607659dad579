#include <map>

#include "fixture.hpp"
#include "support/deferred_device.hpp"

namespace tendril::testing {
namespace {

using Cases = std::map<std::string, Tensor (*)(T)>;
using fft::Norm;

Tensor adjoint(T x) { return conj(transpose(x)); }
Tensor columns(T x, int from, int to) { return x(slice(), slice(from, to)); }
Tensor with_nan(T x) { return where(x > 0.8, NAN, x); }

Cases for_any_matrix() {
  return {
      {"solve", [](T x) { return linalg::solve(x, square(columns(transpose(x), 0, 2))); }},
      {"solve_triangular", [](T x) { return linalg::solve_triangular(x, square(x)); }},
      {"cholesky", [](T x) { return linalg::cholesky(matmul(x, adjoint(x))); }},
      {"cho_solve", [](T x) { return linalg::cho_solve(x, x[0]); }},
      {"lu_factor", [](T x) { return linalg::lu_factor(x).lu; }},
      {"lu_solve", [](T x) { return linalg::lu_solve(linalg::lu_factor(x), square(x)); }},
      {"tridiagonal_solve",
       [](T x) {
         return linalg::tridiagonal_solve(x(0, slice(1, 4)), x[1], x(2, slice(1, 4)), x[3]);
       }},
      {"qr",
       [](T x) {
         const auto [q, r] = linalg::qr(columns(x, 0, 3));
         return matmul(q, triu(r, 1));
       }},
      {"eigh",
       [](T x) {
         const auto [values, vectors] = linalg::eigh(x + adjoint(x));
         return matmul(vectors * sin(values), adjoint(vectors));
       }},
      {"svd",
       [](T x) {
         const auto [u, s, vh] = linalg::svd(columns(x, 0, 3), {.full_matrices = false});
         return matmul(u * log(s), vh);
       }},
      {"eig",
       [](T x) {
         const auto [values, vectors] = linalg::eig(x);
         return matmul(vectors * exp(values / 2), linalg::inv(vectors));
       }},
      {"pinv", [](T x) { return linalg::pinv(x[slice(0, 2)]); }},
      {"lstsq tall", [](T x) { return linalg::lstsq(columns(x, 0, 2), columns(x, 2, 4)); }},
      {"lstsq wide", [](T x) { return linalg::lstsq(x[slice(0, 2)], x(2, slice(0, 2))); }},
      {"expm", [](T x) { return linalg::expm(2 * x - 3 * eye(4)); }},
      {"kron", [](T x) { return kron(x[slice(0, 2)], x(3, slice(0, 3))); }},
      {"cov", [](T x) { return cov(x[slice(0, 3)]); }},
      {"corrcoef", [](T x) { return corrcoef(columns(x, 0, 2), {.rowvar = false})(0, 1); }},
      {"convolve full", [](T x) { return convolve(x(0, slice(0, 2)), x[1]); }},
      {"convolve same", [](T x) { return convolve(flatten(x), x[1], ConvolveMode::same); }},
      {"convolve valid",
       [](T x) { return convolve(flatten(x), x(1, slice(0, 3)), ConvolveMode::valid); }},
      {"polyval", [](T x) { return polyval(x[0], x[slice(1, 4)]); }},
      {"gradient", [](T x) { return gradient(x, 0.5, 0); }},
      {"trapezoid", [](T x) { return trapezoid(x, 0.5, 0); }},
      {"fft padded", [](T x) { return fft::fft(x, 7, 0, Norm::ortho); }},
      {"ifft cut", [](T x) { return fft::ifft(x, 3, -1, Norm::forward); }},
      {"fft2", [](T x) { return fft::fftshift(fft::fft2(x, {3, 5})); }},
      {"ifftn",
       [](T x) {
         return fft::ifftn(reshape(fft::ifftshift(x[slice(0, 3)]), {2, 3, 2}), {}, {2, 0});
       }},
      {"irfft even", [](T x) { return fft::irfft(x); }},
      {"irfft odd", [](T x) { return fft::irfft(x, 5, 0); }},
      {"irfft to 1", [](T x) { return fft::irfft(x, 1); }},
      {"irfft2", [](T x) { return fft::irfft2(x, {3, 9}, {-2, -1}, Norm::ortho); }},
      {"hfft", [](T x) { return fft::hfft(x, 7); }},
  };
}

Cases for_real_matrix() {
  return {
      {"rfft even", [](T x) { return fft::rfft(x, 6); }},
      {"rfft odd", [](T x) { return fft::rfft(x, 3, 0, Norm::forward); }},
      {"rfft2", [](T x) { return fft::rfft2(x, {5, 4}); }},
      {"ihfft", [](T x) { return fft::ihfft(x); }},
      {"interp", [](T x) { return interp(x[slice(0, 2)], sort(x[2]), x[3], {.right = 9}); }},
      {"uneven gradient", [](T x) { return gradient(x[0], sort(x[1])); }},
      {"uneven trapezoid", [](T x) { return trapezoid(x[slice(1, 4)], x[0]); }},
      {"unwrap", [](T x) { return unwrap(9 * x, 0); }},
      {"median", [](T x) { return median(x, 1); }},
      {"quantile", [](T x) { return quantile(x, tensor({0.0, 0.3, 1.0}), 0); }},
      {"nanquantile", [](T x) { return nanquantile(with_nan(x), 0.7, 0); }},
      {"nan_to_num", [](T x) { return nan_to_num(with_nan(x), {.nan = 2}); }},
      {"nansum", [](T x) { return nansum(with_nan(x), 0); }},
      {"nanprod", [](T x) { return nanprod(with_nan(x), 0); }},
      {"nanmean", [](T x) { return nanmean(with_nan(x), 0); }},
      {"nanmax", [](T x) { return nanmax(with_nan(x), 0); }},
      {"nanmin", [](T x) { return nanmin(with_nan(x), 0); }},
      {"nanargmax", [](T x) { return nanargmax(with_nan(x), 0).astype(x.dtype()); }},
      {"nanvar", [](T x) { return nanvar(with_nan(x), none, {.correction = 1}); }},
      {"nanstd", [](T x) { return nanstd(with_nan(x)); }},
      {"cummax", [](T x) { return cummax(x, 0); }},
      {"cummin", [](T x) { return cummin(x); }},
      {"histogram",
       [](T x) {
         return histogram(x, 3, {.range = {{-1, 1}}, .weights = square(x), .density = true}).counts;
       }},
      {"bincount",
       [](T x) { return bincount(tensor({3, 0, 3, 1}), {.weights = x[0], .length = 4}); }},
  };
}

template <Tensor (*Op)(Operand)>
Tensor on(T x) {
  return Op(x);
}

Cases for_complex_matrix() {
  return {
      {"exp", on<exp>},
      {"expm1", on<expm1>},
      {"log", on<log>},
      {"log1p", on<log1p>},
      {"log2", on<log2>},
      {"log10", on<log10>},
      {"sqrt", on<sqrt>},
      {"sin", on<sin>},
      {"cos", on<cos>},
      {"tan", on<tan>},
      {"sinh", on<sinh>},
      {"cosh", on<cosh>},
      {"tanh", on<tanh>},
      {"asin", on<asin>},
      {"acos", on<acos>},
      {"atan", on<atan>},
      {"asinh", on<asinh>},
      {"acosh", on<acosh>},
      {"atanh", on<atanh>},
      {"abs", on<abs>},
      {"angle", on<angle>},
      {"conj", on<conj>},
      {"square", on<square>},
      {"sign", on<sign>},
      {"arithmetic",
       [](T x) { return (x * x[0] - 2) / (transpose(x) + 1.0i) + 1.5 / x - real(x); }},
      {"pow", [](T x) { return pow(x, x[0]) + pow(x, 3); }},
      {"reductions",
       [](T x) { return sum(x, 0) + mean(x, 1) + prod(x, 0) + var(x, 0) + x.std(1); }},
      {"norm", [](T x) { return linalg::vector_norm(x, 0); }},
      {"products",
       [](T x) { return matmul(x, real(x)) + vecdot(x, x[0]) + einsum("ij,jk->ki", x, x); }},
      {"layout",
       [](T x) { return where(real(x) > 0, cumsum(x, 0), roll(x, 1))[tensor({2, 2, 0})]; }},
  };
}

void for_each_case(const std::function<void(const std::string& name, const std::string& kind,
                                            const Function& f)>& check) {
  for (const std::string kind : {"real", "complex"}) {
    Cases cases = for_any_matrix();
    cases.merge(kind == "real" ? for_real_matrix() : for_complex_matrix());
    for (const auto& [name, f] : cases) {
      INFO(name << " of a " << kind << " matrix");
      CHECK_NOTHROW(check(name, kind, f));
    }
  }
}

Function gradient_of(const Function& f) {
  return grad([f](T x) {
    const Tensor y = f(x);
    return sum(sin(real(y)) + sin(2 * imag(y)));
  });
}

}  // namespace

TEST_CASE("values agree with NumPy and SciPy, and gradients with JAX") {
  for_each_case([](const std::string& name, const std::string& kind, const Function& f) {
    const Tensor x = fixture(kind);
    const Tensor expected = fixture(name + " of " + kind);
    expect_parts(f(x), expected, 1e-11);
    expect_parts(gradient_of(f)(x), fixture(name + " by " + kind), 1e-9);
    const auto narrow = [](T y) { return y.astype(is_complex(y.dtype()) ? complex64 : float32); };
    expect_parts(f(narrow(x)), narrow(expected), 1e-3);
  });
}

TEST_CASE("both modes agree with finite differences up to the second order") {
  for_each_case([](const std::string&, const std::string& kind, const Function& f) {
    check_grads(f, fixture(kind), 2);
  });
}

TEST_CASE("they give the same under jit, under vmap and on another device") {
  for_each_case([](const std::string&, const std::string& kind, const Function& f) {
    const Tensor x = fixture(kind);
    const Function slope = gradient_of(f);
    expect_parts(jit(f)(x), f(x), 1e-11);
    expect_parts(jit(vmap(slope))(stack({x, 0.9 * transpose(x)})),
                 stack({slope(x), slope(0.9 * transpose(x))}), 1e-9);
    const DefaultDevice elsewhere(deferred_device());
    expect_parts(slope(x.to(default_device())).to(cpu), jit(slope)(x.to(default_device())).to(cpu),
                 1e-9);
    const Tensor found = f(x.to(default_device())).to(cpu);
    const DefaultDevice back(cpu);
    expect_parts(found, f(x), 1e-11);
  });
}

TEST_CASE("lstsq keeps its digits, and gives the shortest solution at a low rank") {
  const Tensor design = pow(expand_dims(linspace(0, 1, 40, float64), 1), arange(11));
  const Tensor b = sum(design, 1);
  expect_close(linalg::lstsq(design, b), ones({11}, float64), 1e-8);
  expect_close(matmul(design, linalg::lstsq(design, b)), b, 1e-14);
  expect_values(linalg::lstsq(ones({3, 2}, float64), tensor({1.0, 2.0, 3.0})), {2}, {1, 1}, 1e-14);
}

TEST_CASE("expm keeps both the slow and the fast modes of a stiff matrix") {
  const Tensor rates = tensor({-1e20, -50.0, 1.0});
  expect_values(diag(linalg::expm(diag(rates)))[slice(1, 3)] / exp(rates[slice(1, 3)]), {2}, {1, 1},
                1e-13);
}

TEST_CASE("large integers keep their differences") {
  const Tensor times = arange(4) + 1'700'000'000;
  expect_values(trapezoid(ones({4}), times), {}, {3});
  expect_values(gradient(times), {4}, {1, 1, 1, 1});
  expect_values(nanvar(times), {}, {1.25});
}

TEST_CASE("a tridiagonal solve swaps rows, and a singular one is NaN") {
  const Tensor one = tensor({1.0});
  expect_values(linalg::tridiagonal_solve(one, tensor({0.0, 0.0}), one, tensor({3.0, 4.0})), {2},
                {4, 3}, 0);
  CHECK(all(isnan(linalg::tridiagonal_solve(one, tensor({1.0, 1.0}), one, tensor({3.0, 4.0}))))
            .item<bool>());
}

TEST_CASE("summaries of data meet infinities, NaN and integers as NumPy's do") {
  const Tensor gaps = tensor({{1.0, nan}, {inf, nan}, {3.0, nan}});
  expect_values(nanmedian(gaps, 0)[0], {}, {3});
  CHECK(all(isnan(stack({median(gaps), nanmax(gaps, 0)[1], nanmean(gaps, 0)[1],
                         nanmedian(gaps, 0)[1], cummax(gaps)[2]})))
            .item<bool>());
  expect_values(gradient(tensor({1.0, nan, 3.0}))[1], {}, {1});
  CHECK(interp(0.5, tensor({0.0, 1.0}), tensor({inf, 1.0})).item<double>() == inf);
  expect_values(median(tensor({4, 1, 2, 9})), {}, {3});
  expect_values(histogram(tensor({1, 2, 2, 4}), 3).counts, {3}, {1, 2, 1});
  expect_values(histogram(tensor({5.0, 5.0}), 2).edges, {3}, {4.5, 5, 5.5});
  expect_values(bincount(tensor({2, 0, 2})), {3}, {1, 0, 2});
  expect_values(segment_sum(reshape(arange(6), {3, 2}), tensor({1, 0, 1}), 3), {3, 2},
                {2, 3, 4, 6, 0, 0});
  expect_values(isin(tensor({1.0, 2.5, nan, 9.0}), tensor({nan, 9.0, 1.0})), {4}, {1, 0, 0, 1});
  expect_values(interp(tensor({0.0, 1.0, 2.0}), tensor({1.0}), tensor({7.0})), {3}, {7, 7, 7});
}

TEST_CASE("what NumPy would silently get wrong is an error") {
  const Tensor x = tensor({2.0, 1.0});
  check_throws<IndexError>([&] { return interp(1.5, x, x); }, {"must rise"});
  check_throws<IndexError>([&] { return jit([](T xp) { return interp(1.5, xp, xp); })(x); },
                           {"must rise"});
  check_throws<IndexError>([&] { return quantile(x, 50); }, {"from 0 to 1"});
  check_throws<IndexError>([&] { return segment_sum(x, tensor({0, -1}), 2); }, {"out of range"});
  check_throws<IndexError>([&] { return histogram(x * NAN); }, {"NaN"});
  check_throws<IndexError>([&] { return nanargmin(x * NAN); }, {"all are NaN"});
  check_throws<IndexError>([&] { return linalg::lu_solve({diag(x), tensor({0, 2})}, x); },
                           {"pivot"});
  check_throws<ShapeError>([&] { return gradient(diag(x)); }, {"name an axis"});
}

TEST_CASE("an infinite weight of a convolution reaches only the results that it is part of") {
  const DType dtype = GENERATE(float32, float64);
  const std::int64_t size = GENERATE(4, 50'000);
  const Tensor found = convolve(ones({size}, dtype), tensor({1.0, 2.0, HUGE_VAL}).astype(dtype));
  CHECK(found[slice(0, 2)].to_vector<double>() == std::vector{1.0, 3.0});
  CHECK(all(found[slice(2, none)] == INFINITY).item<bool>());
}

}  // namespace tendril::testing
