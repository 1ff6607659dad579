// Generated kernels and graphs.

#include <cmath>
#include <thread>

#include <tendril/backend.hpp>
#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>
#include <tendril/transforms/error_if.hpp>

#include "generated_programs.hpp"
#include "support/catch.hpp"

namespace tendril::testing {
namespace {

std::int64_t launches_of(const std::invocable auto& work) {
  const std::int64_t before = metrics::counter("cuda::launches");
  static_cast<void>(work());
  return metrics::counter("cuda::launches") - before;
}

/// Has products, so it stays several kernels.
Tensor layers(const Tensor& w, const Tensor& x) { return tanh(matmul(tanh(matmul(x, w) + 1), w)); }

}  // namespace

TEST_CASE("generated kernels give what the ops give one by one") {
  for (const Generated& program : generated_programs()) {
    INFO(program.name);
    const Tensors there = to(program.arguments, cuda());
    const Tensor expected = program.op(there).to(cpu);
    const auto fused = jit(program.op);
    const metrics::CounterWatch watch;
    // The second call is a graph, if there are several kernels.
    for (int call = 0; call < 2; ++call) {
      expect_as_on_cpu(
          [&](const Tensors& x) { return x[0].device() == cpu ? expected : fused(there); },
          program.arguments, program.tolerance);
    }
    watch.expect_changed("jit::kernels");
    CHECK(launches_of([&] { return fused(there); }) == 1);
  }
}

TEST_CASE("the same source is compiled once") {
  const Tensor x = varied({123}).to(cuda());
  const auto f = [](const Tensor& y) { return y * 1.25 - 7; };
  const std::int64_t before = metrics::counter("cuda::compilations");
  static_cast<void>(jit(f)(x));
  static_cast<void>(jit(f)(x));
  CHECK(metrics::counter("cuda::compilations") == before + 1);
}

TEST_CASE("a generated kernel reports an index out of range at the next wait") {
  const auto pick = jit([](const Tensor& x, const Tensor& i) { return take(x * 2, i) + 1; });
  const Tensor x = varied({50}).to(cuda());
  const Tensor result = pick(x, tensor({1, 77, 2}).to(cuda()));
  check_throws<IndexError>([&] { return result.to(cpu); }, {"take", "index 77", "size 50"});
  synchronize(cuda());
}

TEST_CASE("a generated loop throws the user's own error at once") {
  const auto count_down = jit([](const Tensor& start) {
    const auto step = [](const Tensor& n) {
      const auto raise = [](std::int32_t /*code*/, float /*value*/) {
        throw ValueError("the count has run out");
      };
      return std::pair(error_if(n - 1, n == 0, raise), none);
    };
    return scan(step, start, length(5)).first;
  });
  CHECK(count_down(tensor(9).to(cuda())).item<int>() == 4);
  check_throws<Error>([&] { return count_down(tensor(2).to(cuda())); }, {"has run out"});
}

TEST_CASE("a kernel that the user registers is not passed over") {
  const Tensor x = varied({40}).to(cuda());
  const auto fused = jit([](const Tensor& y) { return exp(y + 1) * 2; });
  static_cast<void>(fused(x));
  const backend::Primitive& op = backend::find_primitive("exp");
  backend::register_kernel("cuda", op, [](const backend::Call& call, std::span<Tensor> outputs) {
    outputs[0] = call[0];
  });
  const Tensor result = fused(x);
  backend::unregister_kernels("cuda", op);
  CHECK(all(result == (x + 1) * 2).item<bool>());
}

TEST_CASE("a graph follows its arguments from call to call") {
  const auto fused = jit(layers);
  const Tensor w = varied({48, 48}) / 16;
  const Tensor there = w.to(cuda());
  Tensors results;
  for (int call = 0; call < 7; ++call) {
    const Tensor x = varied({40, 48}, float32, call).to(cuda());
    const std::int64_t launches = launches_of([&] { results.push_back(fused(there, x)); });
    CHECK((call == 0 ? launches > 1 : launches == 1));
  }
  for (int call = 0; call < 7; ++call) {
    CHECK(max(abs(results[call].to(cpu) - layers(w, varied({40, 48}, float32, call)))) < 1e-5);
  }
}

TEST_CASE("threads may share a jitted function on a GPU, beside eager work") {
  const auto fused = jit(layers);
  const Tensor w = (varied({48, 48}) / 16).to(cuda());
  std::array<bool, 3> agree{true, true, true};
  {
    std::array<std::jthread, 3> threads;
    for (int index = 0; index < 3; ++index) {
      threads[index] = std::jthread([&, index] {
        const Tensor x = varied({40, 48}, float32, index).to(cuda());
        for (int round = 0; round < 5; ++round) {
          agree[index] = agree[index] && all(fused(w, x) == layers(w, x)).item<bool>();
        }
      });
    }
  }
  CHECK(agree == std::array{true, true, true});
}

TEST_CASE("a jitted step that meets a NaN starts again from the same weights and moments") {
  const auto trained_on = [](Device device, DType dtype) {
    const DefaultDevice there(device);
    std::vector<Param> model{Param(tensor({1.F, 4.F, 9.F}).astype(dtype)),
                             Param(tensor({2.F, 3.F, 5.F}).astype(dtype))};
    optim::Adam adam(model, {.learning_rate = 0.125});
    const auto step = jit([&](const Tensor& shift) {
      const auto loss = [&](const std::vector<Param>& now) {
        const Tensor x = now[0].value() + shift;
        return sum(where(x > 0, sqrt(x), 0) + square(now[1].value()));
      };
      adam.update(model, grad(loss)(model));
    });
    // Only the third has a root of a negative number.
    for (const float shift : {0.F, 0.F, -2.F, 0.F}) {
      step(tensor(shift).astype(dtype));
    }
    return concat({model[0].value(), model[1].value()}).to(cpu).astype(float32);
  };
  for (const DType dtype : {float32, bfloat16}) {
    const Tensor expected = trained_on(cpu, dtype);
    REQUIRE(all(isfinite(expected)).item<bool>());
    CHECK(max(abs(trained_on(cuda(), dtype) - expected)).item<double>() < 1e-5);
  }
}

}  // namespace tendril::testing
