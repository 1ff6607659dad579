#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include <tendril/transforms/check_grads.hpp>

#include "base/fail.hpp"
#include "interpreters/forward.hpp"
#include "interpreters/tape.hpp"
#include "ops/complex/parts.hpp"
#include "state/flat_call.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "check_grads";
constexpr TracerKind kChecking{.transform = kOp, .has_real_value = true};

/// What finite differences can resolve in a dtype.
struct Precision {
  double epsilon;
  double step;
  double tolerance;
};

Precision precision_of(const Tensors& primals, const Tensors& results) {
  const auto has = [&](DType dtype) {
    return std::ranges::count(primals, dtype, &Tensor::dtype) +
               std::ranges::count(results, dtype, &Tensor::dtype) >
           0;
  };
  if (has(bfloat16)) {
    return {0x1p-8, 0.125, 0.1};
  }
  if (has(float16)) {
    return {0x1p-11, 0.05, 0.05};
  }
  return has(float32) ? Precision{0x1p-24, 3e-3, 1e-2} : Precision{0x1p-53, 1e-5, 1e-5};
}

Tensor wide(const Tensor& x) { return x.astype(float64); }

double total(const Tensor& x) { return sum(x).item<double>(); }

/// Among the finite floating elements.
double largest_size(const Tensors& tensors) {
  double largest = 0;
  for (const Tensor& x : tensors) {
    if (is_floating(x.dtype()) && x.size() > 0) {
      largest = std::max(largest, max(where(isfinite(x), abs(x), 0)).item<double>());
    }
  }
  return largest;
}

/// A central difference along one direction.
struct Difference {
  Tensors direction;  ///< As it came out after rounding. Undefined where nothing moved.
  Tensors slopes;     ///< In float64. Undefined for results that are not floating.
  Tensors rounding;   ///< What the rounding of the results alone may add to each slope.
  Tensors allowed;    ///< How far a true derivative may lie from each slope.
};

// Note [Small slopes]
// An absolute tolerance would pass any derivative that is small enough. A relative one would fail a
// right derivative whose slope is lost in the function's own rounding. So the difference is
// repeated with shorter steps, and a slope is held to the relative tolerance as far as these agree.
// Their ratios are not simple, lest results that move by a few units in the last place agree by
// chance.
constexpr std::array kShorterSteps{0.7937, 0.5903, 0.4142};
constexpr double kSpreadMargin = 100;

/// `spread` is the furthest that a shorter step's slope lies from `slope`, and `scale` is the size
/// of the values that it is computed among.
Tensor allowed_error(const Tensor& slope, const Tensor& spread, double scale,
                     const Precision& precision) {
  const Tensor size = abs(slope);
  const Tensor absolute = precision.tolerance * maximum(size, 1);
  // No step shows a term that was rounded away beside an intermediate value near 1.
  const Tensor unseen = minimum(size / 2, 2 * precision.epsilon / precision.step);
  // What a cancellation leaves may vary smoothly too.
  const double residue = 16 * precision.epsilon * scale;
  const Tensor relative = precision.tolerance * size + kSpreadMargin * spread + unseen + residue;
  return where((slope != 0) & (relative < absolute), relative, absolute);
}

class Checker {
 public:
  Checker(const FlatTrees& names, Tensors primals, const CheckGradsOptions& options)
      : names_(names), primals_(std::move(primals)), options_(options) {}

