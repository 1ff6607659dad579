#pragma once

#include <cstdint>
#include <vector>

#include "program/program.hpp"

namespace tendril::detail {

/// Steps that run as one, by their positions: a single step, or fusible ones of one shape.
using Unit = std::vector<std::int32_t>;

/// Every step of the program, in an order that can be run.
///
/// A fusible step waits, and joins the waiting steps of its shape whose results it reads. All other
/// steps keep their order. Waiting keeps inputs alive, so it ends not only when a result is needed,
/// but also at barriers, effects and updates in place, and once the steps that went ahead have made
/// a few tensors of the group's size.
std::vector<Unit> scheduled(const Program& program);

/// Every step alone, in its own order.
std::vector<Unit> one_by_one(const Program& program);

}  // namespace tendril::detail
