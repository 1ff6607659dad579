#pragma once

#include <tendril/core.hpp>

/// Standard normal numbers, different for each seed.
inline tendril::Tensor random_input(int seed, const tendril::Shape& shape,
                                    tendril::DType dtype = tendril::float32) {
  return tendril::random::normal(tendril::random::key(seed), shape, dtype);
}
