// expect: one tangent for each
#include <tendril/tendril.hpp>

namespace td = tendril;

td::Tensor loss(const td::Tensor& w, const td::Tensor& x);

auto derivative(const td::Tensor& w) { return td::jvp(loss, w, w, w); }
