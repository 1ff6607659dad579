#pragma once

#include <functional>
#include <string_view>

namespace tendril::testing {

struct FormulaBound {
  std::function<long double(long double, long double)> function;
  double ulps;
};

/// What the op table's row of this name says. Throws unless `unary` or `binary` has made one.
FormulaBound bound_in_op_table(std::string_view name);

}  // namespace tendril::testing
