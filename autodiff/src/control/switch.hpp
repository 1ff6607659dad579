#pragma once

#include <cstddef>

#include <tendril/backend/interpreter.hpp>

#include "state/leaves.hpp"

namespace tendril::detail {

/// `branch(selector)`, where the selector is a 0-d bool, or a 0-d int64 below `count`. If it cannot
/// be read, every branch is recorded. The branches give the same specs, and write to no Variable.
Tensors run_switch(const Tensor& selector, std::size_t count,
                   FunctionRef<Tensors(std::size_t)> branch);

inline constexpr TracerKind kCond{
    .transform = "cond",
    .has_real_value = false,
    .remedy = "its predicate is traced, so both branches are recorded; use hook to see a value",
};

}  // namespace tendril::detail
