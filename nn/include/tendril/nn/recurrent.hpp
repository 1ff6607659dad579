#pragma once

#include <utility>

#include <tendril/io/members.hpp>
#include <tendril/nn/linear.hpp>

// A cell takes its state and one step's input [..., in], and returns the next state and the output
// [..., hidden], so it is a body for `scan`. Other shapes are a ShapeError.

namespace tendril::nn {

namespace detail {

inline constexpr io::detail::LayerMember kCellMembers[] = {
    {"input.weight", io::detail::Role::kState, "weight_ih"},
    {"recurrent.weight", io::detail::Role::kState, "weight_hh"},
    {"input.bias", io::detail::Role::kState, "bias_ih"},
    {"recurrent.bias", io::detail::Role::kSecondBias, "bias_hh", "input.bias"},
    {"input.weight", io::detail::Role::kNumbered, "weight_ih_l"},
    {"recurrent.weight", io::detail::Role::kNumbered, "weight_hh_l"},
    {"input.bias", io::detail::Role::kNumbered, "bias_ih_l"},
    {"recurrent.bias", io::detail::Role::kNumbered, "bias_hh_l"}};

}  // namespace detail

struct RecurrentOptions {
  bool bias = true;
  /// Gives `recurrent` a bias too, as PyTorch's cells have. A cell with one bias also gains the
  /// second when it is loaded from a file that has it.
  bool recurrent_bias = false;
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
  Linear recurrent;

  static constexpr const auto& tendril_members = detail::kCellMembers;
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
  Linear recurrent;

  static constexpr const auto& tendril_members = detail::kCellMembers;
  TENDRIL_FIELDS(input, recurrent)
};

}  // namespace tendril::nn
