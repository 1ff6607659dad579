#pragma once

#include <concepts>
#include <span>

#include "base/fail.hpp"
#include "ops/layout/slice.hpp"

namespace tendril::detail {

/// Integer indices as int64. Throws DTypeError in the name of `op` for any other dtype.
Tensor index_tensor(std::string_view op, const Tensor& indices);

/// The shape that index tensors broadcast to. Throws ShapeError in the name of `op`.
Shape index_shape(std::string_view op, std::span<const backend::Input> indices);

/// The entries of `x` at the int64 `indices`, one for each axis from `where.axis` on.
Tensor gather(const Tensor& x, std::span<const Tensor> indices,
              const backend::GatherAttributes& where);

/// `take_along_axis`, with errors in the name of `op`.
Tensor gather_along(std::string_view op, const Tensor& x, const Tensor& indices, std::int64_t axis);

/// `x` with `values`, which have its dtype and the shape that `gather` gives, written there.
Tensor scatter(Update update, backend::Input x, const Tensor& values,
               std::span<const Tensor> indices, const backend::GatherAttributes& where);

/// Runs a gather or a scatter, and adds the `shape` that the user indexed to its IndexError. The
/// kernel cannot name it, since it sees the tensor sliced, rearranged or batched.
template <std::invocable Access>
Tensor naming_shape(backend::Sizes shape, const Access& access) {
  try {
    return access();
  } catch (const IndexError& error) {
    fail<IndexError>(error.what(), " in shape ", Shape(shape));
  }
}

}  // namespace tendril::detail
