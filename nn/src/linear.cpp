#include <cmath>

#include <tendril/nn/linear.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/matmul.hpp>
#include <tendril/ops/validation.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

Linear::Linear(Integer in, Integer out, const Rngs& rngs, const LinearOptions& options)
    : weight(make_param("Linear", options.weight_init, rngs,
                        {positive("Linear", "in", in), positive("Linear", "out", out)},
                        options.dtype)) {
  if (options.bias) {
    bias = make_param("Linear", options.bias_init, rngs, {out}, options.dtype);
  }
}

Tensor Linear::operator()(const Tensor& x) const {
  const Tensor matrix = unstacked("Linear", weight, 2);
  require_features("Linear", x, matrix.shape()[0]);
  return with_bias(matmul(x, matrix), bias);
}

Embedding::Embedding(Integer count, Integer features, const Rngs& rngs,
                     const EmbeddingOptions& options) {
  const Shape shape{positive("Embedding", "count", count),
                    positive("Embedding", "features", features)};
  const Initializer usual = init::normal(1 / std::sqrt(static_cast<double>(shape[1])));
  weight = make_param("Embedding", options.weight_init ? options.weight_init : usual, rngs, shape,
                      options.dtype);
}

Tensor Embedding::operator()(const Tensor& ids) const {
  if (!is_integer(ids.dtype())) {
    fail<DTypeError>("Embedding: ids must be integers, not ", ids.dtype(),
                     "; convert them with astype");
  }
  const Tensor rows = tendril::detail::validated(
      ids, ids < 0,
      "Embedding: an id is negative; ids start at 0, so give padding an id of its own");
  return take(unstacked("Embedding", weight, 2), rows, 0);
}

Tensor Embedding::attend(const Tensor& x) const {
  const Tensor table = unstacked("Embedding::attend", weight, 2);
  require_features("Embedding::attend", x, table.shape()[1]);
  return matmul(x, transpose(table));
}

}  // namespace tendril::nn
