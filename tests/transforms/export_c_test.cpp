// Exported functions are compiled as strict C99, loaded, and compared with the eager result.

#include <fstream>
#include <functional>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/exported.hpp"
#include "support/folder.hpp"
#include "support/op_checks.hpp"

namespace tendril::testing {
namespace {

using T = const Tensor&;
using Pair = std::pair<Tensor, Tensor>;

void check_exported(const Binary& f, T a, T b) {
  expect_close(Exported(f, a, b)(a, b), f(a, b), a.dtype() == float32 ? 1e-5 : 1e-12);
}

Tensor noise(int seed, const Shape& shape, DType dtype = float64) {
  return random::normal(random::key(seed), shape, dtype);
}

Binary filter(int steps) {
  return [steps](T a, T x) {
    const auto step = [&](T y) {
      const Tensor root = linalg::cholesky(matmul(a, transpose(a)) + outer(y, y) + eye(3));
      const Tensor next =
          cond(y[0] > 0, [&] { return linalg::solve(root, y); }, [&] { return cos(y); });
      return Pair(next, linalg::vector_norm(next));
    };
    return mean(scan(step, x, steps).second);
  };
}

Binary halve_until_small(const WhileOptions& options) {
  return [options](T x, T rate) {
    return while_loop([](T y) { return y > 1; }, [&](T y) { return y * rate; }, x, options);
  };
}

}  // namespace

TEST_CASE("loops, branches, small systems and their gradients are exported, and loops stay loops") {
  const Tensor a = noise(0, {3, 3});
  const Tensor x = noise(1, {3});
  check_exported(jit(grad(filter(20))), a, x);
  check_exported(vmap(filter(4), in_axes(none, 0)), a, noise(2, {9, 3}));
  CHECK(Exported(grad(filter(200'000)), a, x).source().size() <
        2 * Exported(grad(filter(20)), a, x).source().size());
}

TEST_CASE("a network is exported with the weights that it has now") {
  const Param weights(noise(0, {40, 70}, float32));
  const auto f = [&](T x, T scale) {
    return softmax(gelu(matmul(tanh(x), weights.value())) * sigmoid(scale));
  };
  check_exported(f, noise(1, {5, 40}, float32), noise(2, {70}, float32));
}

TEST_CASE("integers, bools, indices and random numbers are exported") {
  check_exported([](T a, T b) { return (floor_divide(a, b) * 3 >> 1) % 5 == 1; }, arange(-20, 20),
                 arange(40) - 7);
  check_exported(
      [](T a, T b) { return a.at(b).add(tensor({-1, INT32_MIN / 2}).astype(int32)[b % 2]); },
      arange(30, int32), tensor({4, -1, 4}));
  check_exported([](T key, T on) { return where(on, random::normal(key, {3}, float64), 0); },
                 random::key(3), tensor({true, false, true}));
}

TEST_CASE("exported elementwise ops keep the bounds of the op table") {
  for (const DType dtype : {float32, float64}) {
    std::vector<Sample> samples;
    const Shapes shapes{{50}, {50}};
    for (const OpRow& row : op_table()) {
      const bool is_refused =
          row.name == "to" || row.name == "gammainc" || row.name == "a complex exponential";
      if (row.function && !is_refused && row.traits.takes(dtype) &&
          row.traits.gives(dtype) == dtype) {
        samples.push_back({row, shapes, dtype});
      }
    }
    const auto arguments_of = [](const Sample& sample, T a, T b) {
      return sample.row.calls[0].size() == 1 ? Tensors{a} : Tensors{a, b};
    };
    Tensors firsts;
    Tensors seconds;
    for (const Sample& sample : samples) {
      firsts.push_back(sample.arguments()[0]);
      seconds.push_back(sample.arguments()[1]);
    }
    const Binary all = [&](T a, T b) {
      Tensors results;
      for (const Sample& sample : samples) {
        results.push_back(
            sample.row.op(arguments_of(sample, a[results.size()], b[results.size()])));
      }
      return stack(results);
    };
    const Tensor found =
        Exported(all, stack(firsts), stack(seconds))(stack(firsts), stack(seconds));
    CHECK(samples.size() > 30);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      INFO(samples[i].row.name);
      check_value(samples[i], found[i],
                  samples[i].expected(arguments_of(samples[i], firsts[i], seconds[i])));
    }
  }
}

TEST_CASE("results may lie over arguments, and a failure leaves them as they were") {
  for (const int size : {3, 500}) {
    const Binary f = [](T x, T i) { return flip(x) + x[i]; };
    const Tensor x = noise(0, {size});
    const Exported exported(f, x, tensor(0).astype(int64));
    std::vector<double> state = x.to_vector<double>();
    std::int64_t index = size;
    CHECK(exported.call(state.data(), &index, state.data()) == 1);
    index = -1;
    CHECK(exported.call(state.data(), &index, state.data()) == 0);
    expect_close(tensor(state), f(x, tensor(-1)), 0);
  }
  std::array state{1.0, 2.0};
  const Exported exchange([](T x, T /*unused*/) { return flip(x); }, tensor({1., 2.}), tensor(0.));
  CHECK(exchange.call(state.data(), nullptr, state.data()) == 0);
  CHECK(state == std::array{2.0, 1.0});
}

TEST_CASE("the reverse derivative of a while_loop is exported if the loop has max_steps") {
  const Tensor rate = tensor(0.5);
  const Exported slope(jit(grad<1>(halve_until_small({.max_steps = 3}))), rate, rate);
  expect_values(slope(tensor(7.0), rate), {}, {3 * 7 * 0.25});
  expect_values(slope(tensor(1.5), rate), {}, {1.5});
  std::array numbers{9.0, 0.5, 0.0};
  CHECK(slope.call(numbers.data(), &numbers[1], &numbers[2]) == 1);
  check_exported(halve_until_small({}), tensor(100.0), rate);
  check_throws<TransformError>([&] { Exported(grad<1>(halve_until_small({})), rate, rate); },
                               {"while_loop", "max_steps"});
}

TEST_CASE("parameters are named after paths, whatever those hold") {
  struct State {
    Tensor position;
    std::map<std::string, Tensor> extra;
  };
  const Folder folder;
  const State state{ones({2}), {{"a b", ones({})}, {"a*/b", ones({}, int32)}}};
  export_c(
      folder / "", "advance",
      [](const State& s, int /*fixed*/, T dt) { return Pair(s.position * dt, dt); }, state, 3,
      ones({}));
  const std::string header = contents_of(folder / "advance.h");
  for (const char* part : {"const float* arg0_position, /* [2] */", "float* arg0_extra_a_b,",
                           "int32_t* arg0_extra_a_b_2,", "const float* arg2,", "  float* result_",
                           "ADVANCE_WORK_BYTES"}) {
    INFO(header << "\nshould have " << part);
    CHECK(header.find(part) != std::string::npos);
  }
}

TEST_CASE("what cannot be exported is an error that names it, and nothing is written") {
  const Folder folder;
  const auto attempt = [&](const std::string& name, const std::function<Tensor(T)>& f) {
    return [&, name, f] { export_c(folder / "code", name, f, ones({3, 3})); };
  };
  check_throws<TransformError>(attempt("f", [](T x) { return sort(x); }), {"argsort"});
  check_throws<TransformError>(attempt("f", [](T x) { return inspect_value(x); }), {"hook"});
  check_throws<TransformError>(attempt("f", [](T x) { return x.astype(float16); }), {"float16"});
  const BatchStat count(tensor(0));
  check_throws<TransformError>(attempt("f", [&](T x) { return count.set(count.value() + 1), x; }),
                               {"writes", "BatchStat"});
  for (const char* name :
       {"", "2d", "../up", "a b", "f(){}", "int", "sinf", "NAN", "size_t", "caf\xc3\xa9"}) {
    check_throws<ValueError>(attempt(name, [](T x) { return x; }), {"export_c"});
  }
  CHECK(folder.list().empty());
  expect_values(count.value(), {}, {0});
  check_throws<FileError>(
      [&] { export_c(folder.write("file", ""), "f", [](T x) { return x; }, ones({})); },
      {"export_c", "f.c"});
}

}  // namespace tendril::testing
