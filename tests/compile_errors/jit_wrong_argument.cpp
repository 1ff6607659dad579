// expect: the transformed function cannot be called with these arguments
#include <tendril/tendril.hpp>

namespace td = tendril;

td::Tensor loss(const td::Tensor& w, const td::Tensor& x);

td::Tensor step(const td::Tensor& w) { return td::jit(loss)(std::vector{w}, w); }
