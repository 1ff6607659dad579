#pragma once

#include <optional>

#include <tendril/tensor.hpp>
#include <tendril/tree/fields.hpp>
#include <tendril/tree/static.hpp>

// Rotary position embeddings. The features of a head form pairs, and pair `i` at position `p` is
// turned by the angle `p * frequencies[i]`. The product of a query and a key then depends on their
// positions only through the distance between them.

namespace tendril::nn {

struct RotaryOptions {
  /// Gives the frequencies, as in `rotary_frequencies`. Hugging Face calls it `rope_theta`.
  double base = 10000;
  /// Pairs each even feature with the next, as GPT-J does. Otherwise the first half of the features
  /// is paired with the second, as in Hugging Face's Llama.
  bool interleaved = false;
  /// [pairs], in radians a position, in place of those from `base`. With fewer than `width / 2`,
  /// only the first `2 * pairs` features are turned.
  std::optional<Tensor> frequencies{};
};

/// `base^(-2 i / width)` for each pair `i`, as float64 [width / 2]. Throws ValueError unless the
/// width is even and both are positive.
Tensor rotary_frequencies(Integer width, double base = 10000);

/// The rotation of some positions. Make one for a step of a model, and apply it to the queries and
/// keys of every layer.
class Rotary {
 public:
  /// For `positions` [..., length], which may be fractional, and heads of `width` features. Throws
  /// ShapeError if the positions have no axis, or the frequencies do not fit the width.
  Rotary(const Tensor& positions, Integer width, const RotaryOptions& options = {});

  /// Turns `x` [..., length, heads, width], in at least float32, and gives its shape and dtype.
  /// Throws ShapeError if its length or width is another, or the positions do not broadcast to it.
  Tensor operator()(const Tensor& x) const;

 private:
  /// In float64, [..., length, 1, 1, pairs], or [..., length, 1, pairs, 1] if interleaved.
  Tensor angles_;
  /// In float32. Along the axis of a pair's two features, `sines_` is negative and then positive.
  Tensor cosines_;
  Tensor sines_;
  Static<std::int64_t> width_;
  Static<bool> interleaved_;

  TENDRIL_FIELDS(angles_, cosines_, sines_, width_, interleaved_)
};

/// `Rotary(positions, width, options)(x)`. A 0-d tensor or a number is the first position, from
/// which the others count up.
Tensor rotary_embedding(const Tensor& x, Operand positions = 0, const RotaryOptions& options = {});

}  // namespace tendril::nn
