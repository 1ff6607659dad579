// The steps of optimizers. `Count` is the number of tensors that one replaces: the parameter and
// its moments. Their definitions give all derivatives, and serve vmap.

#include <array>
#include <cmath>

#include <tendril/ops/updates.hpp>

#include "core/transfer.hpp"
#include "cpu/update.hpp"
#include "ops/family.hpp"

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

template <std::size_t Count>
void define_update(const Call& call, std::span<Tensor> outputs) {
  using At = Position<Count>;
  const auto& attributes = call.attributes.as<UpdateAttributes>();
  const Tensor& parameter = call[0];
  const DType dtype = parameter.dtype();
  Tensor gradient = call[At::kGradient];
  if (At::kScale < call.inputs.size()) {
    gradient = gradient * call[At::kScale].astype(dtype);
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
    const auto corrected = [&](const Tensor& moment, double beta) {
      return moment / (1 - pow(beta, count)).astype(dtype);
    };
    outputs[1] = attributes.beta1 * call[1] + (1 - attributes.beta1) * gradient;
    outputs[2] = attributes.beta2 * call[2] + (1 - attributes.beta2) * square(gradient);
    // The root's slope at 0 would make the derivative NaN wherever the gradient has always been 0.
    const Tensor variance = corrected(outputs[2], attributes.beta2);
    const Tensor unmoved = variance == 0;
    const Tensor deviation = where(unmoved, 0, sqrt(where(unmoved, 1, variance)));
    direction = corrected(outputs[1], attributes.beta1) / (deviation + attributes.eps);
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
};

constexpr Primitive kSumOfSquares{
    .name = "sum_of_squares",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          require_working_dtype(call.primitive.name, call[0].dtype());
          outputs[0].dtype = call[0].dtype();
        },
    .kernel =
        [](const Call& call, std::span<Tensor> outputs) {
          const Tensor dense = dense_host_array(call[0]);
          store(array_of(outputs[0]).data(), dense.dtype(), cpu::sum_of_squares(view_of(dense)));
        },
    .definition = [](const Call& call,
                     std::span<Tensor> outputs) { outputs[0] = sum(square(call[0])); },
};

}  // namespace

void apply_update(std::span<Tensor* const> state, const Tensor& gradient,
                  const UpdateScalars& scalars, const UpdateAttributes& attributes) {
  static constexpr std::array kByCount{&kUpdate<1>, &kUpdate<2>, &kUpdate<kAdam>};
  const Primitive& primitive = *kByCount.at(state.size() - 1);
  std::array<Input, Position<kAdam>::kScale + 1> inputs{};
  std::size_t count = 0;
  for (Tensor* tensor : state) {
    inputs[count++] = std::move(*tensor);
  }
  inputs[count++] = gradient;
  inputs[count++] = scalars.rate;
  if (state.size() == kAdam) {
    inputs[count++] = scalars.count;
  }
  if (scalars.scale.defined()) {
    inputs[count++] = scalars.scale;
  }
  std::array<Tensor, kAdam> outputs;
  try {
    dispatch({primitive, std::span(inputs).first(count), attributes},
             std::span(outputs).first(state.size()));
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

Tensor sum_of_squares(const Tensor& x) { return dispatch(kSumOfSquares, {x}); }

PrimitiveList update_primitives() {
  return list_primitives<kUpdate<1>, kUpdate<2>, kUpdate<kAdam>, kSumOfSquares>();
}

}  // namespace tendril::detail
