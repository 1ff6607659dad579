#pragma once

// These tests run alone and under mpirun, and work out what to expect from the size of the world.

#include <tendril/distributed.hpp>
#include <tendril/tendril.hpp>

namespace td = tendril;

namespace tendril::testing {

/// Random float64 values for all ranks, one row each. Every rank gets the same rows.
inline Tensor rows_for_ranks(int seed, const Shape& shape) {
  Shape all{dist::World().size()};
  all.append(shape);
  return random::normal(random::key(seed), all, float64);
}

/// `0 + 1 + ... + (size - 1)`.
inline double sum_of_ranks() {
  const int size = dist::World().size();
  return size * (size - 1) / 2.0;
}

}  // namespace tendril::testing
