// A primitive that Tendril does not have: sqrt(x² + y² + softening²). docs/op-lowering.md explains
// each part.

#include <cmath>
#include <exception>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

namespace td = tendril;
namespace backend = tendril::backend;

namespace {

struct RadiusAttributes {
  double softening = 0;
  bool operator==(const RadiusAttributes&) const = default;
};

void infer(const backend::Call& call, std::span<backend::Spec> outputs) {
  const td::DType dtype = call[0].dtype();
  if (dtype != td::float32 && dtype != td::float64) {
    throw td::DTypeError("soft_radius: it takes float32 or float64, not " +
                         std::string(td::to_string(dtype)) + "; convert the tensors with astype");
  }
  outputs[0].shape = backend::broadcast_shape(call);
  outputs[0].dtype = dtype;
}

template <class T>
void fill(const backend::Call& call, const td::Tensor& output) {
  const auto softening = static_cast<T>(call.attributes.as<RadiusAttributes>().softening);
  const std::vector<T> x = td::broadcast_to(call[0], output.shape()).to_vector<T>();
  const std::vector<T> y = td::broadcast_to(call[1], output.shape()).to_vector<T>();
  T* radius = static_cast<T*>(backend::data(output));
  for (std::size_t i = 0; i < x.size(); ++i) {
    radius[i] = std::sqrt(x[i] * x[i] + y[i] * y[i] + softening * softening);
  }
}

void cpu_kernel(const backend::Call& call, std::span<td::Tensor> outputs) {
  (outputs[0].dtype() == td::float32 ? fill<float> : fill<double>)(call, outputs[0]);
}

// d radius = (x dx + y dy) / radius
void forward(backend::Forward& rule) {
  td::Tensor sum = td::zeros_like(rule.output());
  for (std::size_t i = 0; i < 2; ++i) {
    if (rule.tangent(i).defined()) {
      sum += rule.input(i) * rule.tangent(i);
    }
  }
  rule.set_tangent(0, sum / rule.output());
}

void reverse(backend::Backward& rule) {
  const td::Tensor scaled = rule.cotangent() / rule.output();
  for (std::size_t i = 0; i < 2; ++i) {
    if (rule.needs(i)) {
      rule.add_cotangent(i, backend::sum_to_shape(scaled * rule.input(i), rule.input_sizes(i)));
    }
  }
}

void definition(const backend::Call& call, std::span<td::Tensor> outputs) {
  const double softening = call.attributes.as<RadiusAttributes>().softening;
  outputs[0] = td::sqrt(td::square(call[0]) + td::square(call[1]) + softening * softening);
}

constexpr backend::Primitive kSoftRadius{
    .name = "soft_radius",
    .infer = infer,
    .kernel = cpu_kernel,
    .definition = definition,
    .jvp = forward,
    .vjp = reverse,
    .batch = backend::broadcasting_batch,
    .residuals = {{
        {.inputs = 0b01, .outputs = 0b1},  // The derivative by x reads x and the output.
        {.inputs = 0b10, .outputs = 0b1},  // The derivative by y reads y and the output.
    }},
    .lower = backend::lower_by_definition,
};

td::Tensor soft_radius(const td::Tensor& x, const td::Tensor& y, double softening) {
  const td::DType dtype = td::result_type(x, y);
  return backend::dispatch(kSoftRadius, {x.astype(dtype), y.astype(dtype)},
                           RadiusAttributes{.softening = softening});
}

void require_close(const td::Tensor& actual, const td::Tensor& expected) {
  if (actual.shape() != expected.shape() || !td::allclose(actual, expected)) {
    throw std::runtime_error("got " + to_string(actual) + ", not " + to_string(expected));
  }
}

void test_transforms() {
  const auto radius = [](const td::Tensor& x, const td::Tensor& y) { return soft_radius(x, y, 2); };
  const td::Tensor x = td::tensor({1.0, 4.0});
  const td::Tensor y = td::tensor({{2.0}, {4.0}, {0.5}});

  require_close(radius(x, td::tensor(2)), td::sqrt(td::tensor({9.0, 24.0})));
  td::check_grads([&](const td::Tensor& own) { return radius(own, y); }, x, 2);
  td::check_grads([&](const td::Tensor& own) { return radius(x, own); }, y, 2);
  require_close(td::vmap(radius, td::in_axes(td::none, 0))(x, y), radius(x, y));
}

void test_generated_code() {
  const auto grow = td::jit([](const td::Tensor& start) {
    const auto step = [](const td::Tensor& r) {
      return std::pair(soft_radius(r, td::tensor(2.0), 2), td::none);
    };
    return td::scan(step, start, 1000).first;
  });
  const td::metrics::CounterWatch watch;
  require_close(grow(td::tensor(10.0)), td::tensor(90.0));  // 90² = 10² + 1000 (2² + 2²)
  watch.expect_changed("jit::kernels");
  std::cout << grow.program(td::tensor(10.0));
}

}  // namespace

int main() {
  try {
    test_transforms();
    test_generated_code();
    std::cout << "soft_radius passes its tests.\n";
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
