// Tendril's side of beside_pytorch.py. It prints the names of its workloads, and then answers each
// line "NAME SECONDS" with the seconds that one call takes, the wait for the device included,
// and the kernels and launches of a call.

#include <chrono>
#include <cmath>
#include <cstdint>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tendril/backend/device_module.hpp>
#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "gpt2/model.hpp"
#include "language/fine_tuning.hpp"

namespace td = tendril;

namespace {

using td::Tensor;
using Tensors = std::vector<Tensor>;
using Step = std::function<void()>;

/// Makes a workload's inputs, so that only one workload's take up memory at a time.
using Setup = std::function<Step()>;

Tensor normal(const td::Shape& shape, td::DType dtype = td::float32) {
  static std::uint64_t seed = 0;
  return td::random::normal(td::random::key(seed++), shape).astype(dtype);
}

Setup unary(Tensor (*op)(const Tensor&), const td::Shape& shape, td::DType dtype = td::float32) {
  return [=] { return [op, x = normal(shape, dtype)] { static_cast<void>(op(x)); }; };
}

Setup binary(Tensor (*op)(const Tensor&, const Tensor&), const td::Shape& left,
             const td::Shape& right, td::DType dtype = td::float32) {
  return [=] {
    return [op, a = normal(left, dtype), b = normal(right, dtype)] { static_cast<void>(op(a, b)); };
  };
}

Tensor mlp_loss(const std::vector<td::Param>& parameters, Tensor x, const Tensor& labels) {
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    x = td::matmul(i == 0 ? x : td::relu(x), parameters[i].value()) + parameters[i + 1].value();
  }
  return td::mean(td::crossentropy(x, labels));
}

enum class Mode { eager, jit };

/// The function, or its jitted form.
template <class Function>
Step in_mode(Mode mode, const Function& function, const Tensor& argument) {
  if (mode == Mode::eager) {
    return [=] { static_cast<void>(function(argument)); };
  }
  return [argument, fused = td::jit(function)] { static_cast<void>(fused(argument)); };
}

Step mlp_step(Mode mode) {
  const std::vector<std::int64_t> widths{784, 256, 256, 10};
  std::vector<td::Param> model;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    model.emplace_back(normal({widths[i], widths[i + 1]}) / std::sqrt(widths[i]));
    model.emplace_back(td::zeros({widths[i + 1]}, td::float32));
  }
  const auto sgd = std::make_shared<td::optim::SGD>(td::optim::SGD(model, {.learning_rate = 0.01}));
  const auto step = [=, labels = td::arange(128) % 10](const Tensor& x) {
    sgd->update(model, td::grad(mlp_loss)(model, x, labels));
    return x;
  };
  return in_mode(mode, step, normal({128, widths[0]}));
}

/// With dropout, clipping and AdamW.
Step gpt2_step(Mode mode, const gpt2::Config& config, std::int64_t length) {
  const auto model = std::make_shared<gpt2::Model>(gpt2::make_model(config, td::Rngs(0)));
  const auto adamw = std::make_shared<td::optim::AdamW>(language::make_optimizer(*model, {}));
  const auto step = [=](const Tensor& ids) { return language::train_step(*model, *adamw, ids); };
  return in_mode(mode, step,
                 td::random::randint(td::random::key(1), {2, length + 1}, 0, config.vocabulary));
}

/// In bfloat16, with a mask and a pair bias, forward and backward.
Step evoformer_grad(std::int64_t rows, std::int64_t residues) {
  const td::Shape shape{1, rows, residues, 8, 32};
  const Tensors x{normal(shape, td::bfloat16), normal(shape, td::bfloat16),
                  normal(shape, td::bfloat16), normal({1, 8, residues, residues}, td::bfloat16)};
  const auto attend = [mask = normal({1, rows, residues}) < 1.3](const Tensors& y) {
    return td::nn::evoformer_attention(y[0], y[1], y[2], mask, y[3]);
  };
  return [=, cotangent = normal(shape, td::bfloat16)] {
    static_cast<void>(td::vjp(attend, x).second(cotangent));
  };
}

/// Predators and prey, for 100 steps from each of many starts.
Step rk4_vmap(std::int64_t count) {
  const auto slope = [](const Tensor& y) {
    return td::stack({y[0] * (1.1 - 0.4 * y[1]), y[1] * (0.1 * y[0] - 0.4)});
  };
  const auto step = [=](const Tensor& y) {
    constexpr double kH = 0.01;
    const Tensor k1 = slope(y);
    const Tensor k2 = slope(y + kH / 2 * k1);
    const Tensor k3 = slope(y + kH / 2 * k2);
    const Tensor k4 = slope(y + kH * k3);
    return std::pair(y + kH / 6 * (k1 + 2 * k2 + 2 * k3 + k4), td::none);
  };
  const auto run = [=](const Tensor& start) {
    return td::scan(step, start, td::length(100)).first;
  };
  return in_mode(Mode::jit, td::vmap(run), td::abs(normal({count, 2})));
}

