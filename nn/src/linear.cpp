#include <cmath>
#include <utility>

#include <tendril/nn/linear.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/matmul.hpp>
#include <tendril/ops/quantized.hpp>
#include <tendril/ops/validation.hpp>

#include "parameters.hpp"
#include "weights.hpp"

namespace tendril::nn {

using namespace detail;
namespace core = tendril::detail;

namespace {

/// The codes of one example's layer.
Tensor codes_of(std::string_view layer, const Param& weight, const QuantizedWeight& quantized) {
  if (weight.has_value()) {
    fail<ValueError>(layer, ": it is quantised, but its weight has been given a value too; call ",
                     "nn::dequantize before setting or loading the weight");
  }
  return unstacked(layer, quantized.codes.value(), 2);
}

/// `x` [..., columns] times the transpose of the quantised rows.
Tensor times_rows(std::string_view layer, const Tensor& x, const Param& weight,
                  const QuantizedWeight& quantized) {
  const Tensor codes = codes_of(layer, weight, quantized);
  require_features(layer, x, codes.shape()[1]);
  return core::quantized_matmul(x, codes, quantized.scales.value());
}

Tensor times_weight(const Linear& layer, const Tensor& x) {
  if (layer.quantized) {
    return times_rows("Linear", x, layer.weight, *layer.quantized);
  }
  const Tensor matrix = unstacked("Linear", layer.weight, 2);
  require_features("Linear", x, matrix.shape()[0]);
  return matmul(x, matrix);
}

}  // namespace

backend::Spec detail::weight_spec(const Linear& linear) {
  if (!linear.quantized) {
    const Tensor weight = linear.weight.value();
    return {weight.shape(), weight.dtype(), weight.device()};
  }
  const Tensor scales = linear.quantized->scales.value();
  Shape shape = linear.quantized->codes.value().shape();
  std::swap(shape[-2], shape[-1]);
  return {shape, scales.dtype(), scales.device()};
}

std::int64_t detail::in_features(std::string_view layer, const Linear& linear) {
  return linear.quantized ? codes_of(layer, linear.weight, *linear.quantized).shape()[1]
                          : unstacked(layer, linear.weight, 2).shape()[0];
}

Linear::Linear(Integer in, Integer out, const Rngs& rngs, const LinearOptions& options)
    : weight(make_param("Linear", options.weight_init, rngs,
                        {positive("Linear", "in", in), positive("Linear", "out", out)},
                        options.dtype)) {
  if (options.bias) {
    bias = make_param("Linear", options.bias_init, rngs, {out}, options.dtype);
  }
}

void Linear::list_settings() const { core::settings::rely_on(weight, quantized, lora); }

Tensor Linear::operator()(const Tensor& x) const {
  watch_settings();
  Tensor y = times_weight(*this, x);
  if (lora) {
    const Tensor low = matmul(x, lora->a.value());
    const DType dtype = y.dtype();
    y = (std::move(y) + matmul(low * lora->scale.value(), lora->b.value())).astype(dtype);
  }
  return with_bias(std::move(y), bias);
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
  const Tensor rows = core::validated(
      ids, ids < 0,
      "Embedding: an id is negative; ids start at 0, so give padding an id of its own");
  if (!quantized) {
    return take(unstacked("Embedding", weight, 2), rows, 0);
  }
  const Tensor codes = take(codes_of("Embedding", weight, *quantized), rows, 0);
  const Tensor scales = take(quantized->scales.value(), rows, 0);
  return core::dequantize_rows(codes, scales).astype(scales.dtype());
}

Tensor Embedding::attend(const Tensor& x) const {
  if (quantized) {
    return times_rows("Embedding::attend", x, weight, *quantized);
  }
  const Tensor table = unstacked("Embedding::attend", weight, 2);
  require_features("Embedding::attend", x, table.shape()[1]);
  return matmul(x, transpose(table));
}

}  // namespace tendril::nn
