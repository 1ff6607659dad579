// Tensor's chainable methods, and iteration. They are compiled here so that tensor.hpp needs no
// header of ops.

#include <tendril/ops/activations.hpp>
#include <tendril/ops/cumulative.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/manipulation.hpp>
#include <tendril/ops/matmul.hpp>
#include <tendril/ops/reduction.hpp>
#include <tendril/ops/softmax.hpp>
#include <tendril/ops/sorting.hpp>

#include "base/fail.hpp"

namespace tendril {

std::int64_t detail::iteration_length(const Tensor& tensor) {
  if (tensor.ndim() == 0) {
    fail<ShapeError>("iteration: a 0-d tensor has no first axis; read it with item<T>()");
  }
  return tensor.shape()[0];
}

Tensor detail::leading_slice(const Tensor& tensor, std::int64_t position) {
  return tensor[position];
}

Tensor Tensor::abs() const& { return tendril::abs(*this); }
Tensor Tensor::abs() && { return tendril::abs(std::move(*this)); }
Tensor Tensor::sign() const& { return tendril::sign(*this); }
Tensor Tensor::sign() && { return tendril::sign(std::move(*this)); }
Tensor Tensor::square() const& { return tendril::square(*this); }
Tensor Tensor::square() && { return tendril::square(std::move(*this)); }
Tensor Tensor::sqrt() const& { return tendril::sqrt(*this); }
Tensor Tensor::sqrt() && { return tendril::sqrt(std::move(*this)); }
Tensor Tensor::exp() const& { return tendril::exp(*this); }
Tensor Tensor::exp() && { return tendril::exp(std::move(*this)); }
Tensor Tensor::log() const& { return tendril::log(*this); }
Tensor Tensor::log() && { return tendril::log(std::move(*this)); }
Tensor Tensor::log1p() const& { return tendril::log1p(*this); }
Tensor Tensor::log1p() && { return tendril::log1p(std::move(*this)); }
Tensor Tensor::sin() const& { return tendril::sin(*this); }
Tensor Tensor::sin() && { return tendril::sin(std::move(*this)); }
Tensor Tensor::cos() const& { return tendril::cos(*this); }
Tensor Tensor::cos() && { return tendril::cos(std::move(*this)); }
Tensor Tensor::tanh() const& { return tendril::tanh(*this); }
Tensor Tensor::tanh() && { return tendril::tanh(std::move(*this)); }
Tensor Tensor::sigmoid() const& { return tendril::sigmoid(*this); }
Tensor Tensor::sigmoid() && { return tendril::sigmoid(std::move(*this)); }
Tensor Tensor::relu() const& { return tendril::relu(*this); }
Tensor Tensor::relu() && { return tendril::relu(std::move(*this)); }
Tensor Tensor::floor() const& { return tendril::floor(*this); }
Tensor Tensor::floor() && { return tendril::floor(std::move(*this)); }
Tensor Tensor::ceil() const& { return tendril::ceil(*this); }
Tensor Tensor::ceil() && { return tendril::ceil(std::move(*this)); }
Tensor Tensor::round() const& { return tendril::round(*this); }
Tensor Tensor::round() && { return tendril::round(std::move(*this)); }

Tensor Tensor::pow(Operand other) const& { return tendril::pow(*this, other); }
Tensor Tensor::pow(Operand other) && { return tendril::pow(std::move(*this), other); }
Tensor Tensor::maximum(Operand other) const& { return tendril::maximum(*this, other); }
Tensor Tensor::maximum(Operand other) && { return tendril::maximum(std::move(*this), other); }
Tensor Tensor::minimum(Operand other) const& { return tendril::minimum(*this, other); }
Tensor Tensor::minimum(Operand other) && { return tendril::minimum(std::move(*this), other); }
Tensor Tensor::clip(const Bound& low, const Bound& high) const& {
  return tendril::clip(*this, low, high);
}
Tensor Tensor::clip(const Bound& low, const Bound& high) && {
  return tendril::clip(std::move(*this), low, high);
}

Tensor Tensor::sum(const Axes& axes, KeepDims keep) const {
  return tendril::sum(*this, axes, keep);
}

Tensor Tensor::prod(const Axes& axes, KeepDims keep) const {
  return tendril::prod(*this, axes, keep);
}

Tensor Tensor::mean(const Axes& axes, KeepDims keep) const {
  return tendril::mean(*this, axes, keep);
}

Tensor Tensor::max(const Axes& axes, KeepDims keep) const {
  return tendril::max(*this, axes, keep);
}

Tensor Tensor::min(const Axes& axes, KeepDims keep) const {
  return tendril::min(*this, axes, keep);
}

Tensor Tensor::all(const Axes& axes, KeepDims keep) const {
  return tendril::all(*this, axes, keep);
}

Tensor Tensor::any(const Axes& axes, KeepDims keep) const {
  return tendril::any(*this, axes, keep);
}

Tensor Tensor::var(const Axes& axes, KeepDims keep) const {
  return tendril::var(*this, axes, keep);
}

Tensor Tensor::std(const Axes& axes, KeepDims keep) const {
  return tendril::std(*this, axes, keep);
}

Tensor Tensor::argmax() const { return tendril::argmax(*this); }

Tensor Tensor::argmax(Integer axis, KeepDims keep) const {
  return tendril::argmax(*this, axis, keep);
}

Tensor Tensor::argmin() const { return tendril::argmin(*this); }

Tensor Tensor::argmin(Integer axis, KeepDims keep) const {
  return tendril::argmin(*this, axis, keep);
}

Tensor Tensor::cumsum() const { return tendril::cumsum(*this); }

Tensor Tensor::cumsum(Integer axis) const { return tendril::cumsum(*this, axis); }

Tensor Tensor::sort(Integer axis) const { return tendril::sort(*this, axis); }

Tensor Tensor::argsort(Integer axis) const { return tendril::argsort(*this, axis); }

Tensor Tensor::softmax(Integer axis) const { return tendril::softmax(*this, axis); }

Tensor Tensor::log_softmax(Integer axis) const { return tendril::log_softmax(*this, axis); }

Tensor Tensor::matmul(const Tensor& other) const { return tendril::matmul(*this, other); }

Tensor Tensor::reshape(const Shape& sizes) const { return tendril::reshape(*this, sizes); }

Tensor Tensor::flatten(Integer start, Integer end) const {
  return tendril::flatten(*this, start, end);
}

Tensor Tensor::transpose(const Axes& axes) const { return tendril::transpose(*this, axes); }

Tensor Tensor::squeeze(const Axes& axes) const { return tendril::squeeze(*this, axes); }

Tensor Tensor::flip(const Axes& axes) const { return tendril::flip(*this, axes); }

Tensor Tensor::expand_dims(const Axes& axes) const { return tendril::expand_dims(*this, axes); }

}  // namespace tendril
