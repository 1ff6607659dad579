// libtorch's side of the sweep, in inference mode.

#include <array>

#include <ATen/ATen.h>
#include <c10/core/InferenceMode.h>

#include "sweep/server.hpp"

namespace {

using at::Tensor;
using X = const std::vector<Tensor>&;
using Axis = std::int64_t;
using Shape = std::vector<std::int64_t>;

Tensor random_values(const std::string& dtype, const Shape& shape) {
  static const std::map<std::string, at::ScalarType> kDTypes{
      {"float32", at::kFloat}, {"float64", at::kDouble}, {"bfloat16", at::kBFloat16},
      {"float16", at::kHalf},  {"int32", at::kInt},      {"int64", at::kLong},
      {"uint8", at::kByte},    {"bool", at::kBool}};
  const at::ScalarType type = kDTypes.at(dtype);
  if (at::isFloatingType(type)) {
    return at::randn(shape).to(type);
  }
  return at::randint(type == at::kBool ? 2 : 1'000'000, shape, at::kLong).to(type);
}

Tensor make(const sweep::Operand& operand) {
  Shape shape = operand.shape;
  if (operand.dtype == "index") {
    return at::randint(std::stoll(operand.layout), shape, at::kLong);
  }
  if (operand.layout == "transposed") {
    std::swap(shape.back(), shape[shape.size() - 2]);
    return random_values(operand.dtype, shape).mT();
  }
  if (operand.layout == "stepped") {
    shape.back() *= 2;
    return random_values(operand.dtype, shape).slice(-1, 0, shape.back(), 2);
  }
  if (operand.layout == "inset") {
    shape.back() += 2;
    return random_values(operand.dtype, shape).slice(-1, 1, -1);
  }
  // The shapes are Tendril's, and channels last is libtorch's faster format too.
  const Tensor values = random_values(operand.dtype, shape);
  if (operand.layout == "filter") {
    return values.permute({3, 2, 0, 1}).contiguous(at::MemoryFormat::ChannelsLast);
  }
  return operand.layout == "images" ? values.permute({0, 3, 1, 2}) : values;
}

std::array<std::int64_t, 2> twice(std::int64_t value) { return {value, value}; }

Tensor convolve(X x, std::int64_t stride) {
  return at::conv2d(x[0], x[1], {}, twice(stride), twice(x[1].size(2) / 2), twice(1),
                    x[0].size(1) / x[1].size(1));
}

Tensor convolution_gradients(X x, std::int64_t stride) {
  return std::get<1>(at::convolution_backward(convolve(x, stride), x[0], x[1], {}, twice(stride),
                                              twice(x[1].size(2) / 2), twice(1), false, twice(0),
                                              x[0].size(1) / x[1].size(1), {true, true, false}));
}

}  // namespace

int main() {
  const c10::InferenceMode inference;
  const sweep::Ops<Tensor> ops{
      {"add", [](X x, Axis) { return x[0] + x[1]; }},
      {"divide", [](X x, Axis) { return x[0] / x[1]; }},
      {"less", [](X x, Axis) { return x[0] < x[1]; }},
      {"scale", [](X x, Axis) { return x[0] * 3; }},
      {"where", [](X x, Axis) { return at::where(x[0], x[1], x[2]); }},
      {"relu", [](X x, Axis) { return x[0].relu(); }},
      {"exp", [](X x, Axis) { return x[0].exp(); }},
      {"sin", [](X x, Axis) { return x[0].sin(); }},
      {"sigmoid", [](X x, Axis) { return x[0].sigmoid(); }},
      {"copy", [](X x, Axis) { return x[0].contiguous(); }},
      {"cast", [](X x, Axis) { return x[0].to(x[1].scalar_type()); }},
      {"concat", [](X x, Axis axis) { return at::cat(x, axis); }},
      {"sum", [](X x, Axis axis) { return x[0].sum(axis); }},
      {"mean", [](X x, Axis axis) { return x[0].mean(axis); }},
      {"max", [](X x, Axis axis) { return x[0].amax(axis); }},
      {"var", [](X x, Axis axis) { return x[0].var(at::IntArrayRef(axis), false); }},
      {"argmax", [](X x, Axis axis) { return x[0].argmax(axis); }},
      {"softmax", [](X x, Axis axis) { return x[0].softmax(axis); }},
      {"cumsum", [](X x, Axis axis) { return x[0].cumsum(axis); }},
      {"sort", [](X x, Axis axis) { return std::get<0>(x[0].sort(axis)); }},
      {"argsort", [](X x, Axis axis) { return x[0].argsort(axis); }},
      {"top3", [](X x, Axis axis) { return std::get<0>(x[0].topk(3, axis)); }},
      {"top100", [](X x, Axis axis) { return std::get<0>(x[0].topk(100, axis)); }},
      {"take", [](X x, Axis axis) { return x[0].index_select(axis, x[1]); }},
      {"take_along", [](X x, Axis axis) { return x[0].gather(axis, x[1]); }},
      {"scatter_add", [](X x, Axis) { return x[0].index_add(0, x[1], x[2]); }},
      {"matmul", [](X x, Axis) { return at::matmul(x[0], x[1]); }},
      {"conv", convolve},
      {"conv_grad", convolution_gradients},
  };
  sweep::serve<Tensor>(ops, make, [](const Tensor& x) { return x.numel() * x.element_size(); });
}