  /// `modes` names those that were applied to the user's function to give this one.
  void check(LeafFunction function, std::int64_t order, const std::string& modes) {
    const Tensors results = function(primals_);
    scale_ = std::max(scale_, largest_size(results));
    Precision precision = precision_of(primals_, results);
    precision.step = options_.step.value_or(precision.step);
    precision.tolerance = options_.tolerance.value_or(precision.tolerance);
    const Tensors cotangents = random_like(results);
    // One leaf at a time, so that a mismatch has a path and a large leaf cannot hide a small one.
    for (std::size_t leaf = 0; leaf < primals_.size(); ++leaf) {
      if (is_floating(primals_[leaf].dtype())) {
        const Difference difference = bounded_difference(function, leaf, precision);
        const std::string subject = concatenate(modes, " derivative by ", describe(names_, leaf));
        if (options_.forward) {
          check_forward(function, difference, "forward" + subject);
        }
        if (options_.reverse) {
          check_reverse(function, difference, leaf, cotangents, "reverse" + subject);
          check_reverse(function, difference, leaf,
                        at_small_slopes(cotangents, difference, precision), "reverse" + subject);
        }
      }
    }
    if (order > 1 && options_.forward) {
      const Tensors tangents = random_like(primals_);
      check([&](const Tensors& at) { return forward(function, at, tangents); }, order - 1,
            "-over-forward" + modes);
    }
    if (order > 1 && options_.reverse) {
      check([&](const Tensors& at) { return reverse(function, at, cotangents); }, order - 1,
            "-over-reverse" + modes);
    }
  }

 private:
  static Tensors forward(LeafFunction function, const Tensors& at, const Tensors& tangents) {
    Duals results = push_forward(function, {at, tangents});
    return with_zeros(std::move(results.tangents), specs_of(results.values));
  }

  static Tensors reverse(LeafFunction function, const Tensors& at, const Tensors& cotangents) {
    Tape tape;
    tape.record(kChecking, function, at);
    return with_zeros(std::move(tape).pull(cotangents), specs_of(at));
  }

  /// Between 0.5 and 1 in size, so that every element counts, with random signs.
  Tensor random_like(const Tensor& x) {
    if (!is_floating(x.dtype())) {
      return {};
    }
    const Tensor key = random::fold_in(random::key(options_.seed), draws_++);
    const Tensor offset = random::uniform(key, x.shape(), float64) - 0.5;
    return where(offset < 0, offset - 0.5, offset + 0.5).astype(x.dtype()).to(x.device());
  }

  Tensors random_like(const Tensors& tensors) {
    Tensors drawn(tensors.size());
    std::ranges::transform(tensors, drawn.begin(), [&](const Tensor& x) { return random_like(x); });
    return drawn;
  }

  /// Leaves `allowed` empty. The direction is `step` over `precision.step`, at any `share` of it.
  Difference central_difference(LeafFunction function, std::size_t leaf, const Tensor& step,
                                double share, const Precision& precision) const {
    const Tensor& x = primals_[leaf];
    Tensors above = primals_;
    Tensors below = primals_;
    above[leaf] = x + step * share;
    below[leaf] = x - step * share;
    Difference difference{
        .direction = Tensors(primals_.size()), .slopes = {}, .rounding = {}, .allowed = {}};
    const double width = 2 * precision.step * share;
    const Tensor moved = where(isfinite(x), wide(above[leaf]) - wide(below[leaf]), 0);
    difference.direction[leaf] = (moved / width).astype(x.dtype());
    above = function(above);
    below = function(below);
    for (std::size_t i = 0; i < above.size(); ++i) {
      Tensor slope;
      Tensor rounding;
      if (is_floating(above[i].dtype())) {
        slope = where(above[i] == below[i], 0, (wide(above[i]) - wide(below[i])) / width);
        rounding = abs(wide(above[i])) * (4 * precision.epsilon / width);
        rounding = where(isfinite(rounding), rounding, 0);
      }
      difference.slopes.push_back(slope);
      difference.rounding.push_back(rounding);
    }
    return difference;
  }

  /// A difference along a random direction, with its allowed errors. See Note [Small slopes].
  Difference bounded_difference(LeafFunction function, std::size_t leaf,
                                const Precision& precision) {
    const Tensor& x = primals_[leaf];
    // A large element needs a larger step, or rounding would swallow it.
    const Tensor least = where(isfinite(x), abs(x) * (16 * precision.epsilon), 0);
    const Tensor step = random_like(x) * maximum(least, precision.step);
    Difference difference = central_difference(function, leaf, step, 1, precision);
    std::vector<Tensors> others;
    others.reserve(kShorterSteps.size());
    for (const double share : kShorterSteps) {
      others.push_back(central_difference(function, leaf, step, share, precision).slopes);
    }
    difference.allowed.resize(difference.slopes.size());
    for (std::size_t i = 0; i < difference.slopes.size(); ++i) {
      if (const Tensor& slope = difference.slopes[i]; slope.defined()) {
        Tensor spread = zeros_like(slope);
        for (const Tensors& slopes : others) {
          spread = maximum(spread, abs(slopes[i] - slope));
        }
        difference.allowed[i] =
            allowed_error(slope, spread, scale_, precision) + difference.rounding[i];
      }
    }
    return difference;
  }

