#include <cstddef>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/tree.hpp>

#include "workload.hpp"

namespace td = tendril;

namespace {

struct Layer {
  td::Tensor w, b;
};

void roundtrip(benchmark::State& state, std::size_t count) {
  std::vector<Layer> layers(count);
  for (Layer& layer : layers) {
    layer = {td::ones({4, 4}), td::ones({4})};
  }
  measure(state, [&] {
    auto [leaves, definition] = td::tree::flatten(layers);
    return td::tree::unflatten(definition, leaves);
  });
}

WORKLOAD(tree_roundtrip, roundtrip, 500);

}  // namespace
