#include <algorithm>
#include <cmath>
#include <functional>

#include <tendril/backend/kernels.hpp>

#include "toy.hpp"

namespace td = tendril;
namespace backend = tendril::backend;

namespace {

float* floats(const td::Tensor& tensor) { return static_cast<float*>(backend::data(tensor)); }

/// The calls that one flat loop can serve: no strides, no broadcasting, no other dtype.
bool is_flat_float32(const backend::Call& call) {
  return std::ranges::all_of(call.inputs, [&](const backend::Input& input) {
    return input->dtype() == td::float32 && backend::is_dense(*input) &&
           input->shape() == call[0].shape();
  });
}

void multiply_kernel(const backend::Call& call, std::span<td::Tensor> outputs) {
  const float* a = floats(call[0]);
  std::transform(a, a + outputs[0].size(), floats(call[1]), floats(outputs[0]), std::multiplies());
}

void tanh_kernel(const backend::Call& call, std::span<td::Tensor> outputs) {
  const float* x = floats(call[0]);
  std::transform(x, x + outputs[0].size(), floats(outputs[0]),
                 [](float v) { return std::tanh(v); });
}

}  // namespace

void toy::register_kernels() {
  backend::register_kernel("toy", "multiply", multiply_kernel, is_flat_float32);
  backend::register_kernel("toy", "tanh", tanh_kernel, is_flat_float32);
}
