#include <algorithm>
#include <sstream>

#include <tendril/solve/detail/vectors.hpp>

namespace tendril::solve::detail {

DType working_dtype(const Leaves& leaves, std::optional<DType> least) {
  for (const Tensor& leaf : leaves) {
    if (is_floating(leaf.dtype())) {
      least = result_type(least.value_or(float32), leaf.dtype());
    }
  }
  return result_type(least.value_or(default_dtype()), float32);
}

void require_one_kind(std::string_view op, const Leaves& leaves) {
  const auto is_whole = [](DType dtype) { return !is_floating(dtype) && dtype != uint32; };
  if (std::ranges::any_of(leaves, is_floating, &Tensor::dtype) &&
      std::ranges::any_of(leaves, is_whole, &Tensor::dtype)) {
    throw DTypeError(std::string(op) +
                     ": the tree has both floating and integer or bool tensors; make an unknown "
                     "floating, and capture a constant or put it in a Static");
  }
}

void require_shape(std::string_view op, const std::string& path, const Tensor& wanted,
                   const Tensor& found) {
  if (found.shape() != wanted.shape()) {
    std::ostringstream text;
    text << op << ": the function's result" << (path.empty() ? "" : " at " + path) << " has shape "
         << found.shape() << ", but its argument has " << wanted.shape() << "; they must be alike";
    throw ShapeError(text.str());
  }
}

}  // namespace tendril::solve::detail
