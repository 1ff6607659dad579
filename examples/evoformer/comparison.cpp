#include "comparison.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include <tendril/nn/attention.hpp>
#include <tendril/tendril.hpp>

namespace evoformer {
namespace {

namespace td = tendril;

using Tensors = std::vector<td::Tensor>;
using Attention = td::Tensor (*)(const Inputs&);

td::Tensor fused(const Inputs& x) {
  return td::nn::evoformer_attention(x.q, x.k, x.v, x.mask, x.bias);
}

td::Tensor unfused(const Inputs& x) {
  const td::Tensor seen = td::expand_dims(x.mask, {2, 3});
  const double scale = 1 / std::sqrt(static_cast<double>(x.q.shape()[-1]));
  td::Tensor scores = td::einsum("brmhd,brlhd->brhml", x.q * scale, x.k);
  scores += td::expand_dims(x.bias, 1);
  // A row that hides every key gives zeros, and must not take the softmax of nothing.
  const td::Tensor sees_any = td::any(seen, -1, td::keepdims);
  scores = td::where(seen == sees_any, scores, -INFINITY);
  return td::einsum("brhml,brlhe->brmhe", td::softmax(scores), x.v) * sees_any;
}

/// The unfused form, with the scores of one row in memory at a time.
td::Tensor row_by_row(const Inputs& x) {
  const auto step = [&](td::None /*carry*/, const Tensors& row) {
    const auto alone = [&](int i) { return td::expand_dims(row[i], 1); };
    const td::Tensor y = td::remat(unfused)(Inputs{alone(0), alone(1), alone(2), alone(3), x.bias});
    return std::pair(td::none, td::squeeze(y, 1));
  };
  const Tensors rows{x.q, x.k, x.v, x.mask};
  return td::swapaxes(td::scan(step, td::none, rows, {.axes = 1}).second, 0, 1);
}

Tensors gradients(Attention attend, const Inputs& x, const td::Tensor& cotangent) {
  const auto [y, pullback] = td::vjp(attend, x);
  const Inputs grads = pullback(cotangent.astype(y.dtype()));
  return {grads.q, grads.k, grads.v, grads.bias};
}

/// The time is the best of a few runs.
Measurement measure(const std::function<Tensors()>& run, const Tensors& expected) {
  const td::Device device = expected.front().device();
  Measurement result{.seconds = std::numeric_limits<double>::infinity()};
  Tensors errors;
  {
    const td::metrics::PeakMemory peak(device);
    const Tensors actual = run();
    result.peak_bytes = peak.bytes();
    for (std::size_t i = 0; i < actual.size(); ++i) {
      errors.push_back(td::max(td::abs(actual[i] - expected[i])));
    }
  }
  result.error = td::max(td::stack(errors)).item<double>();
  for (int repeat = 0; repeat < 3; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    run();
    td::synchronize(device);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    result.seconds = std::min(result.seconds, elapsed.count());
  }
  return result;
}

}  // namespace

Comparison compare_attention(const Inputs& inputs) {
  const Inputs exact = converted(inputs, td::float64);
  const td::Tensor expected = row_by_row(exact);
  const td::Tensor cotangent = td::random::normal(td::random::key(0), expected.shape())
                                   .astype(inputs.q.dtype())
                                   .to(expected.device());
  const Tensors expected_gradients = gradients(row_by_row, exact, cotangent);

  const auto passes = [&](Attention attend) {
    return Passes{.forward = measure([&] { return Tensors{attend(inputs)}; }, {expected}),
                  .gradient = measure([&] { return gradients(attend, inputs, cotangent); },
                                      expected_gradients)};
  };
  return {.fused = passes(fused), .unfused = passes(unfused)};
}

}  // namespace evoformer
