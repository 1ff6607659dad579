// The expected values are NumPy's.

#include <tendril/core.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

constexpr Slice kAll = slice();

Tensor cube() { return reshape(arange(24), {2, 3, 4}); }

/// Checks `set` and `add` on the numbers 0 to 5 as [2, 3], in place and not.
void check_updates(const std::vector<Index>& indices, Operand values,
                   const std::vector<double>& set, const std::vector<double>& added) {
  const auto fresh = [] { return reshape(arange(6), {2, 3}); };
  const Tensor x = fresh();
  const At part(x, indices);
  expect_values(part.set(values), {2, 3}, set);
  expect_values(part.add(values), {2, 3}, added);
  expect_values(x, {2, 3}, {0, 1, 2, 3, 4, 5});
  expect_values(At(fresh(), indices).set(values), {2, 3}, set);
  expect_values(At(fresh(), indices).add(values), {2, 3}, added);
}

}  // namespace

TEST_CASE("integers, new axes and an ellipsis index as in NumPy") {
  const Tensor x = cube();
  expect_values(x[1], {3, 4}, {12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23});
  expect_values(x(-1, 2), {4}, {20, 21, 22, 23});
  expect_values(x(1, 2, -4), {}, {20});
  expect_values(x(ellipsis, 1), {2, 3}, {1, 5, 9, 13, 17, 21});
  expect_values(x(0, ellipsis, slice(1, 3)), {3, 2}, {1, 2, 5, 6, 9, 10});
  expect_values(x(newaxis, 1, 0, newaxis), {1, 1, 4}, {12, 13, 14, 15});
  expect_values(tensor(7)(ellipsis, newaxis), {1}, {7});
}

TEST_CASE("slices are cut to the axis as in Python") {
  const Tensor x = arange(4);
  expect_values(x[slice(3, 0, -1)], {3}, {3, 2, 1});
  expect_values(x[slice(-100, 100, 3)], {2}, {0, 3});
  expect_values(x[slice(100, -100, -3)], {2}, {3, 0});
  expect_values(x[slice(2, 2)], {0}, {});
  expect_values(x[slice(1, 3, -1)], {0}, {});
  expect_values(x[slice(none, none, -5)], {1}, {3});
  expect_values(x[slice(-5, none, -1)], {0}, {});
  expect_values(x[slice(INT64_MIN, UINT64_MAX, INT64_MAX)], {1}, {0});
  expect_values(x[slice(INT64_MAX, INT64_MIN, INT64_MIN)], {1}, {3});
}

TEST_CASE("index tensors that stand side by side keep their place") {
  const Tensor x = cube();
  const Tensor i = tensor({1, 0});
  const Tensor j = tensor({{2}, {-3}}, int8);
  expect_values(x(i, 0), {2, 4}, {12, 13, 14, 15, 0, 1, 2, 3});
  expect_values(x(i, j, 0), {2, 2}, {20, 8, 12, 0});
  expect_values(x(kAll, j, i), {2, 2, 2}, {9, 8, 1, 0, 21, 20, 13, 12});
  expect_values(x(kAll, 1, i), {2, 2}, {5, 4, 17, 16});
  expect_values(x(0, tensor(1, uint64), slice(none, none, 2)), {2}, {4, 6});
  expect_values(x(kAll, zeros({0}, int32)), {2, 0, 4}, {});
  expect_values(x(slice(none, none, -1), j, slice(1, none, 2)), {2, 2, 1, 2},
                {21, 23, 13, 15, 9, 11, 1, 3});
}

TEST_CASE("index tensors that stand apart go first, and integers count among them") {
  const Tensor x = cube();
  const Tensor i = tensor({1, 0});
  expect_values(x(i, kAll, i), {2, 3}, {13, 17, 21, 0, 4, 8});
  expect_values(x(1, kAll, i), {2, 3}, {13, 17, 21, 12, 16, 20});
  expect_values(x(i, newaxis, i, 0), {2, 1}, {16, 0});
  expect_values(x(kAll, i, ellipsis, i), {2, 2}, {5, 17, 0, 12});
}

