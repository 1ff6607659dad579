#pragma once

#include "scalar/builder.hpp"

// Elementwise ops on single elements of a dtype that `has_type` or `is_half`. They give the bits
// that the kernels do. A bool is a mask.

namespace tendril::detail::scalar {

/// A formula of one operand or of two, which have `dtype`.
Ref compute(Builder& code, std::size_t formula, DType dtype, Ref a, Ref b = kNone);

template <class F>
Ref compute(Builder& code, DType dtype, Ref a, Ref b = kNone) {
  return compute(code, formula::kIndex<F>, dtype, a, b);
}

Ref where(Builder& code, DType dtype, Ref condition, Ref a, Ref b);

/// To a half type, it is from a half type, float32 or bool.
Ref astype(Builder& code, DType to, DType from, Ref a);

/// The element that is stored at `data`.
Ref literal(Builder& code, DType dtype, const std::byte* data);

}  // namespace tendril::detail::scalar
