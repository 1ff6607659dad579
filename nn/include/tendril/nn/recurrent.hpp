#pragma once

#include <utility>

#include <tendril/io/members.hpp>
#include <tendril/nn/linear.hpp>

// A cell takes its state and one step's input [..., in], and returns the next state and the output
// [..., hidden], so it is a body for `scan`. Other shapes are a ShapeError.

namespace tendril::nn {

struct RecurrentOptions {
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer recurrent_init = init::orthogonal();
  Initializer bias_init = init::zeros();
};

/// A gated recurrent unit. The columns of its weights are the reset gate, the update gate and the
/// candidate, in that order.
struct GRUCell {
  GRUCell(Integer in, Integer hidden, const Rngs& rngs, const RecurrentOptions& options = {});

  /// Zeros [batch..., hidden], with the dtype and device of the weights.
  Tensor initial_state(const Shape& batch = {}) const;

  std::pair<Tensor, Tensor> operator()(const Tensor& state, const Tensor& x) const;

  Linear input;
  /// Has no bias.
  Linear recurrent;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"input", io::detail::Role::kUnlikeTorch}, {"recurrent", io::detail::Role::kUnlikeTorch}};
  TENDRIL_FIELDS(input, recurrent)
};

/// Both are [..., hidden].
struct LSTMState {
  Tensor cell;
  Tensor hidden;
};

/// A long short-term memory. The columns of its weights are the input gate, the forget gate, the
/// candidate and the output gate, in that order.
struct LSTMCell {
  LSTMCell(Integer in, Integer hidden, const Rngs& rngs, const RecurrentOptions& options = {});

  /// Zeros [batch..., hidden], with the dtype and device of the weights.
  LSTMState initial_state(const Shape& batch = {}) const;

  std::pair<LSTMState, Tensor> operator()(const LSTMState& state, const Tensor& x) const;

  Linear input;
  /// Has no bias.
  Linear recurrent;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"input", io::detail::Role::kUnlikeTorch}, {"recurrent", io::detail::Role::kUnlikeTorch}};
  TENDRIL_FIELDS(input, recurrent)
};

}  // namespace tendril::nn
