// Ops on randomly strided and broadcast operands, against xtensor.

#include <algorithm>
#include <random>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/detail/xtensor_versions.hpp>

#include "support/catch.hpp"

namespace tendril::testing {
namespace {

using Array = xt::xarray<double>;
using Sizes = std::vector<std::size_t>;

/// The same values twice. Each library does its own slicing, from one dense source.
struct Twins {
  Tensor tensor;
  Array array;
};

class Source {
 public:
  explicit Source(unsigned seed) : engine_(seed) {}

  /// The standard distributions differ between libraries, and a seed must mean one case.
  std::size_t below(std::size_t limit) { return engine_() % limit; }

  /// Small integers, so that results are exact, seen through random offsets, steps and axis order.
  Twins strided(const Sizes& shape) {
    Sizes order;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      order.insert(order.begin() + static_cast<std::ptrdiff_t>(below(axis + 1)), axis);
    }
    Sizes whole(shape.size());
    std::vector<Index> indices(shape.size(), slice());
    xt::xstrided_slice_vector slices(shape.size());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const auto step = static_cast<std::ptrdiff_t>(1 + below(2));
      const auto low = static_cast<std::ptrdiff_t>(1 + below(2));
      const std::ptrdiff_t high = low + step * static_cast<std::ptrdiff_t>(shape[axis] - 1);
      const bool forward = below(2) == 0;
      const std::ptrdiff_t start = forward ? low : high;
      const std::ptrdiff_t stop = forward ? high + 1 : low - 1;
      whole[order[axis]] = high + 1;
      indices[order[axis]] = slice(start, stop, forward ? step : -step);
      slices[order[axis]] = xt::range(start, stop, forward ? step : -step);
    }
    Array source = Array::from_shape(whole);
    std::generate_n(source.data(), source.size(),
                    [&] { return static_cast<double>(below(19)) - 9; });
    const Array part = xt::strided_view(source, slices);
    return {transpose(index(tensor(source.data(), whole), indices), order),
            xt::transpose(part, order)};
  }

  /// A shape that broadcasts to `shape`.
  Sizes narrowed(Sizes shape) {
    shape.erase(shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(below(shape.size())));
    std::ranges::replace_if(shape, [&](std::size_t) { return below(3) == 0; }, 1);
    return shape;
  }

 private:
  std::mt19937 engine_;
};

bool same(const Tensor& actual, const Array& expected) {
  return actual.shape() == Shape(Sizes(expected.shape().begin(), expected.shape().end())) &&
         std::ranges::equal(actual.to_vector<double>(),
                            std::span(expected.data(), expected.size()));
}

}  // namespace

TEST_CASE("ops on strided and broadcast operands agree with xtensor") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    Source source(seed);
    Sizes shape(1 + source.below(4));
    std::ranges::generate(shape, [&] { return 1 + source.below(4); });
    shape[source.below(shape.size())] = 1 + source.below(35);
    const auto [x, a] = source.strided(shape);
    const auto [y, b] = source.strided(source.narrowed(shape));
    const std::size_t axis = source.below(shape.size());
    const auto signed_axis = static_cast<std::ptrdiff_t>(axis);
    // xtensor 0.24 overruns its array for a shift beyond the axis.
    const auto shift = static_cast<std::ptrdiff_t>(source.below(shape[axis]));
    const Tensor wide = broadcast_to(y, shape);
    const Array spread = xt::broadcast(b, shape);
    CAPTURE(seed, shape, axis, shift);
    CHECK(same(x, a));
    CHECK(same(y - x * y, b - a * b));
    CHECK(same(where(x < y, y, x), xt::maximum(a, b)));
    for (const auto& [t, array] : {Twins{x, a}, Twins{wide, spread}}) {
      CHECK(same(sum(t.astype(float32), axis), xt::sum(array, Sizes{axis})));
      CHECK(same(max(t, axis), xt::amax(array, Sizes{axis})));
      CHECK(same(cumsum(t.astype(int16), axis), xt::cumsum(array, signed_axis)));
      CHECK(same(roll(t, shift, axis), xt::roll(array, shift, signed_axis)));
      CHECK(same(concat({t, x}, axis), xt::concatenate(xt::xtuple(array, a), axis)));
    }
  }
}

}  // namespace tendril::testing
