#pragma once

#include "cpu/array_view.hpp"

namespace tendril::detail::cpu {

// Each works along the last axis of a floating `in` of any strides, and fills a dense `out` of the
// same dtype.

void softmax(const ArrayView& out, const ArrayView& in);
void log_softmax(const ArrayView& out, const ArrayView& in);

/// `out` has one element per row. An empty row, or one that is all -inf, gives -inf.
void logsumexp(const ArrayView& out, const ArrayView& in);

}  // namespace tendril::detail::cpu
