#pragma once

// Attention of half types on tensor cores. Each function queues its work and gives true, unless the
// inputs are of another dtype or wider than 128.

#include <cstdint>

#include "cuda/attention_saved.cuh"

namespace tendril::detail::gpu::attention::halves {

bool attend(Stream& stream, const Problem<float>& problem, const Stack& result,
            const Stack& log_sum_exp);

/// Any of the three may be absent.
bool pull_back_vectors(Stream& stream, const Saved<float>& saved, const Stack& d_q,
                       const Stack& d_k, const Stack& d_v);

/// For a bias that has a row for each query.
bool pull_back_bias(Stream& stream, const Saved<float>& saved, const BiasPlan& plan,
                    std::int64_t tasks);

// float64 never suits them.

inline bool attend(Stream& /*stream*/, const Problem<double>& /*problem*/, const Stack& /*result*/,
                   const Stack& /*log_sum_exp*/) {
  return false;
}

inline bool pull_back_vectors(Stream& /*stream*/, const Saved<double>& /*saved*/,
                              const Stack& /*d_q*/, const Stack& /*d_k*/, const Stack& /*d_v*/) {
  return false;
}

inline bool pull_back_bias(Stream& /*stream*/, const Saved<double>& /*saved*/,
                           const BiasPlan& /*plan*/, std::int64_t /*tasks*/) {
  return false;
}

}  // namespace tendril::detail::gpu::attention::halves
