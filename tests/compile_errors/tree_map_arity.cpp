// expect: cannot be called with one leaf of each tree
#include <tendril/tendril.hpp>

namespace td = tendril;

td::Tensor loss(const td::Tensor& w, const td::Tensor& x);

auto mapped(const std::vector<td::Tensor>& list) { return td::tree::map(loss, list); }
