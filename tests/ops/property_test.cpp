// Random programs under random nestings of transforms. Each level of a nesting can be computed in
// several ways, and the result must not depend on which are chosen.

#include <functional>
#include <random>
#include <string>

#include <tendril/tendril.hpp>

#include "support/backends.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/recorded.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;
using Function = std::function<Tensor(T)>;
using F = const Function&;
using Generator = std::mt19937_64;

template <class Range>
const auto& pick(const Range& choices, Generator& generator) {
  return choices[generator() % std::size(choices)];
}

/// Every value of a program broadcasts to this shape, so any step can take any two.
Tensor whole(T x) { return broadcast_to(x, {2, 3}); }

struct Step {
  const char* text;
  Tensor (*apply)(T a, T b);
};

// Each is defined everywhere, and grows slowly enough for ten of them to stay in range.
constexpr Step kSteps[]{
    {"a + b", [](T a, T b) { return a + b; }},
    {"0.5 - a - b", [](T a, T b) { return 0.5 - a - b; }},
    {"a * tanh(b)", [](T a, T b) { return a * tanh(b); }},
    {"a / (1 + b * b)", [](T a, T b) { return a / (1 + b * b); }},
    {"sin(a) * cos(b)", [](T a, T b) { return sin(a) * cos(b); }},
    {"pow(1 + sigmoid(a), sin(b))", [](T a, T b) { return pow(1 + sigmoid(a), sin(b)); }},
    {"log1p(square(a)) + exp(-b * b)", [](T a, T b) { return log1p(square(a)) + exp(-b * b); }},
    {"maximum(a, b + 0.1)", [](T a, T b) { return maximum(a, b + 0.1); }},
    {"where(a > 0.3, b, relu(a + 0.1))", [](T a, T b) { return where(a > 0.3, b, relu(a + 0.1)); }},
    {"mean(a) + b", [](T a, T b) { return mean(a) + b; }},
    {"sum(whole(a), 0)", [](T a, T) { return sum(whole(a), 0); }},
    {"max(whole(a), 1, keepdims)", [](T a, T) { return max(whole(a), 1, keepdims); }},
    {"prod(whole(cos(a)), 1, keepdims)", [](T a, T) { return prod(whole(cos(a)), 1, keepdims); }},
    {"softmax(whole(a), 0)", [](T a, T) { return softmax(whole(a), 0); }},
    {"log_softmax(whole(a))", [](T a, T) { return log_softmax(whole(a)); }},
    {"logsumexp(a)", [](T a, T) { return logsumexp(a); }},
    {"sort(whole(a))", [](T a, T) { return sort(whole(a)); }},
    {"flip(a)", [](T a, T) { return flip(a); }},
    {"reshape(transpose(whole(a)), {2, 3})",
     [](T a, T) { return reshape(transpose(whole(a)), {2, 3}); }},
    {"matmul(whole(a)[0], reshape(whole(sin(b)), {3, 2}))[1]",
     [](T a, T b) { return matmul(whole(a)[0], reshape(whole(sin(b)), {3, 2}))[1]; }},
    {"matmul(whole(a)(:, 1:), whole(cos(b)))",
     [](T a, T b) { return matmul(whole(a)(slice(), slice(1, none)), whole(cos(b))); }},
    {"stack({whole(a)[1], whole(b)[0]})",
     [](T a, T b) { return stack({whole(a)[1], whole(b)[0]}); }},
    {"take(whole(a), whole(b)[0] > 0.3, 1)",
     [](T a, T b) { return take(whole(a), (whole(b)[0] > 0.3).astype(int32), 1); }},
    {"whole(a).at(:, -1).set(sum(b))",
     [](T a, T b) { return whole(a).at(slice(), -1).set(sum(b)); }},
    {"whole(a).at(:, {2, 0, 2}).set(b)",
     [](T a, T b) { return whole(a).at(slice(), tensor({2, 0, 2})).set(b); }},
    {"whole(a).at(:, whole(a)[1] > 0.3).add(b)",
     [](T a, T b) { return whole(a).at(slice(), (whole(a)[1] > 0.3).astype(int8)).add(b); }},
};

/// A function of two values.
using Block = std::function<Tensor(T a, T b)>;

/// A way to run one or two blocks inside a loop or a branch.
struct Control {
  const char* text;
  Tensor (*apply)(const Block& f, const Block& g, T a, T b);
};

