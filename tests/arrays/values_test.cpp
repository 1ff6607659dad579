// Values and derivatives against NumPy and JAX, through scripts/fixtures/arrays.py.

#include <cmath>
#include <functional>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

Tensor stored(const std::string& name) {
  static const auto arrays = io::load(test_file("fixtures/arrays.npz"));
  return arrays.at(name);
}

void expect_stored(const Tensor& actual, const std::string& name) {
  INFO(name);
  expect_close(actual, stored(name), 1e-14);
}

using Function = std::function<Tensor(const Tensor&)>;

}  // namespace

TEST_CASE("casts and limits of dtypes are NumPy's") {
  const std::array dtypes{bool_,  int8,   int16,  int32,   int64,   uint8,
                          uint16, uint32, uint64, float16, float32, float64};
  std::vector<int> casts;
  for (const DType from : dtypes) {
    for (const DType to : dtypes) {
      casts.push_back(can_cast(from, to) ? 1 : 0);
    }
  }
  expect_stored(tensor(casts, {12, 12}, bool_), "can_cast");
  CHECK(can_cast(zeros({}, bfloat16), float32));
  CHECK_FALSE(can_cast(float16, bfloat16));
  for (int i = 0; i < 8; ++i) {
    CHECK(iinfo(dtypes[i + 1]).min == stored("iinfo_min")[i].item<std::int64_t>());
    CHECK(iinfo(dtypes[i + 1]).max == stored("iinfo_max")[i].item<std::uint64_t>());
  }
  int position = 0;
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const FloatInfo info = finfo(zeros({}, dtype));
    CHECK(std::vector{1.0 * info.bits, info.eps, info.max, info.min, info.smallest_normal} ==
          stored("finfo")[position++].to_vector<double>());
  }
}

TEST_CASE("dtypes have kinds, and promote with tensors and weak numbers") {
  CHECK(isdtype(uint8, DTypeKind::integral));
  CHECK(isdtype(bfloat16, {DTypeKind::boolean, DTypeKind::real_floating}));
  CHECK_FALSE(isdtype(uint8, {DTypeKind::signed_integer, DTypeKind::boolean}));
  CHECK_FALSE(isdtype(int8, DTypeKind::unsigned_integer));
  CHECK_FALSE(isdtype(bool_, DTypeKind::numeric));
  CHECK_FALSE(isdtype(int8, int16));
  CHECK(result_type(0.5, int32, zeros({}, float16)) == float16);
  CHECK(result_type(int8, uint8, bool_, 1000) == int16);
  CHECK(result_type(zeros({}, int32), 0.5) == float32);
  CHECK(result_type(bool_, true) == bool_);
}

TEST_CASE("constructors and constants follow the array API") {
  expect_close(asarray({{1, 2}, {3, 4}}, int8), reshape(arange(1, 5, int8), {2, 2}));
  expect_close(asarray(std::vector{0.0, 1.0}), arange(2, float64));
  expect_close(asarray(asarray(3), float16), full({}, 3, float16));
  expect_close(empty_like(empty({2, 3}), int8), zeros({2, 3}, int8));
  expect_values(tensor({std::log(e), std::cos(pi), -inf, nan}), {4}, {1, -1, -HUGE_VAL, NAN}, 0);
  expect_stored(eye(3, 4, 2, float64), "eye_above");
  expect_stored(eye(3, 4, -1, float64), "eye_below");
  expect_close(eye(2, 2, INT64_MAX), zeros({2, 2}));
  expect_stored(linspace(-1, 2, 7, {.endpoint = false}, float64), "linspace_open");
  expect_stored(linspace(-5, 5, 4, {.endpoint = false}, int32), "linspace_integers");
  expect_values(linspace(0, 256, 2, {.endpoint = false}, uint8), {2}, {0, 128});
  expect_stored(stack(meshgrid({arange(2), arange(3), arange(4)})), "meshgrid_xy");
  const auto [a, b, c] = meshgrid<Indexing::ij>(arange(2), arange(3), arange(4));
  expect_stored(stack({a, b, c}), "meshgrid_ij");
  expect_stored(tril(stored("x"), -1), "tril");
  expect_stored(triu(stored("x"), 2), "triu");
  expect_close(triu(stored("x"), INT64_MIN), stored("x"));
  expect_values(onehot_like(ones({2, 3}), tensor({2, 0}), 5), {2, 3}, {0, 0, 5, 5, 0, 0});
}

