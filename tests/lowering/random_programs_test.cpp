// Random programs that change shapes, index, update, loop and branch, as generated code against the
// eager result. Their numbers are integers, so the order of a sum makes no difference.

#include <algorithm>
#include <functional>
#include <random>
#include <string>

#include <tendril/tendril.hpp>

#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/same_bits.hpp"
#include "support/thread_count.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;
using Tensors = std::vector<Tensor>;
using Pair = std::pair<Tensor, Tensor>;

constexpr std::int64_t kMostElements = 30000;

/// The same seed makes the same choices, whatever transforms the tensors are under.
class Writer {
 public:
  Writer(std::uint64_t seed, int depth) : generator_(seed), depth_(depth) {}

  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(generator_() % count); }

  std::int64_t size() { return std::array{1, 2, 3, 4, 5, 7, 8, 13, 17, 33, 70, 131}[below(12)]; }

  /// Appends to `values`.
  void extend(Tensors& values, std::int64_t count) {
    while (count-- > 0) {
      const Tensor a = below(4) == 0 ? values[below(std::ssize(values))] : values.back();
      const Tensor b = values[below(std::ssize(values))];
      const Tensor next = a.ndim() == 0 ? a + like(b, {size()}) : step(a, b);
      values.push_back(
          next.size() > kMostElements || next.ndim() > 4 ? sum(next, 0).astype(a.dtype()) : next);
    }
  }

 private:
  /// Elements of `x` in any shape.
  Tensor like(T x, const Shape& shape) {
    std::int64_t count = 1;
    for (const std::int64_t each : shape) {
      count *= each;
    }
    if (x.shape() == shape) {
      return x;
    }
    const Tensor flat = flatten(x);
    return reshape(count <= x.size() ? flat[slice(0, count)] : flat[arange(count) % x.size()],
                   shape);
  }

  Tensor indices(T from, const Shape& shape, std::int64_t size) {
    return like(from, shape).astype(int64) % (2 * size) - size;
  }

  Slice any_slice(std::int64_t size) {
    const std::int64_t start = below(size);
    return below(5) == 0 ? slice(start, none, -1 - below(2))
                         : slice(start, start + 1 + below(size - start), 1 + below(4) / 3);
  }

  /// A small number, which a float holds exactly whatever is done with a few of them.
  static Tensor tamed(T x) { return x - 7 * floor_divide(x, 7) - 3; }

  /// A function that makes the same choices at each call, and keeps the shape of its first
  /// argument.
  std::function<Tensor(T, T)> inner() {
    return [seed = generator_(), depth = depth_ - 1](T a, T b) {
      Writer writer(seed, depth);
      Tensors values{b, a};
      writer.extend(values, writer.below(3));
      return tamed(writer.like(values.back(), a.shape()) + a);
    };
  }

  Tensor control(T a, T b) {
    const auto f = inner();
    const auto g = inner();
    const auto repeat = [=](T x, T y) {
      const Tensor count = tamed(sum(x));
      return while_loop([&](const Pair& s) { return s.first < count; },
                        [&](const Pair& s) { return Pair(s.first + 1, f(s.second, y)); },
                        Pair(zeros_like(count), x))
          .second;
    };
    const auto choose = [=](T x, T y) { return cond(tamed(sum(x)) > 0, f, g, x, y); };
    switch (below(7)) {
      case 0:
        return scan([&](T c, T x) { return Pair(f(c, x), g(x, c)); }, b, a[slice(0, 6)],
                    {.reverse = below(2) == 0})
            .second;
      case 1: {
        const auto swap = [&](const Pair& s) {
          return std::pair(Pair(s.second, f(s.first, s.second)), none);
        };
        return scan(swap, Pair(a, a + 1), 1 + below(4)).first.first;
      }
      case 2: {
        const auto fill = [&](T i, Tensor table) {
          const Tensor row = f(table[i - 1], b);
          return std::move(table).at(i).add(row);
        };
        return fori_loop(0, std::min<std::int64_t>(a.shape()[0], 5), fill, a);
      }
      case 3:
        return repeat(a, b);
      case 4:
        return choose(a, b);
      case 5:
        return a.size() * b.size() > kMostElements ? a : vmap(repeat, in_axes(0, none))(a, b);
      default:
        return a.size() * b.size() > kMostElements ? a : vmap(choose, in_axes(0, none))(a, b);
    }
  }

  Tensor step(T a, T b) {
    const std::int64_t axis = below(a.ndim());
    const std::int64_t length = a.shape()[axis];
    Tensor front = moveaxis(a, axis, 0);
    const auto back = [&](T x) { return moveaxis(x, 0, axis); };
    switch (below(depth_ > 0 ? 22 : 18)) {
      case 0:
        return tamed(a * like(b, a.shape()));
      case 1:
        return where(a > 0, a - 1, like(b, {a.shape()[-1]}));
      case 2:
        return tamed(expand_dims(a, -1) -
                     like(b, {std::min(size(), kMostElements / a.size() + 1)}));
      case 3:
        return back(front[any_slice(length)]) + 1;
      case 4:
        return front;
      case 5:
        return below(2) == 0 ? reshape(a, {-1, length}) : reshape(a, {length, -1});
      case 6:
        return concat({a, -a, back(front[any_slice(length)])}, axis);
      case 7:
        return a.ndim() > 2 ? roll(a, below(5), axis) - a : pad(a - 1, 1 + below(2));
      case 8:
        return tamed(sum(tamed(a), axis)).astype(a.dtype());
      case 9:
        return a - max(a, axis, keepdims);
      case 10:
        return argmin(a, axis).astype(a.dtype()) + any(a > 1, axis).astype(a.dtype());
      case 11: {
        const Tensor other = like(b, {std::min<std::int64_t>(size(), 33), a.shape()[-1]});
        return tamed(matmul(tamed(a), transpose(tamed(other))));
      }
      case 12:
        return take(a, indices(b, {std::min<std::int64_t>(size(), 17)}, length), axis);
      case 13:
        return take_along_axis(a, indices(b, a.shape(), length), axis);
      case 14: {
        const Slice part = any_slice(length);
        const Tensor values = below(2) == 0 ? front[part] * 2 : like(front, front[part].shape());
        return back(below(2) == 0 ? front.at(part).set(values) : front.at(part).add(values));
      }
      case 15: {
        const std::int64_t count = std::min<std::int64_t>(size(), 17);
        const Tensor at = indices(b, below(2) == 0 ? Shape{count} : Shape{2, count}, length);
        const Tensor values = front[flip(at)] + 1;
        return tamed(back(below(2) == 0 ? front.at(at).set(values) : front.at(at).add(values)));
      }
      case 16:
        return stack({front[0], front[-1] + 1, front[length / 2]}, -1);
      case 17:
        return tamed(cumsum(tamed(a), axis)).astype(a.dtype());
      default:
        return control(a, b);
    }
  }

  std::mt19937_64 generator_;
  int depth_;
};