constexpr Control kControls[]{
    {"scan",
     [](const Block& f, const Block& g, T a, T b) {
       const auto step = [&](T carry, T row) {
         return std::pair(whole(sin(f(carry, row))), whole(g(carry, b))[0]);
       };
       const auto [last, rows] = scan(step, whole(a), whole(b));
       return last + rows;
     }},
    {"reversed scan of a pair",
     [](const Block& f, const Block& g, T a, T b) {
       using Pair = std::pair<Tensor, Tensor>;
       const auto step = [&](const Pair& carry) {
         return std::pair(Pair(carry.second, whole(sin(f(carry.first, b)))), none);
       };
       return g(scan(step, Pair(ones({2, 3}, float64), whole(a)), 3, {.reverse = true}).first.first,
                b);
     }},
    {"while_loop",
     [](const Block& f, const Block& /*g*/, T a, T b) {
       using Pair = std::pair<Tensor, Tensor>;
       const auto test = [&](const Pair& carry) { return carry.first < 1.1 + 1.7 * sin(sum(b)); };
       const auto step = [&](const Pair& carry) {
         return Pair(carry.first + 1, whole(sin(f(carry.second, b))));
       };
       return while_loop(test, step, Pair(tensor(0), whole(a))).second;
     }},
    {"cond",
     [](const Block& f, const Block& g, T a, T b) {
       return cond(
           sin(3 * sum(a)) > 0.1, [&](T y) { return whole(f(y, b)); },
           [&](T y) { return whole(g(b, y)); }, a);
     }},
    {"switch_",
     [](const Block& f, const Block& g, T a, T b) {
       return switch_((1.3 + 1.2 * sin(3 * sum(b))).astype(int32),
                      branches([&] { return whole(f(a, b)); }, [&] { return whole(g(a, b)); },
                               [] { return ones({2, 3}, float64); }));
     }},
    {"jit", [](const Block& f, const Block& /*g*/, T a, T b) { return jit(f)(a, b); }},
    {"remat", [](const Block& f, const Block& /*g*/, T a, T b) { return remat(f)(a, b); }},
};

/// Value 0 is the block's `b` and value 1 its `a`. A line's `a` is the latest value, so none is
/// dead, and its `b` is any. Loops and branches nest up to `depth` times.
Block random_block(Generator& generator, std::size_t length, int depth, const std::string& indent,
                   std::string& text) {
  std::vector<std::pair<Block, std::size_t>> lines;
  for (std::size_t count = 2; count < length + 2; ++count) {
    const std::size_t b = generator() % count;
    text += indent + "%" + std::to_string(count) + ", with b = %" + std::to_string(b) + ": ";
    if (depth > 0 && generator() % 2 == 0) {
      const Control& control = pick(kControls, generator);
      text += control.text;
      const Block f = random_block(generator, 1 + generator() % 2, depth - 1, indent + "f ", text);
      const Block g = random_block(generator, 1, depth - 1, indent + "g ", text);
      lines.emplace_back([=](T first, T second) { return control.apply(f, g, first, second); }, b);
    } else {
      const Step& step = pick(kSteps, generator);
      text += step.text;
      lines.emplace_back(step.apply, b);
    }
  }
  return [lines](T a, T b) {
    std::vector<Tensor> values{b, a};
    for (const auto& [apply, other] : lines) {
      values.push_back(apply(values.back(), values[other]));
    }
    return values.back();
  };
}

/// A function from [2, 3] to [2].
Function random_program(Generator& generator, int depth, std::string& text) {
  const std::size_t length = depth > 0 ? 2 + generator() % 2 : 3 + generator() % 8;
  return [block = random_block(generator, length, depth, "\n", text)](T x) {
    return sum(sin(whole(block(x, tensor({0.7, -0.4, 1.1})))), 1);
  };
}

/// The tensors like `x` that are 1 in one element, stacked.
Tensor basis(T x) {
  Shape shape{x.size()};
  shape.append(x.shape());
  return reshape(eye(x.size(), float64), shape);
}

Tensor looped(F f, T batch) {
  std::vector<Tensor> results;
  for (const Tensor& example : unstack(batch)) {
    results.push_back(f(example));
  }
  return stack(results);
}

Tensor batched(F f, T batch) { return vmap(f)(batch); }
Tensor jitted(F f, T x) { return jit(f)(x); }
Tensor gradient(F f, T x) { return grad(f)(x); }
Tensor pushed(F f, T x, T tangent) { return jvp(f, x, tangent).second; }

std::pair<Tensor, Function> with_pullback(F f, T x) { return vjp(f, x); }

// A Jacobian here is a matrix, with a row for each element of the result.

template <Tensor (*Map)(F, T)>
Tensor by_columns(F f, T x) {
  return transpose(reshape(Map([&](T v) { return pushed(f, x, v); }, basis(x)), {x.size(), -1}));
}

template <Tensor (*Map)(F, T)>
Tensor by_rows(F f, T x) {
  const auto [y, pullback] = with_pullback(f, x);
  return reshape(Map(pullback, basis(y)), {-1, x.size()});
}

Tensor forward_jacobian(F f, T x) { return reshape(jacfwd(f)(x), {-1, x.size()}); }
Tensor reverse_jacobian(F f, T x) { return reshape(jacrev(f)(x), {-1, x.size()}); }

Tensor pair_of(T x) { return stack({x, cos(x)}); }

struct Way {
  const char* name;
  Tensor (*apply)(F f, T x);
};

