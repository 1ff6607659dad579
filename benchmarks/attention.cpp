// Attention: the Evoformer's, a causal language model's, and one step of decoding.

#include <tendril/nn/attention.hpp>
#include <tendril/transforms/grad.hpp>

#include "random_input.hpp"
#include "work.hpp"
#include "workload.hpp"

namespace td = tendril;

namespace {

enum class Pass { forward, gradient };

/// A query meets `keys` keys on average.
template <class Attend>
void run(benchmark::State& state, Pass pass, const std::vector<td::Tensor>& x, std::int64_t keys,
         Attend attend) {
  // Two products forward, and five more backward.
  const int products = pass == Pass::forward ? 2 : 7;
  report(state, {.flops = flops_of(products * x[0].size() * keys, x[0].dtype()),
                 .bytes = bytes_of(x, x[0])});
  if (pass == Pass::forward) {
    measure(state, [&] { return attend(x); });
    return;
  }
  const auto gradient =
      td::grad([&](const std::vector<td::Tensor>& y) { return td::sum(attend(y)); });
  measure(state, [&] { return gradient(x); });
}

std::vector<td::Tensor> vectors(const td::Shape& shape, td::DType dtype) {
  return {random_input(0, shape, dtype), random_input(1, shape, dtype),
          random_input(2, shape, dtype)};
}

/// `shape` is [1, rows, residues, heads, width]. The mask hides a tenth of the keys, at random.
void evoformer(benchmark::State& state, Pass pass, const td::Shape& shape,
               td::DType dtype = td::float32) {
  std::vector<td::Tensor> x = vectors(shape, dtype);
  x.push_back(random_input(3, {1, shape[3], shape[2], shape[2]}, dtype));
  const td::Tensor mask = td::random::uniform(td::random::key(4), {1, shape[1], shape[2]}) < 0.9;
  run(state, pass, x, shape[2], [&](const std::vector<td::Tensor>& y) {
    return td::nn::evoformer_attention(y[0], y[1], y[2], mask, y[3]);
  });
}

void causal(benchmark::State& state, Pass pass, const td::Shape& shape) {
  run(state, pass, vectors(shape, td::float32), shape[1] / 2, [](const std::vector<td::Tensor>& y) {
    return td::nn::attention(y[0], y[1], y[2], {.causal = true});
  });
}

/// One query against a cache [1, length, heads, width], of which a mask shows the first `filled`.
void decode(benchmark::State& state, const td::Shape& cache, int filled) {
  const std::vector<td::Tensor> x = vectors(cache, td::float32);
  const td::Tensor q = random_input(3, {1, 1, cache[2], cache[3]});
  const td::Tensor mask = td::arange(cache[1]) < filled;
  report(state, {.bytes = bytes_of(x[1], x[2]) * filled / static_cast<double>(cache[1])});
  measure(state, [&] { return td::nn::attention(q, x[1], x[2], {.mask = mask}); });
}

WORKLOAD(evoformer_forward, evoformer, Pass::forward, {1, 32, 256, 4, 32});
WORKLOAD(evoformer_grad, evoformer, Pass::gradient, {1, 32, 256, 4, 32});
WORKLOAD(evoformer_forward_bf16, evoformer, Pass::forward, {1, 32, 256, 4, 32}, td::bfloat16);
WORKLOAD(evoformer_grad_bf16, evoformer, Pass::gradient, {1, 32, 256, 4, 32}, td::bfloat16);
WORKLOAD(evoformer_forward_f64, evoformer, Pass::forward, {1, 32, 256, 4, 32}, td::float64);
WORKLOAD(evoformer_forward_narrow, evoformer, Pass::forward, {1, 32, 256, 8, 8});
WORKLOAD(evoformer_grad_narrow, evoformer, Pass::gradient, {1, 32, 256, 8, 8});
WORKLOAD(evoformer_forward_odd, evoformer, Pass::forward, {1, 19, 203, 3, 27});
WORKLOAD(evoformer_grad_odd, evoformer, Pass::gradient, {1, 19, 203, 3, 27});
WORKLOAD(attention_causal, causal, Pass::forward, {1, 1024, 12, 64});
WORKLOAD(attention_causal_grad, causal, Pass::gradient, {1, 1024, 12, 64});
WORKLOAD(attention_short, causal, Pass::forward, {64, 16, 4, 16});
WORKLOAD(attention_decode, decode, {1, 1024, 12, 64}, 1024);
WORKLOAD(attention_decode_early, decode, {1, 1024, 12, 64}, 100);

}  // namespace
