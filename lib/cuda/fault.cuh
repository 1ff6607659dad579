#pragma once

#include <cstdint>
#include <string_view>

#include "cuda/stream.hpp"

namespace tendril::detail::gpu {

/// Lets a kernel report an index out of range. Call `Stream::expect_index_fault` after its launch.
struct FaultReport {
  FaultReport() = default;
  FaultReport(const Stream& stream, std::string_view name) : fault(stream.index_fault()) {
    name.copy(op, sizeof(op) - 1);
  }

  __device__ void operator()(std::int64_t index, std::int64_t size) const {
    if (atomicCAS(&fault->raised, 0, 1) == 0) {
      fault->index = index;
      fault->size = size;
      for (std::size_t letter = 0; letter < sizeof(op); ++letter) {
        fault->op[letter] = op[letter];
      }
    }
  }

  IndexFault* fault = nullptr;
  char op[sizeof(IndexFault::op)] = {};
};

}  // namespace tendril::detail::gpu
