#pragma once

// Turns formulas into map kernels. Each formula has a packed kernel for each dtype. For strided
// arrays, one kernel for each wide type chooses the formula and the dtype as it runs.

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

/// The element type of the packed kernel, so that kernels with the same code are instantiated once.
template <class F, class T>
using PackedElement =
    std::conditional_t<std::signed_integral<T> && F::kIgnoresSign, WordOf<sizeof(T)>, T>;

/// The type that the strided kernel computes in.
template <class T>
using StridedElement =
    std::conditional_t<std::integral<T>,
                       std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>,
                       Working<T>>;

template <class F, class T>
MapKernel packed_formula() {
  using Element = PackedElement<F, T>;
  using Function = Apply<F, Element>;
  if constexpr (F::kArity == 3 || !takes<F, T>()) {
    return nullptr;
  } else if constexpr (F::kArity == 1) {
    return map_kernel<kPackLanes<T>, Function, typename Function::Out, Element>;
  } else {
    return map_kernel<kPackLanes<T>, Function, typename Function::Out, Element, Element>;
  }
}

template <class T, class... Formulas>
MapKernel packed_formula(std::size_t index, formula::List<Formulas...> /*formulas*/) {
  static const std::array kernels{packed_formula<Formulas, T>()...};
  return kernels[index];
}

template <class F, class Wide>
__device__ void apply_if_chosen(std::uint64_t chosen, bool on_bools, Wide a, Wide b, Wide& result) {
  if constexpr (F::kArity < 3 && takes<F, Wide>()) {
    const auto apply = [&](auto... operands) {
      if constexpr (HasBoolForm<F> && std::unsigned_integral<Wide>) {
        if (on_bools) {
          return evaluate<F, true>(operands...);
        }
      }
      return static_cast<Wide>(evaluate<F, false>(operands...));
    };
    if (chosen == formula::kIndex<F>) {
      if constexpr (F::kArity == 1) {
        result = apply(a);
      } else {
        result = apply(a, b);
      }
    }
  }
}

/// The plan's setting is the number of the formula.
template <class Wide, class... Formulas>
__global__ void __launch_bounds__(kBlock) strided_formula(const __grid_constant__ MapPlan plan) {
  const DType dtype = plan.dtypes[1];
#pragma unroll 1
  for (std::int64_t item = first_item(); item < plan.count; item += item_step()) {
    const Offsets<kMapArrays> at = plan.indexer(item);
    const Wide a = load_as<Wide>(plan.data[1], at.of[1], dtype);
    const Wide b = plan.data[2] == nullptr ? a : load_as<Wide>(plan.data[2], at.of[2], dtype);
    Wide result = 0;
    (apply_if_chosen<Formulas>(plan.setting, dtype == DType::bool_, a, b, result), ...);
    store_as(plan.data[0], at.of[0], plan.dtypes[0], result);
  }
}

template <class Wide, class... Formulas>
MapKernel strided_formula_of(formula::List<Formulas...> /*formulas*/) {
  return strided_formula<Wide, Formulas...>;
}

/// Both kernels of formula number `index` for elements of type `T`.
template <class T>
MapKernels formula_kernels(std::size_t index) {
  return {strided_formula_of<StridedElement<T>>(formula::All{}),
          packed_formula<T>(index, formula::All{}), kPackLanes<T>, index};
}

// In two files, which compile side by side.
MapKernels floating_formula_kernels(std::size_t index, DType dtype);
MapKernels integer_formula_kernels(std::size_t index, DType dtype);

}  // namespace tendril::detail::gpu
