// Sizes at which the CPU's drivers work in blocks, change their method or use threads.

#include <cstdint>
#include <vector>

#include <tendril/core.hpp>

#include "support/catch.hpp"
#include "support/exact.hpp"
#include "support/same_bits.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

/// Small whole numbers, whose sums are exact.
Tensor numbers(const Shape& shape, DType dtype = float32, int seed = 0) {
  return random::randint(random::key(seed), shape, 0, 50).astype(dtype);
}

/// Valid for an axis of `size`; half of them count from the end.
Tensor indices(const Shape& shape, std::int64_t size) {
  return random::randint(random::key(7), shape, -size, size).astype(int64);
}

/// The same elements in row-major memory of their own.
Tensor packed(const Tensor& x) { return tensor(x.to_vector<double>(), x.shape(), x.dtype()); }

/// Where the element at `position` of `take(x, picks, axis)` comes from.
Position source_of(Position position, const Exact& picks, int axis) {
  position[axis] = picks.index({position[axis]});
  return position;
}

TEST_CASE("take and its scatters find each run, for any width and number of indices") {
  const ThreadCount threads(GENERATE(1, 3));
  const DType dtype = GENERATE(int16, float32, int64);
  const std::int64_t width = GENERATE(1, 3, 7, 9);
  const Tensor whole = numbers({3, 41, width}, dtype);
  const Tensor picks = indices({4202}, 41)(slice(none, none, -2));
  const Exact at = exact(picks);
  for (const Tensor& x : {whole, flip(whole, 2)}) {
    const Exact before = exact(x);
    const Tensor taken = take(x, picks, 1);
    const auto pick = [&](const Position& p) { return before[source_of(p, at, 1)]; };
    CHECK(mismatch(taken, tabulate(taken.shape(), pick), dtype).empty());

    const Tensor values = numbers(taken.shape(), dtype, 1);
    const Exact given = exact(values);
    Exact added = before;
    Exact replaced = before;
    for (const Position& p : positions(taken.shape())) {
      added[source_of(p, at, 1)] += given[p];
      replaced[source_of(p, at, 1)] = given[p];
    }
    CHECK(mismatch(x.at(slice(), picks).add(values), added, dtype).empty());
    CHECK(mismatch(x.at(slice(), picks).set(values), replaced, dtype).empty());
  }
}

TEST_CASE("take_along_axis follows rows that straddle blocks") {
  const ThreadCount threads(GENERATE(1, 3));
  const Shape shape = GENERATE(Shape{57, 701}, Shape{3001, 5});
  const int axis = GENERATE(0, 1);
  const Tensor x = numbers(shape);
  const Tensor picks = indices(shape, shape[axis]);
  const Exact values = exact(x);
  const Exact at = exact(picks);
  const Exact expected = tabulate(shape, [&](Position p) {
    p[axis] = at.index(p);
    return values[p];
  });
  CHECK(mismatch(take_along_axis(x, picks, axis), expected, float32).empty());
}

TEST_CASE("an index out of range is found in the last block of the last thread") {
  const ThreadCount threads(3);
  const Tensor x = numbers({100});
  const Tensor picks = indices({50'000}, 100).at(-1).set(GENERATE(100, -101));
  CHECK_THROWS_AS(take(x, picks), IndexError);
  CHECK_THROWS_AS(x.at(picks).add(1), IndexError);
}

TEST_CASE("running sums keep their lines apart, however many advance together") {
  const ThreadCount threads(GENERATE(1, 3));
  const DType dtype = GENERATE(float32, int64);
  const Shape shape = GENERATE(Shape{7, 9999, 1}, Shape{5, 5001, 3}, Shape{2, 31, 1539});
  const Tensor x = numbers(shape, dtype);
  Exact expected = exact(x);
  for (const Position& p : positions(shape)) {
    expected[p] += p[1] == 0 ? 0 : expected[{p[0], p[1] - 1, p[2]}];
  }
  CHECK(mismatch(cumsum(x, 1), expected, dtype).empty());
}

TEST_CASE("elementwise ops on large transposed operands equal those on packed ones") {
  const auto turned = [](int seed) {
    return permute_dims(numbers({37, 41, 43}, float32, seed), {2, 0, 1});
  };
  const Tensor a = turned(1);
  const Tensor b = turned(2);
  const Tensor other = permute_dims(numbers({41, 37, 43}), {2, 1, 0});
  const Tensor one = full({1, 1, 1, 1}, 2.0);
  expect_same_bits(a * b, packed(a) * packed(b));
  expect_same_bits(a < b, packed(a) < packed(b));
  expect_same_bits(3 - sqrt(a), 3 - sqrt(packed(a)));
  expect_same_bits(a - other, packed(a) - packed(other));
  expect_same_bits(a - one, packed(a) - one);
  expect_same_bits(where(a < b, a, 7), where(packed(a < b), packed(a), 7));
  expect_same_bits(reshape(a + b, {-1}), reshape(packed(a) + packed(b), {-1}));
  expect_same_bits((a + b).at(1, 2).set(-1), (packed(a) + packed(b)).at(1, 2).set(-1));
  expect_same_bits((a + b) + other, packed(a) + packed(b) + packed(other));
}

}  // namespace
}  // namespace tendril::testing
