#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/array.hpp"
#include "core/tracer.hpp"

// Note [Constants]
//
// `linspace(0, 1, n)` and `arange(n) * dt` are float32 although nobody asked for that, and they may
// go on to meet float64 data. Such a tensor is called a constant, and so is the float32 result of
// an op whose floating inputs are all constants or C++ numbers. Any other tensor is data.
//
// A constant holds float32 elements like any tensor. It also holds a recipe: the call that made it,
// with the recipes of that call's inputs. The conversion to float64 follows the recipe in float64
// instead of converting the elements. A recipe refers to no float32 tensor, so ops still write over
// their inputs. Past a limit on its depth or its memory, the constant is only known to be rounded,
// and an op refuses to promote it.
//
// All this happens below the transforms. jit does the same to a whole program, in
// autodiff/src/executable/widen.hpp.

namespace tendril::detail {

/// Whether the primitive computes the same function when its float32 inputs become float64.
bool can_widen(const backend::Primitive& primitive);

/// The most memory that the recipe of a result of `bytes` may keep alive.
constexpr std::int64_t recipe_allowance(std::int64_t bytes) {
  // A broadcast can have more bytes than any memory, and eight times that would overflow.
  return 8 * std::clamp<std::int64_t>(bytes, 32 << 10, std::int64_t{1} << 56);
}

/// Gives a recipe to arrays that the caller has just made: `call` makes them again, in float64 if
/// they are float32. Its float32 inputs have recipes or are numbers.
void attach_recipe(const backend::Call& call, std::span<Tensor> outputs);

/// The same for the result of an elementwise op on one or two operands. `x` or `y` may be the
/// result itself, still with the origin that it had as an operand.
void attach_recipe(const backend::Primitive& op, ArrayHeader& result, const ArrayHeader& x,
                   const ArrayHeader* y);

/// The same for an op on an array and a number, which is operand 0 or 1.
void attach_recipe(const backend::Primitive& op, ArrayHeader& result, const ArrayHeader& x,
                   double number, int position);

/// Drops one reference, and frees the recipe with the last.
void release(Recipe* recipe) noexcept;

/// Makes an array that nothing else refers to data, or a rounded constant.
inline void set_origin(ArrayHeader& array, Origin origin) noexcept {
  if (array.origin == Origin::recipe) {
    release(array.recipe);
  }
  array.origin = origin;
}

/// The same elements as data, or as a rounded constant.
Tensor with_origin(Tensor array, Origin origin);

/// `evaluate`, for a call of which some input is not data.
void evaluate_with_constants(const backend::Call& call, std::span<Tensor> outputs);

/// The float64 value of a constant. Undefined if `array` is data or a rounded constant.
Tensor exact_value(const Tensor& array);

/// Whether a floating tensor is known to be data, whatever transforms trace it.
inline bool is_data(const Tensor& tensor) {
  const Tensor& array = array_beneath(tensor);
  return array.defined() && array_of(array).origin == Origin::data;
}

}  // namespace tendril::detail
