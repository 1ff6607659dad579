#include "ops/structural_zeros.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>

#include <absl/container/inlined_vector.h>

#include "core/tracer.hpp"
#include "core/unwrapped.hpp"
#include "cpu/runtime/parallel.hpp"
#include "lowering/rules.hpp"
#include "ops/complex/parts.hpp"
#include "ops/creation/creation.hpp"

namespace tendril::detail {
namespace {

using Patterns = absl::InlinedVector<Tensor, 4>;

/// A tracer's `tangent` is its pattern.
constexpr TracerKind kTracking{.transform = "a derivative rule", .has_real_value = true};

const ZeroTracker* find_tracker() {
  const Interpreter* level = thread_state().chain;
  while (level != nullptr && &level->kind() != &kTracking) {
    level = level->parent();
  }
  return static_cast<const ZeroTracker*>(level);
}

template <std::floating_point T, std::unsigned_integral Bits>
Oddities scan_for_oddities(const Tensor& array) {
  constexpr std::int64_t kGrain = 1 << 16;
  constexpr auto kNegativeZero = std::bit_cast<Bits>(T{-0.0});
  constexpr auto kInfinity = std::bit_cast<Bits>(std::numeric_limits<T>::infinity());
  const T* const elements = elements_of<const T>(array);
  std::atomic<bool> nan = false;
  std::atomic<bool> negative_zero = false;
  cpu::parallel_for(array.size(), kGrain, [&](std::int64_t begin, std::int64_t end) {
    // Each answer gathers in a sign bit, with operations that every instruction set has in vectors.
    Bits above_infinity = 0;
    Bits signed_and_zero = 0;
    for (std::int64_t i = begin; i < end; ++i) {
      const auto bits = std::bit_cast<Bits>(elements[i]);
      const Bits magnitude = bits & ~kNegativeZero;
      above_infinity |= kInfinity - magnitude;
      signed_and_zero |= bits & (magnitude - 1);
    }
    if ((signed_and_zero & kNegativeZero) != 0) {
      negative_zero = true;
    }
    if ((above_infinity & kNegativeZero) != 0) {
      nan = true;
    }
  });
  return {nan, negative_zero};
}

Tensor uniform_pattern(bool value, Sizes shape, Device device) {
  return broadcast_to(boxed(kTracking.transform, value, bool_, device), shape);
}

/// The call with `inputs` in place of its own.
Tensor dispatch_with(const Call& call, Patterns inputs) {
  absl::InlinedVector<Input, 4> donated;
  for (Tensor& input : inputs) {
    donated.emplace_back(std::move(input));
  }
  return dispatch({call.primitive, donated, call.attributes});
}

/// Where the output of a sum of products gets a term, if these are the patterns of its factors.
Tensor reached_by(const Call& call, const Tensor& first, const Tensor& second) {
  return dispatch_with(call, {first.astype(float32), second.astype(float32)}) != 0;
}

/// For a linear primitive that has no rule of its own: counts the terms of each output.
void linear_sparse(Sparse& rule) {
  Patterns counts;
  for (std::size_t i = 0; i < rule.call().inputs.size(); ++i) {
    const Tensor& input = rule.call()[i];
    counts.push_back(has_derivative(input.dtype()) ? rule.pattern(i).astype(float32) : input);
  }
  rule.run();
  rule.mark(dispatch_with(rule.call(), std::move(counts)) != 0);
}

/// Without a tracker, only generated code can make use of the marks, and only for constants.
Tensor marked(const Tensor& x) {
  static constexpr Primitive kMarker{
      .name = "structural_zeros",
      .infer = infer_like_input,
      .shortcut = [](const Call& call) { return call[0]; },
      .jvp = backend::linear_jvp,
      .vjp = [](Backward& rule) { rule.add_cotangent(0, std::move(rule.cotangent())); },
      .batch = backend::broadcasting_batch,
      .kind = PrimitiveKind::marker,
      .sparse = rearranging_sparse,
      .lower = lowering::lower_structural_zeros,
  };
  return is_tracer(x) && !is_concrete(x) && x.device() == tendril::cpu ? dispatch(kMarker, {x}) : x;
}

}  // namespace

bool is_tracking_zeros() { return find_tracker() != nullptr; }

Tensor selected(const Tensor& chosen, Operand derivative) {
  if (!is_tracking_zeros()) {
    return where(chosen, derivative, 0);
  }
  const Tensor& like = derivative.tensor();
  return where(chosen, derivative,
               structural_zeros({.dtype = like.dtype(), .device = like.device()}));
}

Tensor with_structural_zeros(const Tensor& factors) {
  return is_tracking_zeros() ? selected(factors != 0, factors) : factors;
}

Tensor unit_seed(const Tensor& seed) {
  return is_tracking_zeros() ? with_structural_zeros(seed) : marked(seed);
}

Tensor structural_zeros(const Spec& spec) {
  const ZeroTracker* tracker = find_tracker();
  if (tracker == nullptr) {
    return marked(backend::zeros(spec));
  }
  const ChainScope outside(tracker->parent());
  return tracker->trace(marked(backend::zeros(spec)), uniform_pattern(false, {}, spec.device));
}

Oddities oddities_of(const Tensor& tensor) {
  const Tensor& array = array_beneath(tensor);
  if (!array.defined()) {
    return {};
  }
  if (is_complex(array.dtype())) {
    const ChainScope untraced(nullptr);
    return oddities_of(as_parts(array));
  }
  if (array_of(array).has(Header::kDense) && array.device() == tendril::cpu) {
    const std::int64_t bytes = itemsize(array.dtype());
    if (bytes > 2) {
      return bytes == 4 ? scan_for_oddities<float, std::uint32_t>(array)
                        : scan_for_oddities<double, std::uint64_t>(array);
    }
  }
  const ChainScope untraced(nullptr);
  // A sum is the fastest pass. Infinities of both signs count as a NaN, which costs only time.
  return {.nan = std::isnan(sum(array).item<double>())};
}

ZeroTracker::ZeroTracker(bool differentiated)
    : Interpreter(kTracking), differentiated_(differentiated) {}

void ZeroTracker::process(const Call& call, std::span<Tensor> outputs) {
  const Primitive& primitive = call.primitive;
  const bool is_linear = primitive.jvp == backend::linear_jvp;
  if (primitive.sparse == nullptr && primitive.definition != nullptr && primitive.jvp == nullptr &&
      primitive.vjp == nullptr && !primitive.piecewise_constant) {
    expand_definition(*this, "sparse", call, outputs);
    if (primitive.kernel != nullptr) {
      take_kernel_bits(call, outputs);
    }
    return;
  }
  Patterns patterns(call.inputs.size());
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    if (TracerHeader* tracer = own_tracer(*this, call[i])) {
      // An update in place must not copy the pattern either.
      const bool dies = call.inputs[i].donated() && is_sole_owner(*tracer) &&
                        primitive.reuse == backend::Reuse::first_input;
      patterns[i] = dies ? std::exchange(tracer->tangent, Tensor()) : tracer->tangent;
    }
  }
  const Unwrapped unwrapped(*this, call, primitive.reuse == backend::Reuse::first_input);
  const Call inner = unwrapped.call();
  Sparse rule(*this, inner, patterns, outputs);
  if (primitive.sparse != nullptr) {
    primitive.sparse(rule);
  } else if (is_linear) {
    linear_sparse(rule);
  } else {
    rule.run();
  }
}

