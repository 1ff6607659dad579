#include <tendril/nn.hpp>

#include "fixture.hpp"
#include "support/exported.hpp"
#include "support/folder.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

using Z = std::complex<double>;

Tensor noise(const Shape& shape) {
  return complex(random::normal(random::key(0), shape, float64),
                 random::normal(random::key(1), shape, float64));
}

/// Some frequencies of the last axis, by their definition.
Tensor by_definition(T x, T frequencies) {
  const std::int64_t n = x.shape()[-1];
  return matmul(x, exp(-2.0i * pi * (outer(arange(n), frequencies) % n).astype(float64) / n));
}

}  // namespace

TEST_CASE("std::complex goes in and out, and is weak beside a tensor") {
  const Tensor z = tensor({Z(1, 2), Z(3, -4)});
  CHECK(z.to_vector<Z>() == std::vector{Z(1, 2), Z(3, -4)});
  CHECK(tensor(std::vector{std::complex(1.F, 2.F)}).item<Z>() == Z(1, 2));
  CHECK(tensor({z[0], 1.0i, 2}).to_vector<Z>() == std::vector<Z>{Z(1, 2), 1.0i, 2});
  CHECK((ones({}, float32) * 1.0i).dtype() == complex64);
  CHECK((ones({}, complex64) * ones({}, float64)).dtype() == complex128);
  CHECK(z.at(0).set(5).at(1).add(z[0]).to_vector<Z>() == std::vector<Z>{5, Z(4, -2)});
  CHECK(to_string(z) == "[1.+2.j 3.-4.j]");
}

TEST_CASE("a constant keeps its digits on its way through complex64") {
  const auto f = [](T z) { return 0.1i * fft::fftfreq(3) * z; };
  const Tensor one = ones({}, complex128);
  for (const Tensor& found : {f(one), jit(f)(one)}) {
    expect_values(imag(found), {3}, {0, 0.1 / 3, -0.1 / 3}, 1e-16);
  }
}

TEST_CASE("ordering a complex number or dropping its imaginary part is an error") {
  const Tensor z = tensor({Z(1, 2), Z(3, -4)});
  for (const Function& f : std::vector<Function>{
           [](T x) { return x < 1; }, [](T x) { return max(x); }, [](T x) { return sort(x); },
           [](T x) { return floor(x); }, [](T x) { return relu(x); },
           [](T x) { return softmax(x); }, [](T x) { return x.astype(float64); },
           [](T x) { return tensor(x[0].item<double>()); }, [](T x) { return fft::rfft(x); },
           [](T x) { return arange(2).at(0).set(x[0]); }, [](T x) { return median(x); },
           [](T x) { return erfc(x); }, [](T x) { return betaln(x, 1); },
           [](T x) { return cumprod(x); }, [](T x) { return linalg::det(diag(x)); },
           [](T x) { return logsumexp(x); }, [](T x) { return cummax(x); },
           [](T x) { return conv1d(reshape(x, {2, 1}), reshape(x, {2, 1, 1})); },
           [](T x) { return jacfwd([](T y) { return y; })(x); }}) {
    CHECK_THROWS_AS(f(z), DTypeError);
  }
  check_throws<TransformError>([&] { return grad([](T x) { return sum(x); })(z); }, {"real part"});
}

TEST_CASE("the sign of zero chooses the side of a branch cut") {
  const Tensor above = tensor(Z(-4, 0.0));
  CHECK(sqrt(above).item<Z>() == Z(0, 2));
  CHECK(sqrt(conj(above)).item<Z>() == Z(0, -2));
  CHECK(sqrt(conj(above) * 2 + 4).item<Z>() == Z(0, -2));
  CHECK(log(conj(above)).item<Z>().imag() == -pi);
  CHECK(acos(conj(above)).item<Z>() == std::acos(Z(-4, -0.0)));
  CHECK(pow(tensor(1.0i), 2).item<Z>() == Z(-1));
  CHECK((tensor(Z(1e300, 1e300)) / Z(1e300, -1e300)).item<Z>() == 1.0i);
}

TEST_CASE("abs has the slope 0 at 0, and is infinite wherever a part is") {
  const auto size = [](T z) { return abs(z); };
  CHECK(grad(size)(tensor(Z(0))).item<Z>() == Z(0));
  expect_parts(grad(size)(tensor(Z(3e200, 4e200))), tensor(Z(0.6, 0.8)), 1e-15);
  CHECK(sign(tensor(Z(inf, 1))).item<Z>() == Z(1));
  CHECK(size(tensor(Z(inf, nan))).item<double>() == inf);
}

TEST_CASE("what where leaves out of a complex function puts no NaN into its gradient") {
  const auto f = [](T z) { return sum(real(where(z == 0, 0, 1 / z))); };
  expect_parts(grad(f)(tensor({Z(0), Z(2)})), tensor({Z(0), Z(-0.25)}), 1e-15);
}

