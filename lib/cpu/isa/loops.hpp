#pragma once

// Turns formulas into the contiguous loops of a LoopTable.

#include <array>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include <tendril/dtype.hpp>

#include "cpu/isa/bools.hpp"
#include "cpu/isa/halves.hpp"
#include "cpu/isa/lanes.hpp"
#include "cpu/isa/vector.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "formulas/all.hpp"

namespace tendril::detail::cpu::isa {

/// Moves whole vectors.
struct Whole {
  template <class T>
  Vector<T> load(const T* from) const {
    return Vector<T>::load(from);
  }
  template <class T>
  void store(void* out, std::int64_t index, Vector<T> value) const {
    value.store(static_cast<T*>(out) + index);
  }
  template <class T>
  void store(void* out, std::int64_t index, Mask<T> value) const {
    store_bools(static_cast<std::uint8_t*>(out) + index, value, Vector<T>::kLanes);
  }
};

/// Moves the last `count` elements. Exactly half a register goes by a plain move, because a load
/// cannot take its data straight from a masked store, and a chain of small ops would wait on each.
struct Tail {
  std::int64_t count;

  template <class T>
  bool is_half() const {
    return std::floating_point<T> && count == Vector<T>::kLanes / 2;
  }
  template <class T>
  Vector<T> load(const T* from) const {
    if (is_half<T>()) [[likely]] {
      return load_half(from);
    }
    return load_partial(from, count);
  }
  template <class T>
  void store(void* out, std::int64_t index, Vector<T> value) const {
    if (is_half<T>()) [[likely]] {
      store_half(static_cast<T*>(out) + index, value);
    } else {
      store_partial(static_cast<T*>(out) + index, value, count);
    }
  }
  template <class T>
  void store(void* out, std::int64_t index, Mask<T> value) const {
    store_bools(static_cast<std::uint8_t*>(out) + index, value, count);
  }
};

template <class F, class T, class... Lanes>
[[gnu::flatten, gnu::noinline]] Native<T> evaluate_out_of_line(Lanes... operands) {
  return F{}(Vector<T>::from_register(operands)...).native();
}

/// A long formula is compiled once for the bodies and tails of all its loops. Beside it, a call
/// costs little.
template <class F, class T, class... Others>
auto evaluate(Vector<T> first, Others... others) {
  constexpr int kLongFormulaCost = 8;
  if constexpr (F::kCost >= kLongFormulaCost) {
    return Vector<T>::from_register(evaluate_out_of_line<F, T>(first.native(), others.native()...));
  } else {
    return F{}(first, others...);
  }
}

/// The tail runs the same vector code as the body, so a result does not depend on its position.
template <class F, class T, Form Operands>
[[gnu::flatten, gnu::noinline]] void run_loop(void* out, const void* first, const void* second,
                                              std::int64_t count) {
  using V = Vector<T>;
  const auto* a = static_cast<const T*>(first);
  const auto* b = static_cast<const T*>(second);
  const V scalar = Operands == Form::arrays ? T{} : *(Operands == Form::scalar_first ? a : b);
  const auto step = [&](std::int64_t index, auto moves) {
    if constexpr (F::kArity == 1) {
      moves.store(out, index, evaluate<F>(moves.load(a + index)));
    } else {
      moves.store(out, index,
                  evaluate<F>(Operands == Form::scalar_first ? scalar : moves.load(a + index),
                              Operands == Form::scalar_second ? scalar : moves.load(b + index)));
    }
  };
  const std::int64_t whole = count & -std::int64_t{V::kLanes};
  std::int64_t index = 0;
  if constexpr (std::floating_point<T> && F::kArity == 1 && F::kCost == formula::Exp::kCost) {
    // One vector's steps each wait for the last, which leaves room for a second's.
    for (; index + V::kLanes < whole; index += 2 * V::kLanes) {
      const auto low = F{}(V::load(a + index));
      const auto high = F{}(V::load(a + index + V::kLanes));
      Whole{}.store(out, index, low);
      Whole{}.store(out, index + V::kLanes, high);
    }
  }
  if constexpr (sizeof(T) >= 4 && F::kCost == 1) {
    // Counting would be a third of so short a loop.
    for (; index + 3 * V::kLanes < whole; index += 4 * V::kLanes) {
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        step(index + v * V::kLanes, Whole{});
      }
    }
  }
  for (; index < whole; index += V::kLanes) {
    step(index, Whole{});
  }
  if (whole != count) {
    step(whole, Tail{count - whole});
  }
}

template <Loop Run>
void run_swapped(void* out, const void* a, const void* b, std::int64_t count) {
  Run(out, b, a, count);
}

template <class F>
struct OnBools : F {
  template <class... Operands>
  auto operator()(Operands... operands) const {
    return F::on_bools(operands...);
  }
};

template <class F>
concept HasBoolForm = requires { &F::template on_bools<Vector<std::uint8_t>>; };

/// Loops that would be the same code are instantiated once.
template <class F, class T, DType Type = dtype_of<T>>
constexpr std::array<Loop, 3> loops_of() {
  if constexpr (F::kArity == 3 || !formula::accepts(F::kDomain, Type)) {
    return {};
  } else if constexpr (std::same_as<T, bool>) {
    return loops_of<std::conditional_t<HasBoolForm<F>, OnBools<F>, F>, std::uint8_t>();
  } else if constexpr (std::signed_integral<T> && F::kIgnoresSign) {
    return loops_of<F, BitsOf<T>>();
  } else if constexpr (F::kArity == 1) {
    return {run_loop<F, T, Form::arrays>};
  } else if constexpr (F::kCommutes) {
    return {run_loop<F, T, Form::arrays>, run_swapped<run_loop<F, T, Form::scalar_second>>,
            run_loop<F, T, Form::scalar_second>};
  } else {
    return {run_loop<F, T, Form::arrays>, run_loop<F, T, Form::scalar_first>,
            run_loop<F, T, Form::scalar_second>};
  }
}

/// Only for the formulas that take less time than converting their operands would.
template <class... Formulas>
constexpr LoopTable bfloat16_loop_table(formula::List<Formulas...> /*formulas*/) {
  LoopTable table{};
  ((table[formula::kIndex<Formulas>] = loops_of<OnBFloat16<Formulas>, std::uint16_t, bfloat16>()),
   ...);
  return table;
}

template <class T, class... Formulas>
constexpr LoopTable loop_table(formula::List<Formulas...> /*formulas*/) {
  return {loops_of<Formulas, T>()...};
}

}  // namespace tendril::detail::cpu::isa