void ZeroTracker::take_kernel_bits(const Call& call, std::span<Tensor> outputs) const {
  Patterns plain(outputs.size());
  dispatch(Unwrapped(*this, call, false).call(), plain);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (has_derivative(plain[i].dtype())) {
      const Tensor pattern = pattern_of(outputs[i]);
      outputs[i] =
          trace(where(pattern & ~isnan(plain[i]), plain[i], value_of(outputs[i])), pattern);
    }
  }
}

bool ZeroTracker::may_read(const Tensor& tensor) const {
  return !differentiated_ && array_beneath(tensor).defined() && tensor.device() == tendril::cpu;
}

bool ZeroTracker::is_known_to_be_full(const Tensor& pattern) const {
  const ChainScope untraced(nullptr);
  return may_read(pattern) && static_cast<bool>(all(array_beneath(pattern)));
}

Tensor ZeroTracker::trace(Tensor value, const Tensor& pattern) const {
  if (!has_derivative(value.dtype())) {
    return value;
  }
  Tensor whole = broadcast_to(pattern, backend::sizes(value));
  return make_tracer(*this, std::move(value), 0, std::move(whole));
}

Tensor ZeroTracker::value_of(const Tensor& tensor) const {
  const TracerHeader* tracer = tensor.defined() ? own_tracer(*this, tensor) : nullptr;
  return tracer != nullptr ? tracer->value : tensor;
}

