#pragma once

#include <string_view>

namespace tendril::detail {

/// Adds one to the counter "group::op".
void count_op(std::string_view group, std::string_view op);

}  // namespace tendril::detail
