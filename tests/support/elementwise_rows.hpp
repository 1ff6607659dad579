#pragma once

#include <string>

#include "support/op_table.hpp"

namespace tendril::testing {

/// The row of an elementwise op, from its value for single elements.
OpRow unary(std::string name, Tensor (*op)(Operand), Real (*formula)(Real), RowTraits traits = {});
OpRow binary(std::string name, Tensor (*op)(Operand, Operand), Real (*formula)(Real, Real),
             RowTraits traits = {});

}  // namespace tendril::testing
