#pragma once

#include <tendril/core.hpp>
#include <tendril/state.hpp>

namespace tendril::testing {

/// `w x`, which counts its calls and keeps the sum of its inputs.
struct Counting {
  Param w{tensor({2.f, 3.f})};
  BatchStat total{zeros({2})};
  BatchStat calls{tensor(0)};

  Tensor operator()(const Tensor& x) const {
    total.set(total.value() + x);
    calls.set(calls.value() + 1);
    return w.value() * x;
  }

  int count() const { return calls.value().item<int>(); }
};

inline Tensor counting_loss(const Counting& model, const Tensor& x) { return sum(model(x)); }

}  // namespace tendril::testing
