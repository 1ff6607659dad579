// Methods, iteration, and what the array functions refuse.

#include <functional>
#include <ranges>

#include <tendril/backend/layout.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

template <class T>
concept MakesTensor = requires(const T& source) { tensor(source); };

// `size()` counts all elements, so whatever took a Tensor for a range would overrun it.
static_assert(!std::ranges::range<Tensor>);
static_assert(!std::convertible_to<Tensor, Shape> && !std::convertible_to<Tensor, Axes>);
static_assert(MakesTensor<std::vector<int>> && !MakesTensor<Tensor>);

}  // namespace

TEST_CASE("a loop walks the first axis, and a tensor stays one leaf and one printed value") {
  Tensor x = reshape(arange(6), {3, 2});
  CHECK(tree::leaves(x).size() == 1);
  CHECK(Catch::Detail::stringify(x) == to_string(x));
  std::vector<Tensor> rows;
  for (const Tensor& row : x) {
    rows.push_back(row);
    x = Tensor();
  }
  expect_values(stack(rows), {3, 2}, {0, 1, 2, 3, 4, 5});
  for (const Tensor& row : zeros({0, 2})) {
    FAIL_CHECK(row);
  }
  const auto product = [](const Tensor& factors) {
    Tensor total = tensor(1.F);
    for (const Tensor& factor : factors) {
      total *= factor;
    }
    return total;
  };
  expect_values(vmap(grad(product))(tensor({{2.F, 3.F}, {4.F, 5.F}})), {2, 2}, {3, 2, 5, 4});
  check_throws<ShapeError>([&] { return product(tensor(1.F)); }, {"iteration", "0-d"});
}

TEST_CASE("each elementwise method is its function, and works in place on an rvalue") {
  struct Method {
    Tensor (Tensor::*on_lvalue)() const&;
    Tensor (Tensor::*on_rvalue)() &&;
    Tensor (*function)(Operand);
  };
  using T = Tensor;
  const Tensor x = tensor({0.3F, -1.7F, 2.6F});
  for (const Method& method : std::initializer_list<Method>{{&T::abs, &T::abs, abs},
                                                            {&T::sign, &T::sign, sign},
                                                            {&T::square, &T::square, square},
                                                            {&T::sqrt, &T::sqrt, sqrt},
                                                            {&T::exp, &T::exp, exp},
                                                            {&T::log, &T::log, log},
                                                            {&T::log1p, &T::log1p, log1p},
                                                            {&T::sin, &T::sin, sin},
                                                            {&T::cos, &T::cos, cos},
                                                            {&T::tanh, &T::tanh, tanh},
                                                            {&T::sigmoid, &T::sigmoid, sigmoid},
                                                            {&T::relu, &T::relu, relu},
                                                            {&T::floor, &T::floor, floor},
                                                            {&T::ceil, &T::ceil, ceil},
                                                            {&T::round, &T::round, round}}) {
    expect_close((x.*method.on_lvalue)(), method.function(x), 0);
    Tensor owned = x * 1;
    const void* memory = backend::data(owned);
    const Tensor result = (std::move(owned).*method.on_rvalue)();
    expect_close(result, method.function(x), 0);
    CHECK(backend::data(result) == memory);
  }
  Tensor owned = x * 1;
  const void* memory = backend::data(owned);
  const Tensor chained = std::move(owned).maximum(0).minimum(2).pow(3);
  CHECK(backend::data(chained) == memory);
  expect_values(chained, {3}, {0.027, 0, 8});
  expect_values(x.maximum(0) + x.minimum(1) + x.pow(0), {3}, {1.6, -0.7, 4.6});
  expect_values(x.clip(0, none) + (-x).clip(none, 0), {3}, {0, 0, 0});
}

TEST_CASE("reductions and views chain as methods") {
  const Tensor x = tensor({{3.F, 0.F}, {-4.F, 12.F}});
  expect_values(x.square().sum().sqrt(), {}, {13});
  expect_values(stack({x.prod(1), x.mean(1), x.max(1), x.min(1), x.var(1), x.std(1)}), {6, 2},
                {0, -48, 1.5, 4, 3, 12, 0, -4, 2.25, 64, 1.5, 8});
  expect_values(concat({x.all(1, keepdims), x.any(1, keepdims)}), {4, 1}, {0, 1, 1, 1});
  expect_values(concat({x.argmax(), x.argmin(), x.argmax(0), x.argmin(0), x.argsort()}, none), {10},
                {3, 2, 0, 1, 1, 0, 1, 0, 0, 1});
  expect_values(concat({x.cumsum(), x.cumsum(1), x.sort(0)}, none), {12},
                {3, 3, -1, 11, 3, 3, -4, 8, -4, 0, 3, 12});
  expect_close(x.softmax(0) + x.log_softmax(), softmax(x, 0) + log_softmax(x));
  expect_values(x.matmul(x.transpose()).flip(0).flatten(), {4}, {-12, 160, 9, -12});
  CHECK(x.reshape({1, 4}).expand_dims(-1).squeeze(0).shape() == Shape{4, 1});
}

TEST_CASE("updates work in place on an rvalue, and index_update sets a part") {
  Tensor x = full({4}, 2.0);
  const void* memory = backend::data(x);
  x = std::move(x).at(tensor({1, 1})).multiply(3).at(slice(0, 2)).min(10).at(tensor({3})).max(5);
  expect_values(x, {4}, {2, 10, 2, 5});
  CHECK(backend::data(x) == memory);
  expect_values(x.at(x > 2).multiply(-1), {4}, {2, -10, 2, -5});
  expect_values(index_update(x, -1, 0), {4}, {2, 10, 2, 0});
  expect_values(index_update(zeros({2, 2}), {slice(), 1}, tensor({1, 2})), {2, 2}, {0, 1, 0, 2});
}

