#pragma once

#include "base/array_view.hpp"
#include "cpu/networks/softmax_kernels.hpp"

namespace tendril::detail::cpu {

// Each works along the last axis of a floating `in` of any strides, and fills a dense `out` of the
// same dtype.

void softmax(const ArrayView& out, const ArrayView& in);
void log_softmax(const ArrayView& out, const ArrayView& in);

/// `out` has one element per row. An empty row, or one that is all -inf, gives -inf.
void logsumexp(const ArrayView& out, const ArrayView& in);

/// The cotangent of the input of softmax or log_softmax. All three arrays are dense, and all
/// float32 or all float64.
void softmax_backward(SoftmaxOutput output, const ArrayView& d_in, const ArrayView& d_out,
                      const ArrayView& out);

}  // namespace tendril::detail::cpu
