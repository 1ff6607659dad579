// Tendril's side of beside_pytorch.py. It prints the names of its workloads, and then answers each
// line "NAME SECONDS" with the seconds that one call takes, the wait for the device included.

#include <chrono>
#include <cmath>
#include <cstdint>
#include <exception>
#include <functional>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include <tendril/backend/device_module.hpp>
#include <tendril/tendril.hpp>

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

Tensor mlp_loss(const Tensors& parameters, Tensor x, const Tensor& labels) {
  for (std::size_t i = 0; i < parameters.size(); i += 2) {
    x = td::matmul(i == 0 ? x : td::relu(x), parameters[i]) + parameters[i + 1];
  }
  return td::mean(td::crossentropy(x, labels));
}

Step mlp_step() {
  const std::vector<std::int64_t> widths{784, 256, 256, 10};
  Tensors parameters;
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    parameters.push_back(normal({widths[i], widths[i + 1]}) / std::sqrt(widths[i]));
    parameters.push_back(td::zeros({widths[i + 1]}));
  }
  const auto descend = [](const Tensor& p, const Tensor& g) { return p - 0.01 * g; };
  return [=, x = normal({128, widths[0]}), labels = td::arange(128) % 10]() mutable {
    parameters = td::tree::map(descend, parameters, td::grad(mlp_loss)(parameters, x, labels));
  };
}

/// `side` is that of the large square arrays.
std::map<std::string, Setup> workloads(std::int64_t side) {
  using X = const Tensor&;
  const td::Shape large{side, side};
  const auto add = [](X a, X b) { return a + b; };
  const auto exp = [](X x) { return td::exp(x); };
  const auto sum = [](X x) { return td::sum(x); };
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
      {"mlp_step", mlp_step},
  };
}

/// Doubles the number of calls until they take long enough, which also warms up.
double seconds_per_call(const Step& step, double duration) {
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
  for (double duration = 0; std::cin >> name >> duration;) {
    std::cout << seconds_per_call(all.at(name)(), duration) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