Tensor chain(const Tensor& x) { return td::tanh(x * 0.5 + 1) * x; }

/// `side` is that of the large square arrays. The models shrink with it, below its default.
std::map<std::string, Setup> workloads(std::int64_t side) {
  using X = const Tensor&;
  const td::Shape large{side, side};
  const auto add = [](X a, X b) { return a + b; };
  const auto exp = [](X x) { return td::exp(x); };
  const auto sum = [](X x) { return td::sum(x); };
  const bool is_full = side >= 8192;
  const gpt2::Config config =
      is_full
          ? gpt2::Config()
          : gpt2::Config{.vocabulary = 64, .layers = 1, .heads = 2, .features = 16, .hidden = 32};
  return {
      {"add_large", binary(add, large, large)},
      {"add_large_bfloat16", binary(add, large, large, td::bfloat16)},
      {"add_bias_large", binary(add, large, {side})},
      {"exp_large", unary(exp, large)},
      {"gelu_large", unary([](X x) { return td::gelu(x); }, large)},
      {"cast_large", unary([](X x) { return x.astype(td::bfloat16); }, large)},
      {"sum_large", unary(sum, large)},
      {"sum_axis0_large", unary([](X x) { return td::sum(x, 0); }, large)},
      {"sum_axis1_large", unary([](X x) { return td::sum(x, 1); }, large)},
      {"max_axis1_large", unary([](X x) { return td::max(x, 1); }, large)},
      {"transpose_large", unary([](X x) { return td::contiguous(td::transpose(x)); }, large)},
      {"softmax_large", unary([](X x) { return td::softmax(x); }, large)},
      {"layer_norm_large",
       binary([](X x, X w) { return td::layer_norm(x, w, w, 1e-5); }, large, {side})},
      {"matmul_large", binary(td::matmul, large, large)},
      {"matmul_large_bfloat16", binary(td::matmul, large, large, td::bfloat16)},
      {"add_8", binary(add, {8}, {8})},
      {"exp_8", unary(exp, {8})},
      {"sum_1024", unary(sum, {1024})},
      {"matmul_32", binary(td::matmul, {32, 32}, {32, 32})},
      {"add_strided_large",
       unary([](X x) { return x(td::slice(), td::slice(0, td::none, 2)) + 1; }, large)},
      {"chain_large_jit", [=] { return in_mode(Mode::jit, chain, normal(large)); }},
      {"topk_large", unary([](X x) { return td::topk(x, 8).values; }, large)},
      {"mlp_step", [] { return mlp_step(Mode::eager); }},
      {"mlp_step_jit", [] { return mlp_step(Mode::jit); }},
      {"gpt2_step", [=] { return gpt2_step(Mode::eager, config, side / 64); }},
      {"gpt2_step_jit", [=] { return gpt2_step(Mode::jit, config, side / 64); }},
      {"evoformer_grad_bfloat16", [=] { return evoformer_grad(side / 64, side / 32); }},
      {"rk4_vmap_jit", [=] { return rk4_vmap(side * side / 64); }},
  };
}

/// Doubles the number of calls until they take long enough.
double seconds_per_call(const Step& step, double duration) {
  // jit compiles in its first call, and makes its graphs in the next few.
  for (int call = 0; call < 8; ++call) {
    step();
  }
  for (std::int64_t calls = 1;; calls *= 2) {
    td::synchronize(td::default_device());
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t call = 0; call < calls; ++call) {
      step();
    }
    td::synchronize(td::default_device());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (calls > 1 && elapsed.count() >= duration) {
      return elapsed.count() / static_cast<double>(calls);
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "Usage: gpu_workloads MODULE SIDE. It is run by beside_pytorch.py.\n";
    return 2;
  }
  const td::DefaultDevice device(td::backend::find_device(argv[1]));
  const std::map<std::string, Setup> all = workloads(std::stoll(argv[2]));
  for (const auto& [name, setup] : all) {
    std::cout << name << ' ';
  }
  std::cout << '\n' << std::flush;

  std::string name;
  std::string prepared;
  Step step;
  for (double duration = 0; std::cin >> name >> duration;) {
    if (name != prepared) {
      step = nullptr;
      step = all.at(prepared = name)();
    }
    std::cout << seconds_per_call(step, duration);
    td::metrics::reset();
    step();
    std::cout << ' ' << td::metrics::counter("cuda::kernels") << ' '
              << td::metrics::counter("cuda::launches") << '\n'
              << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