TEST_CASE("optimizers descend on complex parameters, and Adam divides by the modulus") {
  Tensor z = tensor({Z(3, 4)});
  const auto loss = [](T x) { return sum(square(abs(x))); };
  optim::Adam adam(z, {.learning_rate = 0.5});
  adam.update(z, grad(loss)(z));
  expect_parts(z, tensor({Z(2.7, 3.6)}), 1e-8);
  expect_values(optim::global_norm(z), {}, {4.5}, 1e-8);
}

TEST_CASE("a loop carries complex numbers, and exported C may compute with them") {
  const auto turn = [](T angle, T unused) {
    const Tensor step = complex(cos(angle), sin(angle));
    return imag(step * step) + unused;
  };
  const Tensor angle = tensor(0.3);
  expect_values(Exported(turn, angle, angle)(angle, 0 * angle), {}, {std::sin(0.6)}, 1e-15);
  const auto height = [](T a) {
    return sum(
        imag(scan([&](T z) { return std::pair(z * exp(1.0i * a), z); }, tensor(Z(1)), 3).second));
  };
  expect_values(jit(grad(height))(angle), {}, {std::cos(0.3) + 2 * std::cos(0.6)}, 1e-14);
}

TEST_CASE("jit tells apart constants that differ only in their imaginary parts") {
  const Tensor up = tensor(Z(1, 2));
  const Tensor down = tensor(Z(1, -2));
  const auto both = jit([&](T z) { return stack({z * up, z * down}); });
  CHECK(both(tensor(Z(2))).to_vector<Z>() == std::vector{Z(2, 4), Z(2, -4)});
}

TEST_CASE("a large gradient under jit reads views of what its kernels compute") {
  const auto slope = grad([](T z) { return sum(abs(z + transpose(z)) + abs(z * conj(z)[0])); });
  const Tensor z = noise({128, 128});
  expect_values(max(abs(jit(slope)(z) - slope(z))), {}, {0}, 1e-11);
}

TEST_CASE("complex tensors are saved and loaded") {
  const Folder folder;
  const Tensor z = transpose(noise({2, 3}));
  io::save_npy(folder / "z.npy", z);
  expect_parts(io::load_npy(folder / "z.npy"), z, 0);
  const std::map<std::string, Tensor> narrow{{"z", z.astype(complex64)}};
  io::save(folder / "z.safetensors", narrow);
  expect_parts(io::load(folder / "z.safetensors").at("z"), narrow.at("z"), 0);
  check_throws<Error>([&] { io::save(folder / "wide.safetensors", std::vector{z}); }, {".npz"});
}

TEST_CASE("transforms of every kind of length match the definition, and invert") {
  for (const std::int64_t n :
       {1, 2, 3, 8, 15, 49, 61, 64, 67, 134, 143, 1000, 2048, 4099, 6000, 65536}) {
    INFO("length " << n);
    const Tensor x = noise({n < 5000 ? 19 : 2, n});
    const Tensor some = arange(12) * 7919 % n;
    const Tensor expected = by_definition(x, some) / std::sqrt(n);
    const Tensor expected_half = by_definition(real(x), floor_divide(some, 2)) / std::sqrt(n);
    for_each_instruction_set([&] {
      for (const DType dtype : {complex128, complex64}) {
        const double tolerance = dtype == complex64 ? 5e-6 : 5e-14;
        const auto norm = fft::Norm::ortho;
        const Tensor z = x.astype(dtype);
        const Tensor spectrum = fft::fft(z, none, -1, norm);
        expect_parts(take(spectrum, some, 1), expected.astype(dtype), tolerance);
        const auto distance = [](T a, T b) { return max(abs(a - b)).item<double>(); };
        CHECK(distance(fft::fft(z[0], none, 0, norm), spectrum[0]) < tolerance);
        CHECK(distance(fft::ifft(transpose(spectrum), none, 0, norm), transpose(z)) < tolerance);
        const Tensor half = fft::rfft(real(z), none, -1, norm);
        expect_parts(take(half, floor_divide(some, 2), 1), expected_half.astype(dtype), tolerance);
        CHECK(distance(fft::irfft(half, n, -1, norm), real(z)) < tolerance);
      }
    });
  }
}

TEST_CASE("stft transforms windowed frames, centred on their samples") {
  const Tensor x = real(noise({2, 20}));
  const Tensor window = linspace(1, 2, 8, float64);
  const Tensor frames = fft::stft(x, 8, {.hop = 3, .window = window});
  CHECK(frames.shape() == Shape{2, 5, 7});
  expect_parts(frames(1, slice(), 2), by_definition(x(1, slice(2, 10)) * window, arange(5)), 1e-13);
  check_throws<ShapeError>([&] { return fft::stft(x, 64); }, {"too short"});
  check_throws<ShapeError>([&] { return fft::irfft(x[0][slice(0, 1)]); }, {"length is 0"});
}

}  // namespace tendril::testing
