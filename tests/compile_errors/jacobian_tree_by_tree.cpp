// expect: into a single tensor with ravel
#include <tendril/tendril.hpp>

namespace td = tendril;

using Pair = std::pair<td::Tensor, td::Tensor>;

auto jacobian(const Pair& at) {
  return td::jacfwd([](const Pair& p) { return p; })(at);
}
