#pragma once

#include <tendril/backend/rules.hpp>

// The derivative rules of the scatters that are not linear. Their inputs are (x, values,
// indices...).

namespace tendril::detail {

void scatter_product_jvp(backend::Forward& rule);
void scatter_product_vjp(backend::Backward& rule);

/// For both "scatter_min" and "scatter_max".
void scatter_extreme_jvp(backend::Forward& rule);
void scatter_extreme_vjp(backend::Backward& rule);

}  // namespace tendril::detail
