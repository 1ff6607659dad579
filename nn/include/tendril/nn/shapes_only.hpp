#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include <tendril/tensor.hpp>

namespace tendril::nn {
namespace detail {

/// While one is alive, this thread's layers are made without values.
class ShapesOnlyScope {
 public:
  ShapesOnlyScope();
  ShapesOnlyScope(const ShapesOnlyScope&) = delete;
  ShapesOnlyScope& operator=(const ShapesOnlyScope&) = delete;
  ~ShapesOnlyScope();
};

bool makes_shapes_only();

/// What stands for a layer's tensor until it is loaded, on the default device.
Tensor unloaded(const Shape& shape, DType dtype);
bool is_unloaded(const Tensor& tensor);

}  // namespace detail

/// `make(arguments...)`, in which the parameters and running statistics of new layers get a shape,
/// a dtype and a device but no values, and take no memory. `io::load_into` gives them values; until
/// then any op on one is a TransformError. All other tensors, such as random streams, are made as
/// usual, and have the values that they would have without this.
template <class Make, class... Arguments>
  requires std::is_invocable_v<Make, Arguments...>
[[nodiscard]] auto shapes_only(Make&& make, Arguments&&... arguments) {
  const detail::ShapesOnlyScope scope;
  return std::invoke(std::forward<Make>(make), std::forward<Arguments>(arguments)...);
}

}  // namespace tendril::nn
