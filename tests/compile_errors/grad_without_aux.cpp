// expect: must return a pair of the loss
#include <tendril/tendril.hpp>

namespace td = tendril;

td::Tensor loss(const td::Tensor& w, const td::Tensor& x);

auto gradient(const td::Tensor& w) { return td::value_aux_and_grad(loss)(w, w); }
