#include "support/formula_bound.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "support/op_table.hpp"

namespace tendril::testing {

FormulaBound bound_in_op_table(std::string_view name) {
  const auto row = std::ranges::find(op_table(), name, &OpRow::name);
  if (row == op_table().end() || !row->function) {
    throw std::logic_error("the op table has no unary or binary row for " + std::string(name));
  }
  return {row->function, row->traits.ulps};
}

}  // namespace tendril::testing