/// Each level makes a new function of the same argument from `f`, in any one of its ways.
const std::vector<std::vector<Way>>& levels() {
  static const std::vector<std::vector<Way>> all{
      {{"jacfwd", forward_jacobian},
       {"jacrev", reverse_jacobian},
       {"a Jacobian by vmap of jvp", by_columns<batched>},
       {"a Jacobian by a loop of jvp", by_columns<looped>},
       {"a Jacobian by vmap of a pullback", by_rows<batched>},
       {"a Jacobian by a loop of pullbacks", by_rows<looped>}},
      {{"grad", [](F f, T x) { return gradient([&](T at) { return sum(sin(f(at))); }, x); }},
       {"a gradient by vjp",
        [](F f, T x) {
          const auto [y, pullback] = with_pullback(f, x);
          return pullback(cos(y));
        }},
       {"a gradient by jacfwd",
        [](F f, T x) {
          return reshape(forward_jacobian([&](T at) { return sum(sin(f(at))); }, x), x.shape());
        }}},
      {{"jvp", [](F f, T x) { return reshape(pushed(f, x, cos(x)), {-1}); }},
       {"a tangent by jacrev",
        [](F f, T x) { return matmul(reverse_jacobian(f, x), reshape(cos(x), {-1})); }},
       {"a tangent by vjp of a pullback",
        [](F f, T x) {
          const auto [y, pullback] = with_pullback(f, x);
          return reshape(with_pullback(pullback, y).second(cos(x)), {-1});
        }}},
      {{"a loop", [](F f, T x) { return looped(f, pair_of(x)); }},
       {"vmap", [](F f, T x) { return batched(f, pair_of(x)); }},
       {"vmap on the last axis",
        [](F f, T x) {
          return moveaxis(vmap(f, in_axes(-1), out_axes(-1))(stack({x, cos(x)}, -1)), -1, 0);
        }},
       {"vmap that captures",
        [](F f, T x) {
          return batched([&](T first) { return f(where(first, x, cos(x))); },
                         tensor({true, false}));
        }}},
      {{"a call", [](F f, T x) { return f(x); }},
       {"jit", jitted},
       {"jit that captures",
        [](F f, T x) { return jitted([&](T zero) { return f(x + zero); }, zeros({}, float64)); }},
       {"a program",
        [](F f, T x) {
          return recorded([&](const std::vector<Tensor>& at) { return f(at[0]); }, {x}).value;
        }},
       {"a program that captures",
        [](F f, T x) {
          return recorded([&](const std::vector<Tensor>&) { return f(x); }, {}).value;
        }}},
  };
  return all;
}

struct Nesting {
  Function function;
  std::string text = "the program";

  void wrap(const Way& way) {
    function = [way, inner = function](T x) { return way.apply(inner, x); };
    text = way.name + (" of " + text);
  }
};

/// The programs jump where a comparison changes, and about one in 1,500 does so within the default
/// step. A wrong derivative differs at any step.
void check_beside_jumps(const Function& program, const Tensor& x) {
  try {
    check_grads(program, x);
  } catch (const GradientMismatch&) {
    check_grads(program, x, 1, {.step = 1e-7});
  }
}

void check_seed(std::uint64_t seed, int nesting) {
  Generator generator(seed);
  std::string text;
  const Function program = random_program(generator, nesting, text);
  const Tensor x = random::normal(random::key(seed), {2, 3}, float64);
  Nesting first{program};
  Nesting second{program};
  for (std::uint64_t depth = 1 + generator() % (nesting > 0 ? 3 : 4); depth > 0; --depth) {
    const std::vector<Way>& ways = pick(levels(), generator);
    const std::size_t chosen = generator() % ways.size();
    first.wrap(ways[chosen]);
    second.wrap(ways[(chosen + 1 + generator() % (ways.size() - 1)) % ways.size()]);
  }
  INFO("seed " << seed << ":" << text << "\n" << first.text << "\nagainst " << second.text);
  CHECK_NOTHROW(check_beside_jumps(program, x));
  CHECK_NOTHROW(expect_close(first.function(x), second.function(x), 1e-9));
  // Each program ends with a sum, whose order under jit is free.
  const Tensor eager = first.function(x);
  const auto check_jitted = [&] {
    CHECK_NOTHROW(expect_close(jitted(first.function, x), eager, 1e-11));
  };
  check_jitted();
  if (seed % 4 == 0) {
    for_each_backend(check_jitted);
  }
}

}  // namespace

TEST_CASE("nestings of transforms agree on random programs") {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    check_seed(seed, 0);
  }
}

TEST_CASE("nestings of transforms agree on random programs with nested loops and branches") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    check_seed(seed, 1 + static_cast<int>(seed % 3));
  }
}

TEST_CASE("nestings of transforms agree on many more random programs", "[.][long]") {
  for (std::uint64_t seed = 500; seed < 5000; ++seed) {
    check_seed(seed, static_cast<int>(seed % 4));
  }
}

}  // namespace tendril::testing
