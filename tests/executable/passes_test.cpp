// What is removed from a program, what is kept, and in which order the rest runs.

#include <algorithm>
#include <stdexcept>

#include <tendril/backend.hpp>
#include <tendril/core.hpp>
#include <tendril/transforms/custom.hpp>
#include <tendril/transforms/grad.hpp>

#include "core/external.hpp"
#include "executable/compiled.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using backend::Call;
using backend::Primitive;
using backend::Spec;

void infer_same(const Call& call, std::span<Spec> outputs) {
  std::ranges::fill(outputs, backend::spec_of(call[0]));
}

constexpr Primitive kBarrier{
    .name = "barrier",
    .infer = infer_same,
    .shortcut = [](const Call& call) { return call[0]; },
    .kind = detail::PrimitiveKind::barrier,
};

struct EffectAttributes {
  const std::function<void(const Tensor&)>* action;
  bool operator==(const EffectAttributes&) const = default;
};

constexpr Primitive kEffect{
    .name = "effect",
    .infer = infer_same,
    .definition =
        [](const Call& call, std::span<Tensor>) {
          (*call.attributes.as<EffectAttributes>().action)(call[0]);
        },
    .has_effects = true,
};

void effect(const std::function<void(const Tensor&)>& action, const Tensor& x) {
  const backend::Input input(x);
  backend::dispatch({kEffect, {&input, 1}, EffectAttributes{&action}}, {});
}

/// A user's op that shares its name with an identity of Tendril's own.
constexpr Primitive kNamesake{
    .name = "gate",
    .infer = infer_same,
    .definition = [](const Call& call, std::span<Tensor> outputs) { outputs[0] = call[0] * 2; },
};

Tensor ramp(const Shape& shape) {
  const Tensor filled = zeros(shape);
  return reshape(arange(filled.size(), float32) / filled.size(), shape);
}

}  // namespace

TEST_CASE("dead and repeated steps are removed, constants folded and the rest fused") {
  const auto function = [](const Tensors& x) {
    static_cast<void>(exp(x[0]));
    const Tensor scale = sqrt(full({}, 4.0, float32));
    const Tensor first = sin(x[0]) * scale;
    const Tensor second = sin(x[0]) * 2;
    return Tensors{sum(first + second)};
  };
  CHECK(check_against_eager(function, {ramp({3})}) ==
        "inputs %0\n"
        "%12 = kernel(%0, of= {\n"
        "  inputs %0\n"
        "  %1 = constant float32 []\n"
        "  %2 = sin(%0)\n"
        "  %3 = multiply(%2, %1)\n"
        "  %4 = add(%3, %3)\n"
        "  %5 = sum(%4, axes=[0], keepdims=false)\n"
        "  outputs %5\n"
        "})\n"
        "outputs %12\n");
}

TEST_CASE("steps that differ in an attribute, a shape or the sign of a zero stay apart") {
  check_against_eager(
      [](const Tensors& x) {
        return Tensors{sum(x[0], 0),
                       sum(x[0], 1),
                       x[0] * 0.0,
                       x[0] * -0.0,
                       x[0] + zeros({5, 3, 3}),
                       x[0] + zeros({900, 3, 3}),
                       x[0] + ones({1, 1, 1}),
                       x[0] + 1,
                       -ones({9000}) + x[0](0, 1)};
      },
      {reshape(arange(9, float32), {3, 3})});
}

TEST_CASE("inputs, constants and one value twice may be results, and nothing need be") {
  const Tensor constant = ramp({2});
  check_against_eager(
      [&](const Tensors& x) {
        const Tensor y = x[0] + 1;
        return Tensors{y, x[0], constant, y, zeros({2}).at(0).set(x[0][1]), x[1] * 2 + 1};
      },
      {ramp({2}), zeros({0, 3})});
  CHECK(check_against_eager([](const Tensors&) { return Tensors{}; }, {}) == "inputs \noutputs \n");
}

