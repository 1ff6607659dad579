// expect: in_axes needs one entry for each argument
#include <tendril/tendril.hpp>

namespace td = tendril;

auto sums(const td::Tensor& x) { return td::vmap(td::add, td::in_axes(0, 0, 0))(x, x); }
