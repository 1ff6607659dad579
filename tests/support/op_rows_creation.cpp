// The rows of the ops that make tensors from sizes and from random keys.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

using T = const Tensors&;
using E = const Exacts&;
using P = const Position&;

constexpr Argument kWords{.high = UINT32_MAX, .dtype = uint32};

/// The argument lends the op its shape, dtype and device.
OpRow constructor(std::string name, Tensor (*op)(T), Exact (*reference)(E)) {
  return row(std::move(name), op, reference, {{{2, 3}}, {{0, 3}}});
}

/// Threefry-2x32 with 20 rounds.
std::array<std::uint32_t, 2> hash(const Exact& key, std::int64_t counter) {
  constexpr std::array kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto first = static_cast<std::uint32_t>(key.values[0]);
  const auto second = static_cast<std::uint32_t>(key.values[1]);
  const std::array<std::uint32_t, 3> keys{first, second, first ^ second ^ 0x1bd1'1bdaU};
  std::array<std::uint32_t, 2> words{first, second + static_cast<std::uint32_t>(counter)};
  for (std::uint32_t step = 1; step <= 20; ++step) {
    words[0] += words[1];
    words[1] = std::rotl(words[1], kRotations[(step - 1) % 8]) ^ words[0];
    if (const std::uint32_t injection = step / 4; step % 4 == 0) {
      words[0] += keys[injection % 3];
      words[1] += keys[(injection + 1) % 3] + injection;
    }
  }
  return words;
}

std::uint32_t word(const Exact& key, std::int64_t counter) {
  const auto [high, low] = hash(key, counter);
  return high ^ low;
}

Real unit(const Exact& key, std::int64_t counter) { return (word(key, counter) >> 9) * 0x1p-23L; }

/// The `z` with `erf(z / √2) = value`, by bisection.
Real normal_at(Real value) {
  Real z = 0;
  for (int halvings = 0; halvings < 64; ++halvings) {
    z += std::copysign(std::ldexp(4.L, -halvings),
                       value - std::erf(z / std::numbers::sqrt2_v<Real>));
  }
  return z;
}

/// A draw from the key in the first argument.
OpRow sampler(std::string name, Tensor (*op)(T), Exact (*reference)(E), DType (*gives)(DType)) {
  return row(std::move(name), op, reference, {{Shape{2}}},
             {.from = {kWords}, .gives = gives, .scale = 2});
}

std::vector<OpRow> sampler_rows() {
  return {
      sampler(
          "random::normal", [](T x) { return random::normal(x[0], {5}); },
          [](E x) {
            return tabulate({5},
                            [&](P p) { return normal_at(2 * unit(x[0], p[0]) - 1 + 0x1p-24L); });
          },
          always<float32>),
      sampler(
          "random::truncated_normal",
          [](T x) { return random::truncated_normal(x[0], -1, 1, {5}); },
          [](E x) {
            const Real reach = std::erf(1 / std::numbers::sqrt2_v<Real>);
            return tabulate({5},
                            [&](P p) { return normal_at(reach * (2 * unit(x[0], p[0]) - 1)); });
          },
          always<float32>),
      sampler(
          "random::bernoulli", [](T x) { return random::bernoulli(x[0], 0.375, {19}); },
          [](E x) { return tabulate({19}, [&](P p) { return unit(x[0], p[0]) < 0.375; }); },
          always<bool_>),
      sampler(
          "random::randint", [](T x) { return random::randint(x[0], {5}, -3, 13, int32); },
          [](E x) {
            const Exact second_key = tabulate({2}, [&](P p) { return hash(x[0], 1)[p[0]]; });
            return tabulate({5}, [&](P p) { return Real(word(second_key, p[0]) % 16) - 3; });
          },
          always<int32>),
      sampler(
          "random::categorical",
          [](T x) { return random::categorical(x[0], zeros({9, 2}).to(x[0].device())); },
          [](E x) {
            return tabulate({9},
                            [&](P p) { return unit(x[0], 2 * p[0] + 1) > unit(x[0], 2 * p[0]); });
          },
          always<int64>),
      sampler(
          "sorted random::permutation", [](T x) { return sort(random::permutation(x[0], 7)); },
          [](E) { return tabulate({7}, [](P p) { return p[0]; }); }, always<int64>),
  };
}

}  // namespace

std::vector<OpRow> creation_rows() {
  const RowTraits keys{.from = {kWords, {.high = 1000, .dtype = int32}}, .gives = always<uint32>};
  std::vector<OpRow> rows{
      constructor(
          "zeros_like", [](T x) { return zeros_like(x[0]); },
          [](E x) { return tabulate(x[0].shape, [](P) { return 0; }); }),
      constructor(
          "full_like", [](T x) { return full_like(x[0], 3); },
          [](E x) { return tabulate(x[0].shape, [](P) { return 3; }); }),
      constructor(
          "eye", [](T x) { return eye(x[0].shape()[0], 3, x[0].dtype()).to(x[0].device()); },
          [](E x) { return tabulate(x[0].shape, [](P p) { return p[0] == p[1]; }); }),
      constructor(
          "arange", [](T x) { return arange(x[0].size(), 0, -2, x[0].dtype()).to(x[0].device()); },
          [](E x) { return tabulate({x[0].values.size() / 2}, [](P p) { return 6 - 2 * p[0]; }); }),
      constructor(
          "linspace",
          [](T x) { return linspace(0, 10, x[0].size(), x[0].dtype()).to(x[0].device()); },
          [](E x) { return tabulate({x[0].values.size()}, [](P p) { return 2 * p[0]; }); }),
      row(
          "random::split", [](T x) { return random::split(x[0], 3); },
          [](E x) { return tabulate({3, 2}, [&](P p) { return hash(x[0], p[0])[p[1]]; }); },
          {{Shape{2}}}, keys),
      row(
          "random::fold_in", [](T x) { return random::fold_in(x[0], x[1]); },
          [](E x) { return tabulate({2}, [&](P p) { return hash(x[0], x[1].index({}))[p[0]]; }); },
          {{Shape{2}, Shape()}}, keys),
      row(
          "random::bits", [](T x) { return random::bits(x[0], x[1].shape()); },
          [](E x) {
            return tabulate(x[1].shape, [&](P p) { return word(x[0], 19 * p[0] + p[1]); });
          },
          {{{2}, {2, 19}}, {{2}, {0, 19}}}, keys),
      row(
          "random::uniform", [](T x) { return random::uniform(x[0], {5}); },
          [](E x) { return tabulate({5}, [&](P p) { return (word(x[0], p[0]) >> 9) * 0x1p-23; }); },
          {{Shape{2}}}, {.from = {kWords}, .gives = always<float32>}),
  };
  std::ranges::move(sampler_rows(), std::back_inserter(rows));
  return rows;
}

}  // namespace tendril::testing
