#include "parameters.hpp"

#include <cmath>

#include <tendril/default_device.hpp>
#include <tendril/nn/shapes_only.hpp>
#include <tendril/ops/creation.hpp>
#include <tendril/ops/elementwise.hpp>

namespace tendril::nn::detail {

std::int64_t positive(std::string_view layer, std::string_view name, std::int64_t size) {
  if (size < 1) {
    fail<ValueError>(layer, ": ", name, " must be 1 or more, not ", size);
  }
  return size;
}

std::int64_t times(std::string_view layer, std::int64_t a, std::int64_t b) {
  if (a > INT64_MAX / b) {
    fail<ValueError>(layer, ": ", a, " times ", b, " features are too many");
  }
  return a * b;
}

double fraction(std::string_view layer, std::string_view name, double share) {
  if (std::isnan(share) || share < 0 || share > 1) {
    fail<ValueError>(layer, ": ", name, " must be from 0 to 1, not ", share);
  }
  return share;
}

DType floating(std::string_view layer, DType dtype) {
  if (!is_floating(dtype)) {
    fail<DTypeError>(layer, ": the dtype must be floating, not ", dtype);
  }
  return dtype;
}

DType at_least_single(DType dtype) {
  return result_type(is_floating(dtype) ? dtype : default_dtype(), float32);
}

Param make_param(std::string_view layer, const Initializer& initializer, const Rngs& rngs,
                 const Shape& shape, DType dtype) {
  floating(layer, dtype);
  if (!initializer) {
    fail<ValueError>(layer, ": an initializer is empty; give one from nn::init");
  }
  const Tensor key = rngs.next("params");
  if (makes_shapes_only()) {
    return unloaded(shape, dtype);
  }
  const Tensor value = initializer(key, shape, dtype);
  if (value.shape() != shape) {
    fail<ShapeError>(layer, ": an initializer was asked for shape ", shape, ", but gave ",
                     value.shape());
  }
  return value.astype(dtype).to(default_device());
}

Tensor make_filled(const Shape& shape, double value, DType dtype) {
  return makes_shapes_only() ? unloaded(shape, dtype) : full(shape, value, dtype);
}

Tensor unstacked(std::string_view layer, Tensor value, int rank) {
  if (value.ndim() != rank) {
    fail<ShapeError>(layer, ": a parameter has shape ", value.shape(), ", but its rank must be ",
                     rank, "; call a stack of layers inside a vmap or a scan that maps it");
  }
  return value;
}

void require_features(std::string_view layer, const Tensor& x, std::int64_t features) {
  if (x.ndim() == 0 || x.shape()[-1] != features) {
    fail<ShapeError>(layer, ": the input has shape ", x.shape(), ", but the layer takes [..., ",
                     features, "], with the features last");
  }
}

Tensor with_bias(Tensor y, const Param& bias) {
  return bias.has_value() ? std::move(y) + bias.value() : y;
}

}  // namespace tendril::nn::detail
