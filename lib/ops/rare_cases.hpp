#pragma once

// Ways to spare an eager call the work that only unusual elements need.

#include <concepts>

#include "core/tracer.hpp"
#include "ops/family.hpp"

namespace tendril::detail {

/// False only if all of `condition` can be read at once, and is false.
inline bool may_hold(const Tensor& condition) {
  const Tensor holds = any(condition);
  return is_tracer(holds) || holds.device() != tendril::cpu || static_cast<bool>(holds);
}

/// `where(condition, rare(), usual)`, for a `usual` that has the result's shape.
template <std::invocable Rare>
Tensor where_rarely(const Tensor& condition, const Rare& rare, const Tensor& usual) {
  return may_hold(condition) ? where(condition, rare(), usual) : usual;
}

}  // namespace tendril::detail
