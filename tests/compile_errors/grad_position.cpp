// expect: names an argument position that the call does not have
#include <tendril/tendril.hpp>

namespace td = tendril;

td::Tensor loss(const td::Tensor& w, const td::Tensor& x);

td::Tensor gradient(const td::Tensor& w) { return td::grad<2>(loss)(w, w); }
