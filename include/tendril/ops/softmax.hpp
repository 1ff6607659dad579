#pragma once

#include <optional>

#include <tendril/tensor.hpp>

namespace tendril {

/// `exp(x)` scaled to sum to 1 along `axis`, without overflow.
Tensor softmax(const Tensor& x, Integer axis = -1);

/// The logarithm of `softmax`, accurate where that underflows.
Tensor log_softmax(const Tensor& x, Integer axis = -1);

/// `log(sum(exp(x)))` without overflow. Where all of `x` is -inf it is -inf, with gradient 0.
Tensor logsumexp(const Tensor& x, const Axes& axes = none, KeepDims keep = {});

/// The loss of each example: `logits` [..., classes] and integer `labels` [...] give [...]. Throws
/// IndexError for a label that is negative or too large.
Tensor crossentropy(const Tensor& logits, const Tensor& labels);

/// The sum along `axis` of `softmax(p) * (log_softmax(p) - log_softmax(q))`; `p` and `q` broadcast.
/// A logit of -inf adds nothing in `p`, and in `q` alone it makes the result infinite.
Tensor kl_div_with_logits(const Tensor& logits_p, const Tensor& logits_q, Integer axis = -1,
                          KeepDims keep = {});

/// From integers [...] to [..., classes], with 1 at each index and 0 elsewhere. Throws IndexError
/// for an index that is negative or too large.
Tensor one_hot(const Tensor& indices, Integer classes, std::optional<DType> dtype = {});

}  // namespace tendril
