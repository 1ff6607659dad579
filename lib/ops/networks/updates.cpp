// The steps of optimizers. `Count` is the number of tensors that one replaces: the parameter and
// its moments. Their definitions give all derivatives, and serve vmap.

#include <array>
#include <cmath>

#include <tendril/ops/updates.hpp>

#include "core/gpu.hpp"
#include "core/transfer.hpp"
#include "cpu/elementwise/update.hpp"
#include "formulas/update.hpp"
#include "ops/family.hpp"
#include "ops/fused_on_gpu.hpp"

namespace tendril::detail {
namespace {

using backend::UpdateAttributes;

constexpr std::size_t kAdam = 3;

/// Where the inputs that follow the replaced ones are.
template <std::size_t Count>
struct Position {
  static constexpr std::size_t kGradient = Count;
  static constexpr std::size_t kRate = Count + 1;
  static constexpr std::size_t kCount = Count + 2;
  static constexpr std::size_t kScale = Count == kAdam ? kCount + 1 : kCount;
};

void require_working_dtype(std::string_view op, DType dtype) {
  if (dtype != float32 && dtype != float64) {
    fail<DTypeError>(op, ": it takes float32 or float64, not ", dtype, "; convert with astype");
  }
}

template <std::size_t Count>
void infer_update(const Call& call, std::span<Spec> outputs) {
  const std::string_view op = call.primitive.name;
  const Header& parameter = header_of(call[0]);
  require_working_dtype(op, parameter.dtype);
  for (std::size_t i = 1; i < call.inputs.size(); ++i) {
    const Header& input = header_of(call[i]);
    const bool is_array = i <= Position<Count>::kGradient;
    const bool is_count = Count == kAdam && i == Position<Count>::kCount;
    const Sizes shape = is_array ? sizes_of(parameter) : Sizes();
    const DType scalar_dtype = is_count ? int64 : float64;
    const DType dtype = is_array ? parameter.dtype : scalar_dtype;
    if (input.dtype != dtype) {
      fail<DTypeError>(op, ": input ", i, " is ", input.dtype, ", but must be ", dtype);
    }
    if (!same_sizes(sizes_of(input), shape)) {
      fail<ShapeError>(op, ": input ", i, " has shape ", call[i].shape(), ", but must have ",
                       Shape(shape));
    }
  }
  for (Spec& output : outputs) {
    output.shape.append(sizes_of(parameter));
    output.dtype = parameter.dtype;
  }
}

template <std::size_t Count>
void update_kernel(const Call& call, std::span<Tensor> outputs) {
  using At = Position<Count>;
  std::array<Tensor, Count + 1> copies;
  std::array<cpu::ArrayView, Count + 1> from{};
  std::array<cpu::ArrayView, Count> to{};
  for (std::size_t i = 0; i < from.size(); ++i) {
    from[i] = view_of(call[i]);
    if (!from[i].dense) {
      copies[i] = dense_host_array(call[i]);
      from[i] = view_of(copies[i]);
    }
  }
  std::ranges::transform(outputs, to.begin(), view_of);
  const cpu::UpdateStep step{
      .rate = *elements_of<double>(call[At::kRate]),
      .scale = At::kScale < call.inputs.size() ? *elements_of<double>(call[At::kScale]) : 1,
      .count = Count == kAdam ? *elements_of<std::int64_t>(call[At::kCount]) : 0};
  cpu::update(to, from, step, call.attributes.as<UpdateAttributes>());
}

/// The root's slope at 0 would make the derivative NaN wherever the gradient has always been 0.
Tensor root_or_zero(const Tensor& x) { return where(x <= 0, 0, sqrt(where(x <= 0, 1, x))); }

struct SecondMoment {
  /// As it is kept: the moment, or minus its root.
  Tensor kept;
  Tensor root;
};

/// `formula::advance_second_moment` in plain ops.
SecondMoment next_second_moment(const Tensor& before, const Tensor& gradient,
                                const UpdateAttributes& attributes) {
  const double beta = attributes.beta2;
  const auto limits = finfo(before.dtype());
  const double least = before.dtype() == float32
                           ? formula::least_second_moment<float>(attributes.eps)
                           : formula::least_second_moment<double>(attributes.eps);
  const Tensor plain = beta * before + (1 - beta) * gradient * gradient;
  const Tensor has_moved = (before != 0) | (gradient != 0);
  const Tensor out_of_range = (before < 0) | isinf(plain) | (has_moved & (plain < least));
  const Tensor previous = where(before < 0, -before, root_or_zero(before));
  const Tensor root = hypot(std::sqrt(beta) * where(out_of_range, previous, 1),
                            std::sqrt(1 - beta) * where(out_of_range, gradient, 1));
  const Tensor again = root * root;
  const Tensor fits = isfinite(again) & (again >= limits.smallest_normal);
  return {where(out_of_range, where(fits, again, -root), plain),
          where(out_of_range, root, root_or_zero(where(out_of_range, 0, plain)))};
}

template <std::size_t Count>
void define_update(const Call& call, std::span<Tensor> outputs) {
  using At = Position<Count>;
  const auto& attributes = call.attributes.as<UpdateAttributes>();
  const Tensor& parameter = call[0];
  const DType dtype = component_dtype(parameter.dtype());
  Tensor gradient = call[At::kGradient];
  if (At::kScale < call.inputs.size()) {
    gradient = scaled_down(gradient, call[At::kScale]);
  }
  if (std::isfinite(attributes.limit)) {
    gradient = clip(gradient, -attributes.limit, attributes.limit);
  }
  if (attributes.penalty != 0) {
    gradient = gradient + attributes.penalty * parameter;
  }
  Tensor direction = gradient;
  if constexpr (Count == kAdam) {
    const Tensor count = call[At::kCount].astype(float64);
    const Tensor correction1 = (1 - pow(attributes.beta1, count)).astype(dtype);
    const Tensor correction2 = sqrt(1 - pow(attributes.beta2, count)).astype(dtype);
    const auto [kept, root] = next_second_moment(
        real(call[2]), is_complex(gradient.dtype()) ? abs(gradient) : gradient, attributes);
    outputs[1] = attributes.beta1 * call[1] + (1 - attributes.beta1) * gradient;
    outputs[2] = kept.astype(parameter.dtype());
    const Tensor divisor = root + attributes.eps * correction2;
    direction = outputs[1] / where(divisor == 0, INFINITY, divisor) * (correction2 / correction1);
  } else if constexpr (Count == 2) {
    outputs[1] = attributes.beta1 * call[1] + gradient;
    direction = attributes.nesterov ? attributes.beta1 * outputs[1] + gradient : outputs[1];
  }
  if (attributes.decay != 0) {
    direction = direction + attributes.decay * parameter;
  }
  outputs[0] = parameter - call[At::kRate].astype(dtype) * direction;
}

template <std::size_t Count>
constexpr Primitive kUpdate{
    .name = std::array{"sgd_update", "momentum_update", "adam_update"}[Count - 1],
    .infer = infer_update<Count>,
    .kernel = update_kernel<Count>,
    .definition = define_update<Count>,
    .reuse = backend::Reuse::first_input,
    .kind = PrimitiveKind::state_update,
};

/// The tensors that a step replaces.
using State = std::span<Tensor* const>;

void step_rounded(State state, const Tensor& gradient, const UpdateScalars& scalars,
                  const UpdateAttributes& attributes) {
  Tensor& parameter = *state.front();
  Tensor& remainder = *state.back();
  Tensor exact = parameter.astype(float32) + remainder;
  // The remainder of a weight that has since been set from outside may no longer round away.
  exact = where(exact.astype(parameter.dtype()) == parameter, exact, parameter);
  std::array<Tensor*, kAdam> wide{&exact};
  std::ranges::copy(state.subspan(1, state.size() - 2), wide.begin() + 1);
  apply_update(std::span(wide).first(state.size() - 1), gradient.astype(float32), scalars,
               attributes);
  parameter = exact.astype(parameter.dtype());
  // An infinite weight has none.
  remainder = where(isfinite(parameter), std::move(exact) - parameter, 0);
}

constexpr Primitive kRoundedUpdate{
    .name = "rounded_update",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = backend::spec_of(call[i]);
            if (i > 0 && call[i].dtype() != float32) {
              fail<DTypeError>("rounded_update: input ", i, " is ", call[i].dtype(),
                               ", but must be float32");
            }
          }
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          std::array<Tensor*, kAdam + 1> state{};
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            state[i] = &(outputs[i] = call[i]);
          }
          std::size_t next = outputs.size() + 1;
          UpdateScalars scalars{.rate = call[next++], .count = {}, .scale = {}};
          scalars.count = outputs.size() == kAdam + 1 ? call[next++] : Tensor();
          scalars.scale = next < call.inputs.size() ? call[next] : Tensor();
          step_rounded(std::span(state).first(outputs.size()), call[outputs.size()], scalars,
                       call.attributes.as<UpdateAttributes>());
        },
    .reuse = backend::Reuse::first_input,
    .kind = PrimitiveKind::state_update,
};