TEST_CASE("large tensors are not folded, and a filled one is never made for a fused step") {
  const Tensor large = ramp({100'000});
  const std::string text = check_against_eager(
      [&](const Tensors& x) { return Tensors{exp(large) * x[0] + ones({100'000})}; }, {ramp({})});
  CHECK(occurrences(text, "exp(") == 1);
  CHECK(occurrences(text, "full(") == 0);

  const std::string reduced =
      check_against_eager([&](const Tensors& x) { return Tensors{sum(large) * x[0]}; }, {ramp({})});
  CHECK(occurrences(reduced, "[100000]") == 0);
}

TEST_CASE("an error among constants is thrown by each run that uses the result") {
  const auto bad = [] { return take(arange(3), tensor({7})); };
  const Executable used = compiled([&](const Tensors&) { return Tensors{bad()}; }, {});
  for (int run = 0; run < 2; ++run) {
    check_throws<IndexError>([&] { return used.run({}); }, {"index 7"});
  }
  const auto unused = [&](const Tensors&) {
    return Tensors{(static_cast<void>(bad()), ones({1}))};
  };
  expect_values(compiled(unused, {}).run({})[0], {1}, {1});
}

TEST_CASE("a constant in foreign memory is read at each run") {
  float number = 1;
  const Tensor borrowed = detail::wrap_external(&number, float32, {}, {}, nullptr);
  const Tensors x{tensor({1.f, 2.f})};
  const Executable executable =
      compiled([&](const Tensors& at) { return Tensors{at[0] * (borrowed + 1)}; }, x);
  number = 4;
  expect_values(executable.run(x)[0], {2}, {5, 10});
}

TEST_CASE("the identities of derivatives do not interrupt a group, but a namesake runs") {
  const auto clipped = custom_vjp([](const Tensor& x) { return std::pair(x * 2, cos(x)); },
                                  [](const Tensor& saved, const Tensor& d) { return saved * d; });
  const std::string text = check_against_eager(
      [&](const Tensors& x) { return Tensors{clipped(stop_gradient(sin(x[0]))) + 1}; },
      {ramp({40'000})});
  CHECK(occurrences(text, "\n  %") == 3);
  CHECK(occurrences(text, "cos") == 0);
  check_against_eager(
      [](const Tensors& x) { return Tensors{backend::dispatch(kNamesake, {x[0]})}; }, {ramp({4})});
}

TEST_CASE("no work is merged, folded or fused across a barrier") {
  const std::string text = check_against_eager(
      [](const Tensors& x) {
        const Tensor before = sin(x[0]);
        const Tensor passed = backend::dispatch(kBarrier, {ones({4})});
        return Tensors{before + sin(x[0]), exp(passed)};
      },
      {ramp({4})});
  CHECK(occurrences(text, "sin(") == 2);
  CHECK(text.find("sin(") < text.find("barrier("));
  CHECK(text.rfind("sin(") > text.find("barrier("));
  CHECK(occurrences(text, "exp(") == 1);
}

TEST_CASE("effects run in order at each run, even if repeated or on constants") {
  std::vector<float> seen;
  const std::function<void(const Tensor&)> note = [&](const Tensor& x) {
    seen.push_back(x.item<float>());
  };
  const Tensors x{tensor(2.f)};
  const Executable executable = compiled(
      [&](const Tensors& at) {
        effect(note, at[0] * 3 + 1);
        effect(note, ones({}));
        effect(note, ones({}));
        effect(note, at[0]);
        return Tensors{};
      },
      x);
  CHECK(seen.empty());
  static_cast<void>(executable.run(x));
  static_cast<void>(executable.run(x));
  CHECK(seen == std::vector<float>{7, 1, 1, 2, 7, 1, 1, 2});
}

TEST_CASE("an effect may keep its input, run the same executable, and throw") {
  const Executable* self = nullptr;
  Tensors kept;
  const std::function<void(const Tensor&)> recurse = [&](const Tensor& x) {
    if (x.item<float>() > 100) {
      throw std::overflow_error("too large");
    }
    kept.push_back(x);
    if (x.item<float>() < 4) {
      kept.push_back(self->run(Tensors{x})[0]);
    }
  };
  const Executable executable = compiled(
      [&](const Tensors& x) {
        const Tensor y = x[0] * 2 + 1;
        effect(recurse, y);
        return Tensors{y * 10 + 5};
      },
      {tensor(0.f)});
  self = &executable;
  CHECK_THROWS_AS(executable.run(Tensors{tensor(99.f)}), std::overflow_error);
  expect_values(executable.run(Tensors{tensor(1.f)})[0], {}, {35});
  expect_values(stack({kept.begin(), kept.end()}), {3}, {3, 7, 75});
}

TEST_CASE("a group waits for a product or two, but does not hoard them") {
  const Tensors x{ramp({100, 100})};
  const auto gated = [](const Tensors& at) {
    const Tensor gate = sigmoid(matmul(at[0], at[0]) + 1);
    return Tensors{gate * tanh(matmul(at[0], transpose(at[0])) + 1)};
  };
  CHECK(occurrences(check_against_eager(gated, x), "fused") == 1);

  const auto accumulated = [](const Tensors& at) {
    Tensor total = at[0];
    Tensor power = at[0];
    for (int i = 0; i < 12; ++i) {
      power = matmul(power, at[0]);
      total += power;
    }
    return Tensors{total};
  };
  CHECK(occurrences(check_against_eager(accumulated, x), "fused") == 4);
}

TEST_CASE("updates of a buffer stay in place when a step reads a view of it") {
  std::vector<const void*> addresses;
  const std::function<void(const Tensor&)> note = [&](const Tensor& x) {
    addresses.push_back(backend::data(x));
  };
  const auto function = [&](const Tensors& x) {
    Tensor buffer = x[0] + 1;
    effect(note, buffer);
    const Tensor row = buffer[1] * 2;
    buffer = buffer.at(0).set(x[1]);
    effect(note, buffer);
    return Tensors{buffer, row + 1};
  };
  const Tensors x{ramp({5000, 4}), ramp({4})};
  const Tensors results = compiled(function, x).run(x);
  CHECK(addresses.at(0) == addresses.at(1));
  check_same(results, function(x));
}

TEST_CASE("a kernel that is registered later takes the place of a fused step") {
  const Tensors x{tensor({1.f, 2.f})};
  const Executable executable = compiled(
      [](const Tensors& at) { return Tensors{2 * exp(broadcast_to(at[0] - at[0], {2, 2}))}; }, x);
  backend::register_kernel("cpu", "exp", [](const Call& call, std::span<Tensor> outputs) {
    CHECK(outputs[0].shape() == call[0].shape());
    std::fill_n(static_cast<float*>(backend::data(outputs[0])), outputs[0].size(), 7.f);
  });
  const Tensor replaced = executable.run(x)[0];
  backend::unregister_kernels("cpu", "exp");
  expect_values(replaced, {2, 2}, {14, 14, 14, 14});
  expect_values(executable.run(x)[0], {2, 2}, {2, 2, 2, 2});
}

TEST_CASE("a device runs the remaining kernels, counted, and frees what is no longer needed") {
  const Device device = deferred_device();
  const Tensors x{ramp({1000}).to(device)};
  const auto function = [](const Tensors& at) {
    static_cast<void>(at[0] + 5);
    Tensor y = at[0] * at[0] + at[0] * at[0];
    for (int i = 0; i < 10; ++i) {
      y = y * 0.5;
    }
    return Tensors{sum(tanh(y))};
  };
  const Executable executable = compiled(function, x);
  synchronize(device);
  const std::size_t before = allocated_bytes(device);
  metrics::reset();
  const Tensors results = executable.run(x);
  CHECK(metrics::counter("deferred::multiply") == 11);
  CHECK(metrics::counter("deferred::add") == 1);
  CHECK(metrics::fallback_ops() == std::vector<std::string>{"tanh"});
  synchronize(device);
  CHECK(allocated_bytes(device) == before + sizeof(float));
  check_same(results, function(x));
}

TEST_CASE("a gradient through a hundred thousand steps is one group") {
  const auto gradient = [](const Tensors& x) {
    const auto swing = [](Tensor q) {
      for (int step = 0; step < 25'000; ++step) {
        q = q - 1e-5 * sin(q);
      }
      return sum(q * q);
    };
    return Tensors{grad(swing)(x[0])};
  };
  CHECK(occurrences(check_against_eager(gradient, {ramp({8})}), "fused") == 1);
}

}  // namespace tendril::testing
