// expect: use value_aux_and_grad
#include <tendril/tendril.hpp>

namespace td = tendril;

auto gradient() {
  return td::grad([](const td::Tensor& x) { return std::pair(x, x); })(1.0);
}
