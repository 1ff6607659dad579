// Fused groups give the bits that the eager ops give.

#include <cmath>
#include <limits>
#include <random>
#include <thread>

#include <tendril/core.hpp>

#include "base/pool.hpp"
#include "executable/compiled.hpp"
#include "support/instruction_sets.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;
using Generator = std::mt19937_64;

Tensor noise(int seed, const Shape& shape, DType dtype = float32) {
  const Tensor values = random::normal(random::key(seed), shape) * 3;
  return (is_floating(dtype) ? values : values.astype(int32)).astype(dtype);
}

Tensors chain(const Tensors& x) { return {tanh(x[0] * x[1] + 1) * x[0] - 0.5 * exp(-x[1] * x[1])}; }

template <class Range>
auto pick(const Range& choices, Generator& generator) {
  return choices[generator() % std::size(choices)];
}

Tensor numeric(T x) { return x.dtype() == bool_ ? x.astype(int8) : x; }

using Step = Tensor (*)(T a, T b);

constexpr Step kSteps[]{
    [](T a, T b) { return a + b; },
    [](T a, T b) { return numeric(a) - b; },
    [](T a, T b) { return a * b; },
    [](T a, T b) { return a / b; },
    [](T a, T) { return 2 - a; },
    [](T a, T) { return a * 0.3; },
    [](T a, T) { return a * a; },
    [](T a, T) { return tanh(a); },
    [](T a, T) { return sin(a); },
    [](T a, T b) { return a < b; },
    [](T a, T b) { return where(a > 0, a, b); },
    [](T a, T b) { return where(b > 1, 1, a); },
    [](T a, T) { return a.astype(float16); },
    [](T a, T) { return a.astype(bfloat16); },
    [](T a, T) { return a.astype(float64); },
    [](T a, T) { return a.astype(int16); },
    [](T a, T b) { return a + zeros_like(b); },
    [](T a, T b) { return -numeric(broadcast_arrays({a, b})[0]); },
    [](T a, T) { return flip(a); },
    // Either of 0 and -0 is their maximum, and adding 0 makes both the same.
    [](T a, T b) { return b * (max(a) + 0); },
    [](T a, T) { return a.ndim() == 0 ? a : a.at(0).set(1); },
};

/// Some axes of `shape` become 1, some leading ones go, and the layout is any.
Tensor random_operand(const Shape& shape, Generator& generator) {
  Shape own;
  const bool is_whole = generator() % 2 == 0;
  for (std::size_t axis = is_whole ? 0 : generator() % (shape.size() + 1); axis < shape.size();
       ++axis) {
    own.push_back(is_whole || generator() % 3 > 0 ? shape[axis] : 1);
  }
  const DType dtype = pick(
      std::array{float32, float32, float32, float64, float16, bfloat16, int32, bool_}, generator);
  Tensor x = noise(static_cast<int>(generator() % 100), own, dtype);
  switch (generator() % 6) {
    case 0:
      return transpose(contiguous(transpose(x)));
    case 1:
      return flip(x);
    case 2:
      return stack({x, x}, -1)(ellipsis, 1);
    case 3:
      return x.ndim() == 0 ? x : concat({x, x}, -1)(ellipsis, slice(0, own[-1]));
    default:
      return x;
  }
}

void check_random_program(std::uint64_t seed) {
  INFO("seed " << seed);
  Generator generator(seed);
  const std::vector<Shape> shapes{
      {},       {1, 1},    {7},          {5, 3},        {2049},
      {70, 33}, {3, 1501}, {1200, 2, 3}, {9, 4, 5, 19}, {3, 2, 3, 2, 5, 7}};
  const Shape shape = pick(shapes, generator);
  Tensors arguments;
  for (int i = 0; i < 3; ++i) {
    arguments.push_back(random_operand(shape, generator));
  }
  const Tensor constant = random_operand(shape, generator);
  const std::uint64_t program_seed = generator();
  const auto program = [&](Tensors values) {
    Generator choices(program_seed);
    values.insert(values.begin(), constant);
    for (std::uint64_t count = 2 + choices() % 24; count > 0; --count) {
      const Tensor a = choices() % 3 == 0 ? pick(values, choices) : values.back();
      const Tensor b = pick(values, choices);
      values.push_back(pick(kSteps, choices)(a, b));
    }
    return Tensors{values.back(), pick(values, choices), pick(values, choices)};
  };
  check_against_eager(program, arguments);
}

}  // namespace

TEST_CASE(
    "a chain of elementwise steps is one group or kernel, at every size and in every floating "
    "dtype") {
  const DType dtype = GENERATE(float16, bfloat16, float32, float64);
  const ThreadCount threads(3);
  for (const int size : {1, 8, 1023, 1024, 1025, 100'003}) {
    INFO(size << " of " << dtype);
    for_each_instruction_set([&] {
      const std::string text =
          check_against_eager(chain, {noise(0, {size}, dtype), noise(1, {size}, dtype)});
      CHECK(occurrences(text, "fused") + occurrences(text, "kernel") == 1);
      CHECK(occurrences(text, "\n  %") - occurrences(text.substr(text.find('{')), "constant") == 9);
    });
  }
}

TEST_CASE("arrays that no cache holds give the same bits in their shorter blocks") {
  const Tensor u = arange(2'200'001, float32) * 1e-6;
  check_against_eager(chain, {u, flip(u)});
}

TEST_CASE("a group keeps signed zeros, infinities and NaN, and never contracts to an fma") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Tensor edges = tensor({0.f, -0.f, kInfinity, -kInfinity, NAN, 1e-45f, 3e38f, 1.0001f});
  check_against_eager(
      [](const Tensors& x) {
        return Tensors{x[0] * x[1] - x[0] * x[0], (x[0] + 0) * x[1], (x[0] * 0 - x[1]) * -0.0,
                       1 / (x[0] * 1 - x[1])};
      },
      {reshape(edges, {8, 1}), edges});
}

