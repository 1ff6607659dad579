// expect: deleted
#include <tendril/tendril.hpp>

namespace td = tendril;

void write(td::Tensor& t, const td::Tensor& row) { t[0] = row; }