TEST_CASE("a mask selects from the axes that it covers") {
  const Tensor x = cube();
  const Tensor mask = tensor({true, false, true});
  expect_values(x(0, mask, slice(1, 3)), {2, 2}, {1, 2, 9, 10});
  expect_values(x(tensor({{true, false, false}, {false, true, true}}), 0), {3}, {0, 16, 20});
  expect_values(x(kAll, mask, tensor({1, 0})), {2, 2}, {1, 8, 13, 20});
  expect_values(x(tensor(true), 0, 0), {1, 4}, {0, 1, 2, 3});
  expect_values(x(tensor(false), 0, 0), {0, 4}, {});
}

TEST_CASE("at writes slices, with values that broadcast") {
  const Tensor pair = tensor({10, 20});
  const Tensor padded = tensor({{{7, 8, 9}}});
  check_updates({1}, 9, {0, 1, 2, 9, 9, 9}, {0, 1, 2, 12, 13, 14});
  check_updates({kAll, slice(none, none, -2)}, pair, {20, 1, 10, 20, 4, 10},
                {20, 1, 12, 23, 4, 15});
  check_updates({newaxis, 0}, padded, {7, 8, 9, 3, 4, 5}, {7, 9, 11, 3, 4, 5});
  check_updates({slice(1, 1)}, 7, {0, 1, 2, 3, 4, 5}, {0, 1, 2, 3, 4, 5});
}

TEST_CASE("at writes through index tensors and masks") {
  const Tensor rows = tensor({1, 0});
  const Tensor columns = tensor({2, 0});
  const Tensor pair = tensor({10, 20});
  const Tensor upright = tensor({{10}, {20}});
  check_updates({rows, columns}, pair, {20, 1, 2, 3, 4, 10}, {20, 1, 2, 3, 4, 15});
  check_updates({rows, newaxis, columns}, upright, {20, 1, 2, 3, 4, 10}, {20, 1, 2, 3, 4, 15});
  check_updates({kAll, tensor({true, false, true})}, upright, {10, 1, 10, 20, 4, 20},
                {10, 1, 12, 23, 4, 25});
  check_updates({reshape(arange(6), {2, 3}) > 2}, -1, {0, 1, 2, -1, -1, -1}, {0, 1, 2, 2, 3, 4});
  check_updates({tensor(true)}, 7, {7, 7, 7, 7, 7, 7}, {7, 8, 9, 10, 11, 12});
  check_updates({tensor(false)}, 7, {0, 1, 2, 3, 4, 5}, {0, 1, 2, 3, 4, 5});
}

TEST_CASE("where an index repeats, set keeps the last value and add takes them all") {
  const Tensor values = tensor({10, 20, 30});
  check_updates({0, tensor({1, 1, -2})}, values, {0, 30, 2, 3, 4, 5}, {0, 61, 2, 3, 4, 5});
  check_updates({slice(1, none), newaxis, tensor({2, 0, 2})}, values, {0, 1, 2, 20, 4, 30},
                {0, 1, 2, 23, 4, 45});
  const Tensor first = zeros({200'000}, int64);
  expect_values(zeros({1}).at(first).set(arange(200'000)), {1}, {199'999}, 0);
  expect_values(zeros({1}, bfloat16).at(first[slice(0, 5000)]).add(1), {1}, {4992}, 0);
}

TEST_CASE("values that overlap the tensor being updated are read first") {
  Tensor x = arange(5);
  const Tensor head = x[slice(0, 4)];
  expect_values(std::move(x).at(slice(1, 5)).set(head), {5}, {0, 0, 1, 2, 3});
  x = tensor({1, 2, 0}, int64);
  const Tensor same = x;
  expect_values(std::move(x).at(same).set(same * 10), {3}, {0, 10, 20});
}

TEST_CASE("split cuts at positions as slices do") {
  const std::vector<Tensor> parts = split(arange(5), {3, 1, -1, 9});
  REQUIRE(parts.size() == 5);
  expect_values(parts[0], {3}, {0, 1, 2});
  expect_values(parts[1], {0}, {});
  expect_values(parts[2], {3}, {1, 2, 3});
  expect_values(parts[3], {1}, {4});
  expect_values(parts[4], {0}, {});
}

TEST_CASE("min and max updates compare a uint64 with a signed integer by their values") {
  const Tensor all = tensor({0, 1});
  expect_values(full({2}, 5, uint64).at(all).max(tensor({-1, 7})), {2}, {5, 7});
  const Tensor large = tensor(std::vector<std::uint64_t>{UINT64_MAX, 2});
  expect_values(full({2}, 5, int32).at(all).min(large), {2}, {5, 2});
}

}  // namespace tendril::testing
