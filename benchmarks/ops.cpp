// Single ops.

#include <tendril/core.hpp>

#include "random_input.hpp"
#include "work.hpp"
#include "workload.hpp"

namespace td = tendril;

namespace {

template <class Op>
void unary(benchmark::State& state, Op op, const td::Shape& shape, td::DType dtype = td::float32) {
  const td::Tensor x = random_input(0, shape, dtype);
  report(state, {.bytes = bytes_of(x, op(x))});
  measure(state, [&] { return op(x); });
}

void add(benchmark::State& state, const td::Shape& left, const td::Shape& right) {
  const td::Tensor a = random_input(0, left);
  const td::Tensor b = random_input(1, right);
  report(state, {.bytes = bytes_of(a, b, a)});
  measure(state, [&] { return a + b; });
}

void matmul(benchmark::State& state, const td::Shape& left, const td::Shape& right,
            td::DType dtype = td::float32) {
  const td::Tensor a = random_input(0, left, dtype);
  const td::Tensor b = random_input(1, right, dtype);
  report(state, {.flops = flops_of(a.size() * right[-1], dtype), .bytes = bytes_of(a, b)});
  measure(state, [&] { return td::matmul(a, b); });
}

void layer_norm(benchmark::State& state, const td::Shape& shape, td::DType dtype = td::float32) {
  const td::Tensor x = random_input(0, shape, dtype);
  const td::Tensor scale = random_input(1, {shape[-1]}, dtype);
  const td::Tensor bias = random_input(2, {shape[-1]}, dtype);
  report(state, {.bytes = bytes_of(x, x)});
  measure(state, [&] { return td::layer_norm(x, scale, bias, 1e-5); });
}

void conv2d(benchmark::State& state, const td::Shape& images, const td::Shape& filter) {
  const td::Tensor x = random_input(0, images);
  const td::Tensor weights = random_input(1, filter);
  report(state, {.flops = flops_of(x.size() / images[-1] * weights.size())});
  measure(state, [&] { return td::conv2d(x, weights, {.padding = 1}); });
}

constexpr auto kSumAxis0 = [](const td::Tensor& x) { return td::sum(x, 0); };
constexpr auto kSumAxis1 = [](const td::Tensor& x) { return td::sum(x, 1); };
constexpr auto kSoftmax = [](const td::Tensor& x) { return td::softmax(x, -1); };
constexpr auto kTransposeCopy = [](const td::Tensor& x) {
  return td::contiguous(td::transpose(x));
};

WORKLOAD(add_8, add, {8}, {8});
WORKLOAD(add_16m, add, {1 << 24}, {1 << 24});
WORKLOAD(add_row_odd, add, {333, 777}, {777});
WORKLOAD(exp_64k, unary, td::exp, {65'536});
WORKLOAD(exp_odd, unary, td::exp, {10'007});
WORKLOAD(exp_64k_f64, unary, td::exp, {65'536}, td::float64);
WORKLOAD(tanh_64k, unary, td::tanh, {65'536});
WORKLOAD(tanh_64k_f64, unary, td::tanh, {65'536}, td::float64);
WORKLOAD(gelu_64k, unary, td::gelu, {65'536});
WORKLOAD(gelu_64k_f64, unary, td::gelu, {65'536}, td::float64);
WORKLOAD(sum_axis0, unary, kSumAxis0, {1024, 1024});
WORKLOAD(sum_axis0_odd, unary, kSumAxis0, {10'007, 37});
WORKLOAD(sum_axis1, unary, kSumAxis1, {1024, 1024});
WORKLOAD(sum_axis1_odd, unary, kSumAxis1, {10'007, 37});
WORKLOAD(sum_axis1_f64, unary, kSumAxis1, {1024, 1024}, td::float64);
WORKLOAD(softmax, unary, kSoftmax, {1024, 1024});
WORKLOAD(softmax_odd, unary, kSoftmax, {10'007, 37});
WORKLOAD(softmax_f64, unary, kSoftmax, {1024, 1024}, td::float64);
WORKLOAD(layer_norm, layer_norm, {1024, 1024});
WORKLOAD(layer_norm_odd, layer_norm, {10'007, 37});
WORKLOAD(layer_norm_f64, layer_norm, {1024, 1024}, td::float64);
WORKLOAD(conv_3x3, conv2d, {32, 28, 28, 32}, {3, 3, 32, 64});
WORKLOAD(transpose_copy, unary, kTransposeCopy, {1024, 1024});
WORKLOAD(transpose_copy_odd, unary, kTransposeCopy, {1001, 777});
WORKLOAD(matmul_32, matmul, {32, 32}, {32, 32});
WORKLOAD(matmul_1024, matmul, {1024, 1024}, {1024, 1024});
WORKLOAD(matmul_1024_bf16, matmul, {1024, 1024}, {1024, 1024}, td::bfloat16);
WORKLOAD(matmul_odd, matmul, {129, 257}, {257, 67});
WORKLOAD(matmul_batched, matmul, {64, 24, 40}, {64, 40, 24});
WORKLOAD(matmul_512_f64, matmul, {512, 512}, {512, 512}, td::float64);

}  // namespace
