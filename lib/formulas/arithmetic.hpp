#pragma once

#include <string_view>

#include "formulas/formula.hpp"

namespace tendril::detail::formula {

struct Add : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "add";
};
struct Subtract : Formula<2, Domain::numeric> {
  static constexpr std::string_view kName = "subtract";
};
struct Multiply : Formula<2, Domain::any> {
  static constexpr std::string_view kName = "multiply";
};
struct Divide : Formula<2, Domain::floating> {
  static constexpr std::string_view kName = "divide";
};

}  // namespace tendril::detail::formula
