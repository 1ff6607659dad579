#include <cstddef>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/interop/vector.hpp>
#include <tendril/transforms/eager_function.hpp>

#include "workload.hpp"

namespace td = tendril;

namespace {

/// The function reads two elements, so any growth with the size would be the wrapper's.
void borrow(benchmark::State& state, std::size_t size) {
  const std::vector<float> input(size, 1);
  const auto ends = td::eager_function([](const td::Tensor& x) { return x[0] + x[-1]; });
  measure(state, [&] { return ends(input); });
}

WORKLOAD(eager_borrow_8, borrow, 8);
WORKLOAD(eager_borrow_64k, borrow, 1 << 16);
WORKLOAD(eager_borrow_16m, borrow, 1 << 24);

}  // namespace
