// expect: the body must return a pair of the next carry
#include <tendril/tendril.hpp>

namespace td = tendril;

td::Tensor loss(const td::Tensor& w, const td::Tensor& x);

auto totals(const td::Tensor& x) { return td::scan(loss, x, x); }
