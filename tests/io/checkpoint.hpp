#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include <tendril/ops/creation.hpp>
#include <tendril/tree/static.hpp>

namespace tendril::testing {

enum class Phase : std::int8_t { kWarmUp, kDecay = -3 };

/// A tree with every kind of field.
struct Checkpoint {
  Tensor w;
  int step = 0;
  std::uint64_t seed = 0;
  float decay = 0;
  double best = 0;
  Static<double> rate = 0;
  bool done = false;
  Phase phase = Phase::kWarmUp;
  std::string name = {};
  std::vector<std::int16_t> widths = {0, 0};
};

/// What the fixtures fields_v1.* hold.
inline Checkpoint trained_checkpoint() {
  return {.w = tensor({1.5F, -2.0F}),
          .step = 1234567,
          .seed = std::numeric_limits<std::uint64_t>::max(),
          .decay = 0.1F,
          .best = -std::numeric_limits<double>::infinity(),
          .rate = 3e-7,
          .done = true,
          .phase = Phase::kDecay,
          .name = "caf\xc3\xa9 \"1\"\n",
          .widths = {784, -1}};
}

}  // namespace tendril::testing
