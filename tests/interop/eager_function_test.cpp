#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include <tendril/backend/primitive.hpp>
#include <tendril/interop/vector.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"

namespace td = tendril;
using td::Tensor;
using td::testing::check_throws;

namespace {

template <class T>
struct Grid {
  td::Shape shape;
  std::vector<T> cells;

  bool operator==(const Grid&) const = default;
};

/// Memory described by hand, which can be an input and never a result.
struct Window {
  td::RawView view;
};

}  // namespace

template <class T>
struct td::RawArray<Grid<T>> {
  static constexpr DType dtype = dtype_of<T>;
  static constexpr bool owns_elements = true;

  static RawView view(const Grid<T>& grid) { return {grid.cells.data(), grid.shape}; }
  static Grid<T> make(const Tensor& tensor) { return {tensor.shape(), tensor.to_vector<T>()}; }
};

template <>
struct td::RawArray<Window> {
  static constexpr DType dtype = float64;

  static RawView view(const Window& window) { return window.view; }
};

namespace {

using Doubles = std::vector<double>;
using Floats = std::vector<float>;

template <class Array>
struct Layer {
  Array w, b;
  int depth;
};

const void* address(const Tensor& tensor) { return td::backend::data(tensor); }
Doubles values(const Tensor& tensor) { return tensor.to_vector<double>(); }
Tensor twice(const Tensor& x) { return x * 2; }
Tensor inner(const Tensor& a, const Tensor& b) { return td::sum(a * b); }

TEST_CASE("as_tensors and as_raw_tensors change the leaves of containers and class templates") {
  using Raw = std::map<std::string, std::vector<Layer<Grid<float>>>>;
  const Raw raw{{"net", {{{{2, 1}, {1, 2}}, {{}, {3}}, 7}}}};

  const std::map<std::string, std::vector<Layer<Tensor>>> wrapped = td::as_tensors(raw);
  const Layer<Tensor>& layer = wrapped.at("net")[0];
  CHECK(td::tree::equal(layer, {td::tensor({{1.f}, {2.f}}), td::tensor(3.f), 7}));

  const Raw back = td::as_raw_tensors<Grid<float>>(wrapped);
  CHECK(back.at("net")[0].w == raw.at("net")[0].w);
  CHECK(back.at("net")[0].b == raw.at("net")[0].b);
  CHECK(td::as_raw_tensors<double>(std::optional(layer.b)) == 3.0);
}

TEST_CASE("conversions without a scope copy lvalues and views, and take over owning rvalues") {
  Doubles source{1, 2};
  const Tensor single = td::astensor(source);
  const Tensor viewed = td::astensor(std::span(source));
  const std::tuple<Tensor> in_tree = td::as_tensors(std::tie(source));
  source[0] = 9;
  CHECK(values(single) == Doubles{1, 2});
  CHECK(values(viewed) == Doubles{1, 2});
  CHECK(values(std::get<0>(in_tree)) == Doubles{1, 2});
  CHECK(address(td::astensor(single)) == address(single));

  std::vector<Doubles> owned{{3, 4}};
  const void* memory = owned[0].data();
  const std::vector<Tensor> taken = td::as_tensors(std::move(owned));
  CHECK(address(taken[0]) == memory);
  CHECK(values(taken[0]) == Doubles{3, 4});
}

TEST_CASE("restore unwraps exactly when the first input was raw") {
  const auto [x, restore] = td::astensor_(Floats{1, 2});
  CHECK(restore(x * 2) == Floats{2, 4});
  CHECK(restore(x, td::sum(x)) == std::tuple(Floats{1, 2}, Floats{3}));

  const auto [raw_first, unwrap] = td::astensors_(Doubles{1, 2}, x);
  CHECK(unwrap(std::get<0>(raw_first) + std::get<1>(raw_first)) == Doubles{2, 4});

  const auto [tensor_first, keep] = td::astensors_(x, Doubles{5, 6});
  const Tensor kept = keep(std::get<1>(tensor_first));
  CHECK(values(kept) == Doubles{5, 6});
}

TEST_CASE("results take the type of the widest floating raw input, or else of the first") {
  const auto add = td::eager_function(td::add);
  const Grid<std::int16_t> shorts{{2}, {1, 2}};
  const Grid<std::int64_t> longs{{2}, {10, 20}};
  const std::array<float, 2> floats{0.5, 0.25};

  CHECK(add(Floats{1, 0}, Doubles{3, 0.1}) == Doubles{4, 0.1});
  const auto [tensors, restore] = td::astensors_(Floats{1}, Doubles{0.1});
  CHECK(restore(std::get<0>(tensors) * std::get<1>(tensors)) == Doubles{0.1});
  CHECK(add(shorts, Doubles{0.5, 0.5}) == Doubles{1.5, 2.5});
  CHECK(add(shorts, longs) == Grid<std::int16_t>{{2}, {11, 22}});
  CHECK(add(std::span(floats), 1) == Floats{1.5, 1.25});
  CHECK(add(Doubles{}, 1).empty());
}

TEST_CASE("a result is left alone if an argument held a Tensor, or none held a raw array") {
  const Tensor mixed = td::eager_function(inner)(Doubles{1, 2}, td::tensor({3., 4.}));
  CHECK(mixed.item<double>() == 11);
  const Tensor made = td::eager_function([](int size) { return td::ones({size}); })(2);
  CHECK(values(made) == Doubles{1, 1});
}

TEST_CASE("a named result type is always used") {
  CHECK(td::eager_function<Floats>(twice)(td::tensor({1., 2.})) == Floats{2, 4});
  CHECK(td::eager_function<Doubles>([] { return td::arange(2); })() == Doubles{0, 1});
  CHECK(td::eager_function<double>(inner)(Floats{1, 2}, Floats{3, 4}) == 11);
}

TEST_CASE("other values pass through, in arguments and in results") {
  int calls = 0;
  const auto shared = std::make_shared<int>(5);
  const auto function = td::eager_function(
      [&](const auto& parts, const std::string& text, int& counter, std::unique_ptr<int> moved) {
        ++counter;
        CHECK(std::get<2>(parts) == shared);
        return std::tuple(std::get<1>(parts)(std::get<0>(parts)), text, 1.5, std::move(moved));
      });
  const std::tuple parts(Floats{1}, std::function(twice), shared);
  const auto [result, text, number, moved] =
      function(parts, "name", calls, std::make_unique<int>(3));
  CHECK(result == Floats{2});
  CHECK(text == "name");
  CHECK(number == 1.5);
  CHECK(*moved == 3);
  CHECK(calls == 1);
}

TEST_CASE("member functions work, and their object keeps its raw arrays") {
  struct Filter {
    Doubles taps;
    int calls = 0;

    Tensor apply(const Tensor& x) {
      ++calls;
      return x * td::astensor(taps);
    }
  };
  Filter filter{{2, 3}};
  const auto apply = td::eager_function(&Filter::apply);
  CHECK(apply(filter, Floats{1, 2}) == Floats{2, 6});
  CHECK(apply(&filter, Floats{1, 1}) == Floats{2, 3});
  CHECK(apply(std::ref(filter), Floats{0, 1}) == Floats{0, 3});
  CHECK(filter.calls == 3);
}

TEST_CASE("floating point never becomes an integer") {
  const auto halve = td::eager_function([](const Tensor& x) { return std::pair(x, x * 0.5); });
  check_throws<td::DTypeError>([&] { return halve(Grid<int>{{1}, {4}}); },
                               {"eager_function: at 1", "float32", "int32", "astype"});
  check_throws<td::DTypeError>([] { return td::as_raw_tensors<bool>(td::tensor(1.0)); }, {"bool"});
}

TEST_CASE("a finite number never becomes infinite") {
  check_throws<td::ValueError>([] { return td::as_raw_tensors<Floats>(td::tensor({1., 1e300})); },
                               {"1e+300", "float32"});
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  CHECK(td::as_raw_tensors<float>(td::tensor(double{kInfinity})) == kInfinity);
}

template <class To, class From>
void check_limit(From fits, From changes) {
  CHECK(td::as_raw_tensors<To>(td::tensor(fits)) == static_cast<To>(fits));
  check_throws<td::ValueError>([&] { return td::as_raw_tensors<To>(td::tensor(changes)); },
                               {"as_raw_tensors", std::to_string(changes)});
}

TEST_CASE("an integer keeps its value or is refused") {
  using Limits = std::numeric_limits<std::int64_t>;
  check_limit<std::int8_t>(127, 128);
  check_limit<std::int8_t>(-128, -129);
  check_limit<std::uint64_t>(0, -1);
  check_limit<std::int64_t>(std::uint64_t{Limits::max()}, std::uint64_t{1} << 63);
  check_limit<bool>(1, 2);
  check_limit<float>(16777218, 16777217);
  check_limit<double>(Limits::min(), Limits::max());
}

TEST_CASE("a result never loses a dimension") {
  const auto column = [](const Tensor& x) {
    return std::map<std::string, Tensor>{{"column", td::reshape(x, {-1, 1})}};
  };
  check_throws<td::ShapeError>([&] { return td::eager_function(column)(Floats{1, 2}); },
                               {"eager_function: at column", "[2, 1]", "std::vector"});
  check_throws<td::ShapeError>([] { return td::as_raw_tensors<float>(td::ones({1})); }, {"[1]"});
}

TEST_CASE("eager_function nests with itself and with the transforms, on either side") {
  const Doubles x{1, 2};
  const Tensor t = td::tensor({3., 4.});
  const auto square = [](const Tensor& v) { return inner(v, v); };
  const auto eager_dot = td::eager_function(inner);

  CHECK(td::eager_function(eager_dot)(x, x) == Doubles{5});
  CHECK(td::eager_function(td::grad(square))(x) == Doubles{2, 4});
  CHECK(td::eager_function(td::vmap(square))(Grid<float>{{2, 2}, {1, 2, 3, 4}}) ==
        Grid<float>{{2}, {5, 25}});
  CHECK(td::eager_function<Grid<double>>(td::hessian(square))(x) ==
        Grid<double>{{2, 2}, {2, 0, 0, 2}});

  CHECK(values(td::grad(eager_dot)(t, x)) == x);
  CHECK(values(td::vmap(eager_dot, td::in_axes(0, td::none))(t, x)) == Doubles{9, 12});
  const auto along = [&](const Tensor& v) { return eager_dot(v, x); };
  CHECK(td::jvp(along, t, t).second.item<double>() == 11);
  check_throws<td::TransformError>([&] { return td::vmap(td::eager_function<Doubles>(twice))(t); },
                                   {"eager_function", "vmap"});
}

TEST_CASE("inputs are read in place and never written") {
  const Doubles x{1, 2};
  const auto overwrite = td::eager_function([&](const Tensor& seen) {
    CHECK(address(seen) == x.data());
    return td::reshape(seen, {2}) * 10;
  });
  CHECK(overwrite(x) == Doubles{10, 20});
  CHECK(x == Doubles{1, 2});
}

TEST_CASE("borrowed storage that outlives the call is copied once for all its views") {
  Doubles x{1, 2, 3, 4};
  Tensor whole;
  Tensor tail;
  const auto keep = [&](const Tensor& seen) {
    whole = seen;
    tail = seen[td::slice(2, 4)];
  };
  SECTION("after a return") { td::eager_function(keep)(x); }
  SECTION("after an exception") {
    const auto keep_and_throw = [&](const Tensor& seen) {
      keep(seen);
      throw std::runtime_error("stop");
    };
    CHECK_THROWS_AS(td::eager_function(keep_and_throw)(x), std::runtime_error);
  }
  SECTION("as a result") {
    const auto pick = [](const Tensor& seen, const Tensor& /*other*/) {
      return std::pair(seen, seen[td::slice(2, 4)]);
    };
    std::tie(whole, tail) = td::eager_function(pick)(x, td::tensor(0));
  }
  x.assign(4, 0);
  CHECK(values(whole) == Doubles{1, 2, 3, 4});
  CHECK(values(tail) == Doubles{3, 4});
  CHECK(address(tail) == static_cast<const double*>(address(whole)) + 2);
}

TEST_CASE("a pullback outlives the raw array that it was made from") {
  Doubles x{1, 2};
  const auto linearise = [](const Tensor& at) {
    return td::vjp([](const Tensor& v) { return v * v; }, at);
  };
  const auto [squares, pullback] = td::eager_function(linearise)(x);
  x.assign(2, 0);
  CHECK(squares == Doubles{1, 4});
  CHECK(td::eager_function(pullback)(Doubles{1, 1}) == Doubles{2, 4});
}

TEST_CASE("a view may have any strides and any alignment") {
  const Doubles memory{0, 1, 2, 3, 4, 5};
  const auto check_window = [](const td::RawView& view, const Doubles& expected) {
    Tensor kept;
    td::eager_function([&](const Tensor& seen) { kept = seen; })(Window{view});
    CHECK(values(kept) == expected);
    CHECK(values(td::astensor(Window{view})) == expected);
  };
  check_window({memory.data(), {2, 3}, {1, 2}}, {0, 2, 4, 1, 3, 5});
  check_window({&memory[5], {2, 2}, {-3, -1}}, {5, 4, 2, 1});
  check_window({&memory[1], {3}, {0}}, {1, 1, 1});
  check_window({nullptr, {0, 3}}, {});

  alignas(double) std::array<std::byte, 1 + 2 * sizeof(double)> packed{};
  std::memcpy(&packed[1], &memory[4], 2 * sizeof(double));
  check_window({&packed[1], {2}}, {4, 5});
}

TEST_CASE("an impossible view is an error") {
  const double one = 1;
  const auto wrapping = [](const td::RawView& view) {
    return [view] { return td::astensor(Window{view}); };
  };
  check_throws<td::ValueError>(wrapping({nullptr, {2}}), {"astensor", "null"});
  check_throws<td::ShapeError>(wrapping({&one, {-1}}), {"negative"});
  check_throws<td::ShapeError>(wrapping({&one, {1, 1}, {1}}), {"needs 2 strides"});
  check_throws<td::ShapeError>(wrapping({&one, {3}, {std::int64_t{1} << 62}}), {"overflow"});
}

TEST_CASE("with its adapter a vector of numbers is raw, and still static data to trees") {
  const std::pair tree(td::tensor(1.0), Doubles{1, 2});
  CHECK(td::tree::leaves(tree).size() == 1);
  const Doubles numbers{1, 2};
  const Tensor wrapped = td::as_tensors(numbers);
  CHECK(values(wrapped) == numbers);
}

}  // namespace