void dispatch_update(const Primitive& primitive, State state, bool is_adam, const Tensor& gradient,
                     const UpdateScalars& scalars, const UpdateAttributes& attributes) {
  std::array<Input, Position<kAdam>::kScale + 2> inputs{};
  std::size_t count = 0;
  for (Tensor* tensor : state) {
    inputs[count++] = std::move(*tensor);
  }
  inputs[count++] = gradient;
  inputs[count++] = scalars.rate;
  if (is_adam) {
    inputs[count++] = scalars.count;
  }
  if (scalars.scale.defined()) {
    inputs[count++] = scalars.scale;
  }
  std::array<Tensor, kAdam + 1> outputs;
  try {
    const Call call{primitive, std::span(inputs).first(count), attributes};
    if (is_complex(gradient.dtype())) {
      primitive.definition(call, std::span(outputs).first(state.size()));
    } else {
      dispatch(call, std::span(outputs).first(state.size()));
    }
  } catch (...) {
    // A check that follows the kernel throws when the donors are already gone.
    for (std::size_t i = 0; i < state.size(); ++i) {
      if (!state[i]->defined()) {
        *state[i] = std::move(outputs[i]);
      }
    }
    throw;
  }
  for (std::size_t i = 0; i < state.size(); ++i) {
    *state[i] = std::move(outputs[i]);
  }
}

}  // namespace

