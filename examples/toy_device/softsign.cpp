// A differentiable primitive that Tendril does not have.

#include <algorithm>
#include <cmath>
#include <string>

#include <tendril/backend.hpp>

#include "toy.hpp"

namespace td = tendril;
namespace backend = tendril::backend;

namespace {

void infer(const backend::Call& call, std::span<backend::Spec> outputs) {
  const td::DType dtype = call[0].dtype();
  if (dtype != td::float32 && dtype != td::float64) {
    throw td::DTypeError("softsign: it takes float32 or float64, not " +
                         std::string(td::to_string(dtype)) + "; convert the tensor with astype");
  }
  outputs[0] = backend::spec_of(call[0]);
}

template <class T>
void fill(const td::Tensor& x, const td::Tensor& out) {
  const std::span values(static_cast<T*>(backend::data(out)), static_cast<std::size_t>(out.size()));
  x.copy_to(values);  // Whatever its strides.
  std::ranges::transform(values, values.begin(), [](T v) { return v / (1 + std::abs(v)); });
}

void cpu_kernel(const backend::Call& call, std::span<td::Tensor> outputs) {
  (call[0].dtype() == td::float32 ? fill<float> : fill<double>)(call[0], outputs[0]);
}

td::Tensor slope(const td::Tensor& x) { return 1 / td::square(1 + td::abs(x)); }

void forward(backend::Forward& rule) {
  rule.set_tangent(0, rule.tangent(0) * slope(rule.input(0)));
}

void reverse(backend::Backward& rule) {
  rule.add_cotangent(0, rule.cotangent() * slope(rule.input(0)));
}

constexpr backend::Primitive kSoftsign{
    .name = "softsign",
    .infer = infer,
    .kernel = cpu_kernel,
    .jvp = forward,
    .vjp = reverse,
    .batch = backend::broadcasting_batch,
    .residuals = {{{.inputs = 0b1}}},  // `reverse` reads input 0.
};

}  // namespace

td::Tensor toy::softsign(const td::Tensor& x) { return backend::dispatch(kSoftsign, {x}); }
