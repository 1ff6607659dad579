#include <tendril/core.hpp>
#include <tendril/nn/recurrent.hpp>

#include "parameters.hpp"
#include "weights.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

Linear input_map(std::string_view cell, Integer in, Integer hidden, std::int64_t gates,
                 const Rngs& rngs, const RecurrentOptions& options) {
  return {positive(cell, "in", in),
          times(cell, positive(cell, "hidden", hidden), gates),
          rngs,
          {.bias = options.bias,
           .dtype = floating(cell, options.dtype),
           .weight_init = options.weight_init,
           .bias_init = options.bias_init}};
}

Linear recurrent_map(Integer hidden, std::int64_t gates, const Rngs& rngs,
                     const RecurrentOptions& options) {
  return {hidden,
          hidden * gates,
          rngs,
          {.bias = options.recurrent_bias,
           .dtype = options.dtype,
           .weight_init = options.recurrent_init}};
}

Tensor zero_state(const Linear& recurrent, Shape batch) {
  const backend::Spec weight = weight_spec(recurrent);
  batch.push_back(weight.shape[-2]);
  const DefaultDevice beside_weights(weight.device);
  return zeros(batch, weight.dtype);
}

template <class Cell>
void require_step(std::string_view name, const Cell& cell, const Tensor& state, const Tensor& x) {
  require_features(name, x, in_features(name, cell.input));
  Shape expected = x.shape();
  expected[-1] = in_features(name, cell.recurrent);
  if (state.shape() != expected) {
    fail<ShapeError>(name, ": the state has shape ", state.shape(), ", but an input of shape ",
                     x.shape(), " needs ", expected,
                     "; the state comes first, and initial_state makes one");
  }
}

}  // namespace

GRUCell::GRUCell(Integer in, Integer hidden, const Rngs& rngs, const RecurrentOptions& options)
    : input(input_map("GRUCell", in, hidden, 3, rngs, options)),
      recurrent(recurrent_map(hidden, 3, rngs, options)) {}

Tensor GRUCell::initial_state(const Shape& batch) const { return zero_state(recurrent, batch); }

std::pair<Tensor, Tensor> GRUCell::operator()(const Tensor& state, const Tensor& x) const {
  require_step("GRUCell", *this, state, x);
  const std::array from_input = split<3>(input(x), -1);
  const std::array from_state = split<3>(recurrent(state), -1);
  const Tensor reset = sigmoid(from_input[0] + from_state[0]);
  const Tensor update = sigmoid(from_input[1] + from_state[1]);
  const Tensor candidate = tanh(from_input[2] + reset * from_state[2]);
  const Tensor next = (1 - update) * candidate + update * state;
  return {next, next};
}

LSTMCell::LSTMCell(Integer in, Integer hidden, const Rngs& rngs, const RecurrentOptions& options)
    : input(input_map("LSTMCell", in, hidden, 4, rngs, options)),
      recurrent(recurrent_map(hidden, 4, rngs, options)) {}

LSTMState LSTMCell::initial_state(const Shape& batch) const {
  const Tensor zero = zero_state(recurrent, batch);
  return {zero, zero};
}

std::pair<LSTMState, Tensor> LSTMCell::operator()(const LSTMState& state, const Tensor& x) const {
  require_step("LSTMCell", *this, state.cell, x);
  require_step("LSTMCell", *this, state.hidden, x);
  const auto [admit, forget, candidate, emit] = split<4>(input(x) + recurrent(state.hidden), -1);
  const Tensor cell = sigmoid(forget) * state.cell + sigmoid(admit) * tanh(candidate);
  const Tensor hidden = sigmoid(emit) * tanh(cell);
  return {{cell, hidden}, hidden};
}

}  // namespace tendril::nn
