// expect: deleted
#include <tendril/tendril.hpp>

namespace td = tendril;

void write(td::Param& weight, const td::Tensor& value) { weight = value; }
