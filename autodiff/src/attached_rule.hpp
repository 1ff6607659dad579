#pragma once

#include <functional>
#include <string_view>

#include "leaves.hpp"

// The identity primitive that gives finished results a derivative, for custom rules and remat.

namespace tendril::detail {

/// Given the saved values, it is linear in its second argument. No tensor in or out is undefined.
using LinearMap = std::function<Tensors(const Tensors& saved, const Tensors& derivatives)>;

/// One that is missing is the transpose of the other.
struct LinearMaps {
  /// From tangents of the arguments to those of the results.
  LinearMap forward{};
  /// From cotangents of the results to those of the arguments.
  LinearMap reverse{};
};

/// `results` again, as functions of `arguments` whose derivative is `maps`.
Tensors attach_rule(std::string_view op, LinearMaps maps, const Tensors& saved,
                    const Tensors& results, const Tensors& arguments);

/// Whether the tensor stands for any derivative at all, in a map whose transpose is being taken.
bool is_being_transposed(const Tensor& tensor);

}  // namespace tendril::detail