  /// Zeroes the other cotangents, since in a sum their allowed errors would hide the small slopes.
  static Tensors at_small_slopes(Tensors cotangents, const Difference& difference,
                                 const Precision& precision) {
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (cotangents[i].defined()) {
        const Tensor is_small = difference.allowed[i] < precision.tolerance / kSpreadMargin;
        cotangents[i] = where(is_small, cotangents[i], 0);
      }
    }
    return cotangents;
  }

  void check_forward(LeafFunction function, const Difference& difference,
                     const std::string& what) const {
    const Tensors tangents = forward(function, primals_, difference.direction);
    for (std::size_t i = 0; i < tangents.size(); ++i) {
      const Tensor& slope = difference.slopes[i];
      if (!slope.defined()) {
        continue;
      }
      const Tensor wrong = ~(abs(wide(tangents[i]) - slope) <= difference.allowed[i]);
      if (any(wrong)) {
        const Tensor position = argmax(wrong);
        mismatch(what, take(tangents[i], position).item<double>(),
                 take(slope, position).item<double>());
      }
    }
  }

  /// Compares ⟨v, Jᵀw⟩ with ⟨Jv, w⟩, in which the elements' errors add up like random ones.
  void check_reverse(LeafFunction function, const Difference& difference, std::size_t leaf,
                     const Tensors& cotangents, const std::string& what) const {
    const Tensor pulled = reverse(function, primals_, cotangents)[leaf];
    const double found = total(wide(pulled) * wide(difference.direction[leaf]));
    double expected = 0;
    double variance = 0;
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      if (cotangents[i].defined()) {
        expected += total(difference.slopes[i] * wide(cotangents[i]));
        variance += total(where(cotangents[i] == 0, 0, square(difference.allowed[i])));
      }
    }
    if (!(std::abs(found - expected) <= std::sqrt(variance))) {
      mismatch(what, found, expected);
    }
  }

  [[noreturn]] static void mismatch(const std::string& what, double found, double expected) {
    fail<GradientMismatch>(kOp, ": the ", what, " is ", found,
                           " along a random direction, but finite differences give ", expected,
                           "; if the function is smooth here and its rules are right, try float64");
  }

  const FlatTrees& names_;
  Tensors primals_;
  const CheckGradsOptions& options_;
  std::uint32_t draws_ = 0;
  /// The largest result so far, of the function or of a derivative.
  double scale_ = 0;
};

}  // namespace

void check_flat_grads(FlatFunction function, const FlatTrees& primals, std::int64_t order,
                      const CheckGradsOptions& options) {
  const auto is_positive = [](std::optional<double> value) {
    return std::isfinite(value.value_or(1)) && value.value_or(1) > 0;
  };
  if (order < 1 || (!options.forward && !options.reverse) || !is_positive(options.step) ||
      !is_positive(options.tolerance)) {
    fail<ValueError>(kOp,
                     ": give an order of at least 1, at least one mode, and a positive step "
                     "and tolerance");
  }
  require_floating_leaf(kOp, primals);
  FlatTrees results;
  const FlatCall call(kOp, function, primals, results);
  // A complex tensor is checked as the pairs of its parts.
  const auto in_parts = [](Tensors tensors) {
    for (Tensor& x : tensors) {
      x = x.defined() && is_complex(x.dtype()) ? as_parts(x) : x;
    }
    return tensors;
  };
  const auto on_parts = [&](Tensors parts) {
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = is_complex(primals.leaves[i].dtype()) ? from_parts(parts[i]) : parts[i];
    }
    return in_parts(call(std::move(parts)));
  };
  Checker(primals, in_parts(settled_leaves(kOp, primals)), options).check(on_parts, order, "");
}

}  // namespace tendril::detail