TEST_CASE("any two arithmetic steps in a row round as they do apart") {
  static constexpr Step kArithmetic[]{
      [](T t, T x) { return t + x; }, [](T t, T x) { return x + t; },
      [](T t, T x) { return t - x; }, [](T t, T x) { return x - t; },
      [](T t, T x) { return t * x; }, [](T t, T x) { return x * t; },
      [](T t, T) { return -t; },      [](T t, T) { return square(t); },
      [](T t, T) { return t + t; },
  };
  const auto pairs = [](const Tensors& x) {
    Tensors results;
    for (const Step first : kArithmetic) {
      for (const Step second : kArithmetic) {
        // Each pair has a start of its own, or else they would share their first steps.
        const Tensor start = sin(x[0] * results.size());
        results.push_back(second(first(start, x[1]), x[2]));
      }
    }
    return results;
  };
  const DType dtype = GENERATE(float32, float64);
  const Shape second = GENERATE(Shape{}, Shape{61});
  const Shape third = GENERATE(Shape{}, Shape{61});
  for_each_instruction_set([&] {
    check_against_eager(pairs,
                        {noise(0, {61}, dtype), noise(1, second, dtype), noise(2, third, dtype)});
  });
}

TEST_CASE("rows, columns and scalars broadcast inside a group, on several threads") {
  const ThreadCount threads(3);
  const auto normalize = [](const Tensors& x) {
    const Tensor y = (x[0] - x[1]) * x[2] + x[3];
    return Tensors{where(y > x[3], y, x[2]), (y < 0).astype(float64)};
  };
  for (const int columns : {1, 3, 64, 100, 1500}) {
    const int rows = 150'000 / columns;
    const std::string text = check_against_eager(
        normalize,
        {noise(0, {rows, columns}), noise(1, {rows, 1}), noise(2, {columns}), noise(3, {})});
    CHECK(occurrences(text, "fused") == 1);
  }
}

TEST_CASE("one executable takes its inputs in any layout") {
  const Tensor u = noise(0, {90, 70});
  const Tensor v = noise(1, {90, 70});
  const Executable executable = compiled(chain, {u, v});
  for (const Tensor& other : {transpose(contiguous(transpose(u))), flip(u), flip(u, 0),
                              broadcast_to(u[0], u.shape()), broadcast_to(u(0, 0), u.shape())}) {
    check_same(executable.run(Tensors{other, v}), chain({other, v}));
  }
}

TEST_CASE("random programs give the eager bits") {
  for (std::uint64_t seed = 0; seed < 600; ++seed) {
    check_random_program(seed);
  }
}

TEST_CASE("many more random programs give the eager bits", "[.][long]") {
  for (std::uint64_t seed = 600; seed < 10'000; ++seed) {
    check_random_program(seed);
  }
}

TEST_CASE("a result overwrites an intermediate only if nothing else can see it") {
  const auto function = [](const Tensors& x) {
    const Tensor product = matmul(x[0], x[0]);
    const Tensor seen = transpose(product);
    const Tensor other = matmul(x[0], seen);
    const Tensor early = other + 1;
    return Tensors{exp(product * 0.01), seen, early, early * other, sin(reshape(x[0], {-1}) + 1)};
  };
  const Tensor x = noise(0, {70, 70});
  check_against_eager(function, {x});
  check_same({x}, {noise(0, {70, 70})});
}

TEST_CASE("a sum of very many large tensors is cut into groups") {
  Tensors terms;
  for (int i = 0; i < 100; ++i) {
    terms.push_back(noise(i, {5000}));
  }
  const auto total = [](const Tensors& x) {
    Tensor sum = x[0];
    for (const Tensor& term : x) {
      sum += term;
    }
    return Tensors{sum};
  };
  CHECK(occurrences(check_against_eager(total, terms), "fused") == 4);
}

TEST_CASE("several threads run one executable at once") {
  const Executable executable = compiled(chain, {zeros({50, 60}), zeros({60})});
  std::array<std::string, 4> problems;
  {
    std::array<std::jthread, problems.size()> threads;
    for (std::size_t own = 0; own < problems.size(); ++own) {
      threads[own] = std::jthread([&, own] {
        const Tensors x{noise(static_cast<int>(own), {50, 60}), noise(9, {60})};
        const Tensor expected = chain(x)[0];
        for (int round = 0; round < 500; ++round) {
          problems[own] += bit_mismatch(executable.run(x)[0], expected);
        }
      });
    }
  }
  CHECK(problems == std::array<std::string, 4>{});
}

TEST_CASE("a steady run takes no block from the system") {
  const auto layer = [](const Tensors& x) { return Tensors{sum(tanh(matmul(x[0], x[0]) + x[1]))}; };
  const Tensors x{noise(0, {9, 9}), noise(1, {9})};
  const Executable executable = compiled(layer, x);
  static_cast<void>(executable.run(x));
  const std::int64_t before = detail::system_block_count();
  static_cast<void>(executable.run(x));
  CHECK((detail::system_block_count() == before) == detail::caches_blocks());
}

}  // namespace tendril::testing