TEST_CASE("repetition and padding are NumPy's") {
  const Tensor x = stored("x");
  expect_stored(repeat(x, 2), "repeat_flat");
  expect_stored(repeat(x, tensor(2)), "repeat_flat");
  expect_stored(repeat(x, tensor({2, 0, 3}), 1), "repeat_counts");
  expect_stored(tile(x, {2, 3}), "tile_fewer");
  expect_stored(tile(x, {2, 1, 1, 2}), "tile_more");
  expect_stored(roll(x, 5), "roll_flat");
  expect_stored(roll(x, {-1, 6}, {1, -1}), "roll_each");
  expect_stored(roll(x, 1, {0, 2, 2}), "roll_shared");
  expect_stored(pad(x, 1, {.value = 2.5}), "pad_constant");
  expect_stored(pad(x, {{0, 3}, {7, 1}, {2, 9}}, {.mode = PadMode::reflect}), "pad_reflect");
  expect_stored(pad(x, {{0, 3}, {7, 1}, {2, 9}}, {.mode = PadMode::edge}), "pad_edge");
  expect_stored(pad(x[slice(0, 1)], {{1, 2}}, {.mode = PadMode::reflect}), "pad_single");
  CHECK(flatten(x, 1).shape() == Shape{2, 12});
  CHECK(flatten(x, 0, -2).shape() == Shape{6, 4});
  CHECK(flatten(tensor(1)).shape() == Shape{1});
  const auto [column, line] = broadcast_arrays(ones({2, 1}, int8), arange(3));
  expect_close(column, ones({2, 3}, int8));
  expect_values(line, {2, 3}, {0, 1, 2, 0, 1, 2});
}

TEST_CASE("running totals, differences and counts are NumPy's") {
  const Tensor x = stored("x");
  expect_stored(cumsum(x), "cumsum_flat");
  expect_stored(cumulative_sum(x, 1, {.include_initial = true}), "cumulative_sum");
  expect_stored(cumulative_prod(x, 0), "cumulative_prod");
  expect_stored(cumsum(x * 14, -1, {.dtype = int8}), "cumsum_int8");
  expect_values(cumulative_prod(zeros({0}), none, {.include_initial = true}), {1}, {1});
  expect_stored(diff(x, 1, {.n = 2, .prepend = tensor(1.0), .append = x(slice(), slice(0, 2))}),
                "diff");
  expect_stored(diff(x > 0), "diff_bools");
  CHECK(diff(x, 1, {.n = INT64_MAX}).shape() == Shape{2, 0, 4});
  expect_stored(count_nonzero(x > 0, {0, 2}, keepdims), "count_nonzero");
}

TEST_CASE("running sums lose nothing to the length of the axis") {
  CHECK(cumsum(full({1'000'000}, 100))[-1].item<double>() == 1e8);
  expect_values(cumsum(full({1'000'000}, 100.0))[-1], {}, {1e8}, 0);
  expect_values(cumsum(full({1'000'000, 2}, 100.0), 0)[-1], {2}, {1e8, 1e8}, 0);
  expect_values(cumsum(ones({5000}, bfloat16))[-1], {}, {4992}, 0);
  expect_values(cumsum(ones({5000}, float16))[-1], {}, {5000}, 0);
  expect_values(cumprod(tensor({0x1p100F, 0x1p100F, 0x1p-100F})), {3}, {0x1p100, inf, 0x1p100}, 0);
}

TEST_CASE("running sums are right where threads and groups of lines meet") {
  const ThreadCount threads(3);
  const Tensor lines = reshape(arange(5 * 1031), {5, 1, 1031});
  const Tensor steps = reshape(arange(1, 41), {40, 1});
  CHECK(tree::equal(cumsum(broadcast_to(lines, {5, 40, 1031}), 1), lines * steps));
}