void apply_update(State state, const Tensor& gradient, const UpdateScalars& scalars,
                  const UpdateAttributes& attributes) {
  static constexpr std::array kByCount{&kUpdate<1>, &kUpdate<2>, &kUpdate<kAdam>};
  dispatch_update(*kByCount.at(state.size() - 1), state, state.size() == kAdam, gradient, scalars,
                  attributes);
}

void fused_rounded_update(State state, const Tensor& gradient, const UpdateScalars& scalars,
                          const UpdateAttributes& attributes) {
  dispatch_update(kRoundedUpdate, state, state.size() == kAdam + 1, gradient, scalars, attributes);
}

void apply_rounded_update(State state, const Tensor& gradient, const UpdateScalars& scalars,
                          const UpdateAttributes& attributes) {
  (is_gpu(gradient.device()) ? fused_rounded_update : step_rounded)(state, gradient, scalars,
                                                                    attributes);
}

Tensor scaled_down(const Tensor& x, const Tensor& scale) {
  const DType dtype = working_dtype(x.dtype());
  const double least = finfo(dtype).smallest_normal;
  const Tensor first = where(scale < least, least, ones_like(scale));
  return (x.astype(dtype) * first.astype(component_dtype(dtype)) *
          (scale / first).astype(component_dtype(dtype)))
      .astype(x.dtype());
}

PrimitiveList update_primitives() {
  return list_primitives<kUpdate<1>, kUpdate<2>, kUpdate<kAdam>, kRoundedUpdate>();
}

}  // namespace tendril::detail