TEST_CASE("min and max updates compare wider integers by their true value") {
  expect_close(tensor({5, 6}).at(0).min(tensor(INT64_MAX)), tensor({5, 6}));
  expect_close(tensor({5, 6}, uint8).at(0).max(tensor(-1)), tensor({5, 6}, uint8));
}

TEST_CASE("a refusal names the op and what it was given") {
  const Tensor x = zeros({2, 3});
  const Tensor line = zeros({3});
  using Action = std::function<void()>;
  const auto refuses = [](const Action& action, std::initializer_list<std::string_view> parts) {
    check_throws<Error>(action, parts);
  };
  refuses([&] { finfo(int8); }, {"finfo", "int8", "iinfo"});
  refuses([&] { iinfo(x); }, {"iinfo", "float32", "finfo"});
  refuses([&] { return asarray(Tensor()); }, {"asarray"});
  refuses([&] { return empty({-1}); }, {"empty", "[-1]"});
  refuses([&] { return eye(-1, 2, 0); }, {"eye", "[-1, 2]"});
  refuses([&] { return linspace(0, 600, 2, {.endpoint = false}, uint8); }, {"linspace", "300"});
  refuses([&] { return meshgrid(line, x); }, {"meshgrid", "tensor 1", "[2, 3]"});
  refuses([&] { return tril(line); }, {"tril", "[3]"});
  refuses([&] { return onehot_like(x, arange(3)); }, {"onehot_like", "[3]", "[2, 3]"});
  refuses([&] { return onehot_like(x, tensor({0, 3})); }, {"onehot_like", "index 3", "[2, 3]"});
  refuses([&] { return flatten(x, 1, 0); }, {"flatten", "[2, 3]"});
  refuses([&] { return broadcast_arrays(x, zeros({2})); }, {"broadcast_arrays", "[2]", "[2, 3]"});
  refuses([&] { return repeat(x, -2); }, {"repeat", "-2"});
  refuses([&] { return repeat(x, tensor({1, -2}), 0); }, {"repeat", "-2"});
  refuses([&] { return repeat(x, arange(3), 0); }, {"repeat", "[3]", "[2, 3]"});
  refuses([&] { return repeat(x, line, 1); }, {"repeat", "float32"});
  refuses([&] { return repeat(x, full({3}, INT64_MAX), 1); }, {"repeat", "overflows"});
  refuses([&] { return repeat(x, tensor(UINT64_MAX)); }, {"repeat", "overflows"});
  refuses([&] { return tile(x, INT64_MAX); }, {"tile", "overflows"});
  refuses([&] { return roll(x, {1, 2}, 0); }, {"roll", "[1, 2]", "[0]"});
  refuses([&] { return roll(x, 1, 2); }, {"roll", "axis 2", "[2, 3]"});
  refuses([&] { return pad(line, {{1, 1}, {1, 1}}); }, {"pad", "2 pairs", "[3]"});
  refuses([&] { return pad(x, -1); }, {"pad", "-1"});
  refuses([&] { return pad(x, INT64_MAX); }, {"pad", "overflows"});
  refuses([&] { return pad(zeros({0}), 1, {.mode = PadMode::edge}); }, {"pad", "[0]", "constant"});
  refuses([&] { return pad(zeros({1}, uint8), 1, {.value = 300}); }, {"pad", "300", "uint8"});
  refuses([&] { return cumulative_sum(x); }, {"cumulative_sum", "[2, 3]", "name one"});
  refuses([&] { return cumprod(x, 2); }, {"cumprod", "axis 2"});
  refuses([&] { return diff(x, 0, {.n = -1}); }, {"diff", "-1"});
  refuses([&] { return diff(x, 0, {.append = line}); }, {"diff", "append", "[3]", "[2, 3]"});
  refuses([&] { return count_nonzero(x, 2); }, {"count_nonzero", "axis 2"});
  refuses([&] { return searchsorted(x, 0); }, {"searchsorted", "[2, 3]", "vmap"});
  refuses([&] { return searchsorted(line, 0, {.sorter = arange(2)}); }, {"sorter", "[2]", "[3]"});
  refuses([&] { return topk(x, 4); }, {"topk", "4", "[2, 3]"});
  refuses([&] { return topk(x, -1); }, {"topk", "-1"});
  refuses([&] { return x.at(tensor({2})).max(1); }, {"at", "index 2", "[2, 3]"});
  refuses([&] { return arange(2).at(0).multiply(0.5); }, {"at", "int64"});
  refuses([&] { return vmap(unique_values)(x); }, {"unique_values", "depends on the data"});
  const auto by_counts = [](const Tensor& counts) { return repeat(counts, counts); };
  refuses([&] { return vmap(by_counts)(ones({2, 3}, int32)); }, {"repeat", "vmap"});
}

TEST_CASE("an empty tensor costs nothing, however long its other axes are") {
  constexpr std::int64_t kLong = std::int64_t{1} << 40;
  const Tensor x = zeros({0, kLong});
  for (const Tensor& result :
       {tril(x), cumprod(x, 1), diff(x, 1, {.n = kLong / 2}), repeat(x, 2, 1), tile(x, 2),
        roll(x, 1, 1), pad(x, {{0, 0}, {1, 1}}, {.mode = PadMode::reflect}), topk(x, 3).values,
        unique_values(x), eye(0, kLong, 1), x.at(slice(), tensor({1})).multiply(2)}) {
    CHECK(result.size() == 0);
  }
}

}  // namespace tendril::testing