void check_seed(std::uint64_t seed) {
  INFO("seed " << seed);
  Writer writer(seed, 0);
  const DType dtype = std::array{float64, float32, int64, int32}[writer.below(4)];
  Tensors arguments;
  while (arguments.size() < 2) {
    Shape shape{writer.size()};
    for (std::int64_t count = shape[0]; writer.below(3) > 0 && count < 200; count *= shape[-1]) {
      shape.push_back(writer.size());
    }
    arguments.push_back(
        random::randint(random::key(seed + arguments.size()), shape, -5, 6).astype(dtype));
  }
  const auto program = [seed](Tensors values) {
    Writer choices(seed, 2);
    choices.extend(values, 1 + choices.below(8));
    // Adding 0 drops the sign of a zero, which does depend on the order.
    return Tensors{values.back() + 0, values[choices.below(std::ssize(values))] + 0};
  };
  const Tensors expected = program(arguments);
  for_each_backend([&] {
    const auto jitted = jit(program);
    const Tensors found = jitted(arguments);
    for (std::size_t i = 0; i < found.size(); ++i) {
      const std::string problem = bit_mismatch(found[i], expected[i]);
      if (!problem.empty()) {
        UNSCOPED_INFO(problem << "\n" << jitted.program(arguments));
      }
      CHECK(problem.empty());
    }
  });
}

}  // namespace

TEST_CASE("generated code gives the eager result for random programs") {
  const ThreadCount threads(3);
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    check_seed(seed);
  }
}

TEST_CASE("generated code gives the eager result for many more", "[.][long]") {
  for (std::uint64_t seed = 2000; seed < 50000; ++seed) {
    check_seed(seed);
  }
}

}  // namespace tendril::testing