TEST_CASE("descending orders keep ties in place and count NaN as the largest") {
  const Tensor x = stored("ties");
  const Tensor order = stored("descending");
  expect_close(argsort(x, -1, {.descending = true}), order);
  expect_close(sort(x, 0, {.descending = true, .stable = false}), x[order]);
  for (int k = 0; k <= 12; ++k) {
    const auto [values, where] = topk(expand_dims(x, 1), k, 0);
    expect_close(where, expand_dims(order[slice(0, k)], 1));
    expect_close(values, x[where(slice(), 0)](slice(), newaxis));
  }
  expect_values(topk(tensor({INT64_MAX - 1, INT64_MIN, INT64_MAX, INT64_C(0)}), 4).indices, {4},
                {2, 0, 3, 1});
  expect_values(topk(tensor({UINT64_C(1), UINT64_MAX - 1, UINT64_MAX}), 2).indices, {2}, {2, 1});
}

TEST_CASE("searchsorted places ties and NaN as NumPy does, and compares true values") {
  const Tensor x = stored("ties");
  expect_stored(searchsorted(sort(x), stored("probes")), "search_left");
  expect_stored(searchsorted(x, stored("probes"), {.side = Side::right, .sorter = argsort(x)}),
                "search_right");
  expect_values(searchsorted(tensor({1, 200}, uint8), 300), {}, {2});
  expect_values(searchsorted(tensor({1, 200}, uint8), -1), {}, {0});
  expect_values(searchsorted(tensor({1 << 24, (1 << 24) + 1}), 0x1p24 + 0.5), {}, {1});
  expect_values(searchsorted(tensor({0.1F}), 0.1, {.side = Side::right}), {}, {1});
}

TEST_CASE("the unique values keep every NaN and merge the zeros") {
  const Tensor x = reshape(stored("ties"), {3, 4});
  const auto [values, indices, inverse_indices, counts] = unique_all(x);
  expect_stored(values, "unique_values");
  expect_stored(indices, "unique_indices");
  expect_stored(inverse_indices, "unique_inverse_indices");
  expect_stored(counts, "unique_counts");
  expect_stored(unique_inverse(x).values, "unique_values");
  expect_stored(unique_inverse(x).inverse_indices, "unique_inverse_indices");
  expect_stored(unique_counts(x).values, "unique_values");
  CHECK(unique_all(zeros({2, 0})).inverse_indices.shape() == Shape{2, 0});
  expect_values(unique_all(tensor(7)).inverse_indices, {}, {0});
}

TEST_CASE("three orders of derivatives of a running product are right at zeros") {
  const Function f = [](const Tensor& x) { return sum(cumprod(x) * arange(1, 8)); };
  const Tensor x = stored("zeros");
  expect_stored(grad(f)(x), "cumprod_gradient");
  expect_stored(jacfwd(f)(x), "cumprod_gradient");
  const Function second = jacrev(Function(jacrev(f)));
  expect_stored(second(x), "cumprod_hessian");
  expect_stored(jacfwd(second)(x), "cumprod_third");
}

TEST_CASE("updates at repeated indices have JAX's derivatives at zeros and ties") {
  const auto loss = [](Tensor (At::*update)(Operand) const&) -> Function {
    return [update](const Tensor& both) {
      const At part = both[slice(0, 4)].at(stored("places"));
      return sum((part.*update)(both[slice(4, none)]) * arange(1, 5));
    };
  };
  const std::map<std::string, Function> losses{
      {"multiply", loss(&At::multiply)}, {"min", loss(&At::min)}, {"max", loss(&At::max)}};
  for (const auto& [name, f] : losses) {
    expect_stored(grad(f)(stored("both")), name + "_gradient");
    expect_stored(jacfwd(f)(stored("both")), name + "_gradient");
  }
  expect_stored(hessian(losses.at("multiply"))(stored("both")), "multiply_hessian");
}

TEST_CASE("an infinity or a NaN in an update stays in its own element") {
  const Function product = [](const Tensor& values) {
    return sum(
        ones({2, 2}, float64).at(tensor({0, 1, 0, 1}), tensor({1, 0, -1, 0})).multiply(values));
  };
  expect_values(grad(product)(tensor({inf, 2.0, 3.0, 5.0})), {4}, {3, 5, inf, 2});
  const Function largest = [](const Tensor& x) { return sum(x.at(tensor({1, 1})).max(3.0)); };
  expect_values(grad(largest)(tensor({nan, 1.0})), {2}, {1, 0});
  expect_values(zeros({2}).at(tensor({0, 0})).min(tensor({nan, -1.0})), {2}, {nan, 0});
}

}  // namespace tendril::testing