Tensor ZeroTracker::pattern_of(const Tensor& tensor) const {
  const TracerHeader* tracer = own_tracer(*this, tensor);
  return tracer != nullptr && tracer->tangent.defined()
             ? tracer->tangent
             : uniform_pattern(true, backend::sizes(tensor), tensor.device());
}

Tensor ZeroTracker::cleaned(Tensor value, const Tensor& pattern) const {
  if (may_read(value) && !oddities_of(value).nan) {
    return value;
  }
  return where(pattern, std::move(value), 0);
}

Tensor& Sparse::pattern(std::size_t input) const {
  if (!is_sparse(input)) {
    patterns_[input] = tracker_.pattern_of(call_[input]);
  }
  return patterns_[input];
}

void Sparse::expand() const {
  Patterns traced;
  for (std::size_t i = 0; i < patterns_.size(); ++i) {
    traced.push_back(is_sparse(i) ? tracker_.trace(call_[i], patterns_[i]) : call_[i]);
  }
  const absl::InlinedVector<Input, 4> inputs(traced.begin(), traced.end());
  const ChainScope scope(&tracker_);
  call_.primitive.definition({call_.primitive, inputs, call_.attributes}, outputs_);
}

void Sparse::mark(const Tensor& pattern, std::size_t output) const {
  // To look at a whole pattern after each small update would make a loop quadratic.
  if (call_.primitive.reuse == backend::Reuse::first_input ||
      !tracker_.is_known_to_be_full(pattern)) {
    outputs_[output] = tracker_.trace(std::move(outputs_[output]), pattern);
  }
}

void Sparse::clean_and_mark(const Tensor& pattern, std::size_t output) const {
  if (!tracker_.is_known_to_be_full(pattern)) {
    outputs_[output] =
        tracker_.trace(tracker_.cleaned(std::move(outputs_[output]), pattern), pattern);
  }
}

bool Sparse::has_clean_outputs() const {
  return std::ranges::all_of(outputs_, [&](const Tensor& output) {
    return tracker_.may_read(output) && !oddities_of(output).nan;
  });
}

void rearranging_sparse(Sparse& rule) {
  Patterns patterns;
  for (std::size_t i = 0; i < rule.call().inputs.size(); ++i) {
    const Tensor& input = rule.call()[i];
    patterns.push_back(has_derivative(input.dtype()) ? std::move(rule.pattern(i)) : Tensor(input));
  }
  rule.run();
  rule.mark(dispatch_with(rule.call(), std::move(patterns)));
}

void scaling_sparse(Sparse& rule) {
  rule.run();
  if (rule.is_sparse(0)) {
    rule.clean_and_mark(rule.pattern(0));
  }
}

void bilinear_sparse(Sparse& rule) {
  bilinear_sparse(rule, reached_by(rule.call(), rule.pattern(0), rule.pattern(1)));
}

void bilinear_sparse(Sparse& rule, const Tensor& reached) {
  rule.run();
  if (!rule.has_clean_outputs()) {
    // Sum again without the factors that are not finite. That is right wherever each of them met
    // only structural zeros.
    const Call& call = rule.call();
    const Tensor bad_first = ~isfinite(call[0]);
    const Tensor bad_second = ~isfinite(call[1]);
    const Tensor spoiled = reached_by(call, bad_first, rule.pattern(1)) |
                           reached_by(call, rule.pattern(0), bad_second);
    Tensor& output = rule.outputs()[0];
    output =
        where(spoiled, output,
              dispatch_with(call, {where(bad_first, 0, call[0]), where(bad_second, 0, call[1])}));
  }
  rule.mark(reached);
}

}  // namespace tendril::detail
