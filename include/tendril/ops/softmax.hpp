#pragma once

#include <tendril/tensor.hpp>

namespace tendril {

/// `exp(x)` scaled to sum to 1 along `axis`, without overflow.
Tensor softmax(const Tensor& x, Integer axis = -1);

/// The logarithm of `softmax`, accurate where that underflows.
Tensor log_softmax(const Tensor& x, Integer axis = -1);

/// `log(sum(exp(x)))` without overflow. Where all of `x` is -inf it is -inf, with gradient 0.
Tensor logsumexp(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// The loss of each example: `logits` [..., classes] and integer `labels` [...] give [...]. Throws
/// IndexError for a label out of range.
Tensor crossentropy(const Tensor& logits, const Tensor& labels);

}  // namespace tendril
