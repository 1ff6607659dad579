// Tendril's side of the sweep.

#include <tendril/tendril.hpp>

#include "server.hpp"

namespace td = tendril;

namespace {

using td::Tensor;
using X = const std::vector<Tensor>&;
using Axis = std::int64_t;

Tensor random_values(const std::string& dtype, const td::Shape& shape) {
  static const std::map<std::string, td::DType> kDTypes{
      {"float32", td::float32}, {"float64", td::float64}, {"bfloat16", td::bfloat16},
      {"float16", td::float16}, {"int32", td::int32},     {"int64", td::int64},
      {"uint8", td::uint8},     {"bool", td::bool_}};
  static int seed = 0;
  const Tensor key = td::random::key(seed++);
  const td::DType type = kDTypes.at(dtype);
  if (td::is_floating(type)) {
    return td::random::normal(key, shape).astype(type);
  }
  return td::random::randint(key, shape, 0, type == td::bool_ ? 2 : 1'000'000).astype(type);
}

Tensor make(const sweep::Operand& operand) {
  td::Shape shape(operand.shape);
  if (operand.dtype == "index") {
    return td::random::randint(td::random::key(0), shape, 0, std::stoll(operand.layout), td::int64);
  }
  if (operand.layout == "transposed") {
    std::swap(shape[-1], shape[-2]);
    return td::matrix_transpose(random_values(operand.dtype, shape));
  }
  if (operand.layout == "stepped") {
    shape[-1] *= 2;
    return random_values(operand.dtype, shape)(td::ellipsis, td::slice(0, td::none, 2));
  }
  if (operand.layout == "inset") {
    shape[-1] += 2;
    return random_values(operand.dtype, shape)(td::ellipsis, td::slice(1, -1));
  }
  return random_values(operand.dtype, shape);
}

/// The request's axis is the stride.
Tensor convolve(const Tensor& images, const Tensor& filter, std::int64_t stride) {
  return td::conv2d(images, filter,
                    {.stride = stride,
                     .padding = filter.shape()[0] / 2,
                     .groups = images.shape()[3] / filter.shape()[2]});
}

Tensor convolution_gradients(X x, std::int64_t stride) {
  const auto [y, pullback] = td::vjp(
      [stride](const Tensor& a, const Tensor& b) { return convolve(a, b, stride); }, x[0], x[1]);
  return std::get<1>(pullback(y));
}

}  // namespace

int main() {
  const sweep::Ops<Tensor> ops{
      {"add", [](X x, Axis) { return x[0] + x[1]; }},
      {"divide", [](X x, Axis) { return x[0] / x[1]; }},
      {"less", [](X x, Axis) { return x[0] < x[1]; }},
      {"scale", [](X x, Axis) { return x[0] * 3; }},
      {"where", [](X x, Axis) { return td::where(x[0], x[1], x[2]); }},
      {"relu", [](X x, Axis) { return td::relu(x[0]); }},
      {"exp", [](X x, Axis) { return td::exp(x[0]); }},
      {"sin", [](X x, Axis) { return td::sin(x[0]); }},
      {"sigmoid", [](X x, Axis) { return td::sigmoid(x[0]); }},
      {"copy", [](X x, Axis) { return td::contiguous(x[0]); }},
      {"cast", [](X x, Axis) { return x[0].astype(x[1].dtype()); }},
      {"concat", [](X x, Axis axis) { return td::concat(x, axis); }},
      {"sum", [](X x, Axis axis) { return td::sum(x[0], axis); }},
      {"mean", [](X x, Axis axis) { return td::mean(x[0], axis); }},
      {"max", [](X x, Axis axis) { return td::max(x[0], axis); }},
      {"var", [](X x, Axis axis) { return td::var(x[0], axis); }},
      {"argmax", [](X x, Axis axis) { return td::argmax(x[0], axis); }},
      {"softmax", [](X x, Axis axis) { return td::softmax(x[0], axis); }},
      {"cumsum", [](X x, Axis axis) { return td::cumsum(x[0], axis); }},
      {"sort", [](X x, Axis axis) { return td::sort(x[0], axis); }},
      {"argsort", [](X x, Axis axis) { return td::argsort(x[0], axis); }},
      {"top3", [](X x, Axis axis) { return td::topk(x[0], 3, axis).values; }},
      {"top100", [](X x, Axis axis) { return td::topk(x[0], 100, axis).values; }},
      {"take", [](X x, Axis axis) { return td::take(x[0], x[1], axis); }},
      {"take_along", [](X x, Axis axis) { return td::take_along_axis(x[0], x[1], axis); }},
      {"scatter_add", [](X x, Axis) { return x[0].at(x[1]).add(x[2]); }},
      {"matmul", [](X x, Axis) { return td::matmul(x[0], x[1]); }},
      {"conv", [](X x, Axis stride) { return convolve(x[0], x[1], stride); }},
      {"conv_grad", convolution_gradients},
  };
  sweep::serve<Tensor>(ops, make,
                       [](const Tensor& x) { return x.size() * td::itemsize(x.dtype()); });
}
