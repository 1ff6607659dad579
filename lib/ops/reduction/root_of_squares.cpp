#include <algorithm>
#include <vector>

#include <tendril/ops/moments.hpp>

#include "core/gpu.hpp"
#include "ops/family.hpp"
#include "ops/fused_on_gpu.hpp"

namespace tendril::detail {
namespace {

Tensor one_by_one(std::span<const Tensor> arrays, double divisor) {
  std::vector<Tensor> roots;
  roots.reserve(arrays.size());
  for (const Tensor& array : arrays) {
    const Tensor sizes =
        is_complex(array.dtype()) ? abs(array) : array.astype(working_dtype(array.dtype()));
    roots.push_back(root_mean_square(sizes, divisor).to(arrays[0].device()));
  }
  return roots.size() == 1 ? roots[0] : root_mean_square(stack(roots), 1);
}

/// Its attributes are MomentAttributes, of which it reads the divisor.
constexpr Primitive kRootOfSquares{
    .name = "root_of_squares",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          const bool is_wide = std::ranges::count(call.inputs, float64, [](const Input& input) {
                                 return input->dtype();
                               }) > 0;
          outputs[0].dtype = is_wide ? float64 : float32;
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          std::vector<Tensor> arrays(call.inputs.size());
          std::ranges::transform(call.inputs, arrays.begin(), &Input::operator*);
          outputs[0] = one_by_one(arrays, call.attributes.as<backend::MomentAttributes>().divisor);
        },
};

}  // namespace

const Primitive& root_of_squares_primitive() { return kRootOfSquares; }

Tensor fused_root_of_squares(std::span<const Tensor> arrays, double divisor) {
  const std::vector<Input> inputs(arrays.begin(), arrays.end());
  return dispatch({kRootOfSquares, inputs, backend::MomentAttributes{.divisor = divisor}});
}

Tensor root_of_squares(std::span<const Tensor> arrays, double divisor) {
  const Device device = arrays[0].device();
  const bool fuses = is_gpu(device) && std::ranges::all_of(arrays, [&](const Tensor& array) {
                       return array.device() == device && is_floating(array.dtype());
                     });
  return fuses ? fused_root_of_squares(arrays, divisor) : one_by_one(arrays, divisor);
}

}  // namespace tendril::detail
