#pragma once

// Turns formulas into map kernels. Each formula has one for each dtype.

#include <array>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cuda/map.cuh"
#include "cuda/value.cuh"
#include "formulas/all.hpp"

namespace tendril::detail::gpu {

/// It names a call, because nvcc finds no address of a device function in a constraint.
/// `trait_checks.cu` has nvcc confirm this trait and the others.
template <class F>
concept HasBoolForm = requires(Value<std::uint32_t> x) { F::on_bools(x); } ||
                      requires(Value<std::uint32_t> x) { F::on_bools(x, x); };

/// A long formula is compiled once for all its lanes and kernels. Beside it, a call costs little.
template <class F>
inline constexpr bool kIsLong = F::kCost >= 8;

template <class F, class... Operands>
[[gnu::noinline]] __device__ auto evaluate_out_of_line(Operands... operands) {
  return F{}(Value<Operands>(operands)...).value;
}

/// Gives the operands' type, or bool.
template <class F, bool OnBools, class... Operands>
__device__ auto evaluate(Operands... operands) {
  if constexpr (OnBools && HasBoolForm<F>) {
    return F::on_bools(Value<Operands>(operands)...).value;
  } else if constexpr (kIsLong<F>) {
    return evaluate_out_of_line<F>(operands...);
  } else {
    return F{}(Value<Operands>(operands)...).value;
  }
}

template <class F, class T>
struct Apply {
  using Out = std::conditional_t<F::kResult == formula::Result::boolean, bool, T>;

  std::uint64_t unused;

  template <class... Operands>
  __device__ Out operator()(Operands... operands) const {
    return convert<Out>(evaluate<F, std::same_as<T, bool>>(convert<Working<T>>(operands)...));
  }
};

template <class F, class T>
constexpr bool takes() {
  if constexpr (Half<T>) {
    return formula::accepts(F::kDomain, float32);
  } else {
    return F::kArity < 3 && formula::accepts(F::kDomain, dtype_of<T>);
  }
}

/// The element type of the kernel, so that kernels with the same code are instantiated once.
template <class F, class T>
using PackedElement =
    std::conditional_t<std::signed_integral<T> && F::kIgnoresSign, WordOf<sizeof(T)>, T>;

template <class F, class T>
MapKernel formula_kernel() {
  using Element = PackedElement<F, T>;
  using Function = Apply<F, Element>;
  if constexpr (F::kArity == 3 || !takes<F, T>()) {
    return {};
  } else if constexpr (F::kArity == 1) {
    return map_kernel_of<Function, typename Function::Out, Element>();
  } else {
    return map_kernel_of<Function, typename Function::Out, Element, Element>();
  }
}

/// The kernel of formula number `index` for elements of type `T`.
template <class T, class... Formulas>
MapKernel formula_kernel(std::size_t index, formula::List<Formulas...> /*formulas*/) {
  static const std::array kernels{formula_kernel<Formulas, T>()...};
  return kernels[index];
}

// In two files, which compile side by side.
MapKernel floating_formula_kernel(std::size_t index, DType dtype);
MapKernel integer_formula_kernel(std::size_t index, DType dtype);

}  // namespace tendril::detail::gpu
