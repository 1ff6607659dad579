#include <algorithm>
#include <utility>

#include <tendril/core.hpp>
#include <tendril/nn/attention.hpp>
#include <tendril/nn/evoformer.hpp>
#include <tendril/ops/validation.hpp>

#include "parameters.hpp"
#include "weights.hpp"

namespace tendril::nn {

using namespace detail;

namespace {

using Mask = std::optional<Tensor>;

constexpr int kRows = -3;
constexpr int kColumns = -2;

/// Keeps the mean finite where no sequence shows both residues.
constexpr double kCountOffset = 1e-3;

/// Checks all options, so that an error names the one at fault and not a layer's layer.
EvoformerOptions checked(const EvoformerOptions& options) {
  constexpr std::string_view kName = "EvoformerOptions";
  const std::int64_t features = std::max(positive(kName, "msa_features", options.msa_features),
                                         positive(kName, "pair_features", options.pair_features));
  const std::int64_t heads = std::max(positive(kName, "msa_heads", options.msa_heads),
                                      positive(kName, "pair_heads", options.pair_heads));
  times(kName, heads, positive(kName, "head_width", options.head_width));
  times(kName, features, positive(kName, "transition_factor", options.transition_factor));
  times(kName, options.outer_features, positive(kName, "outer_features", options.outer_features));
  positive(kName, "triangle_features", options.triangle_features);
  fraction(kName, "msa_dropout", options.msa_dropout);
  fraction(kName, "pair_dropout", options.pair_dropout);
  floating(kName, options.dtype);
  return options;
}

LayerNorm make_norm(std::int64_t features, const EvoformerOptions& options) {
  return LayerNorm(features, {.dtype = checked(options).dtype});
}

/// What a projection is for, which decides whether it has a bias and how it starts.
enum class Role : std::uint8_t { plain, head, pair_bias, before_relu, gate, last };

Linear make_linear(Role role, std::int64_t in, std::int64_t out, const Rngs& rngs,
                   const EvoformerOptions& options) {
  LinearOptions linear{.bias = role != Role::head && role != Role::pair_bias,
                       .dtype = options.dtype};
  if (role == Role::head) {
    linear.weight_init = init::glorot_uniform();
  } else if (role == Role::before_relu) {
    linear.weight_init = init::he_normal();
  } else if (options.zero_init && (role == Role::gate || role == Role::last)) {
    linear.weight_init = init::zeros();
  }
  if (role == Role::gate) {
    linear.bias_init = init::ones();
  }
  return {in, out, rngs, linear};
}

std::int64_t features_of_heads(std::int64_t heads, const EvoformerOptions& options) {
  return times("GatedAttention", positive("GatedAttention", "heads", heads),
               checked(options).head_width);
}

Shape without_last(const Shape& shape, std::size_t count) {
  return std::span(shape.data(), shape.size() - count);
}

/// Throws unless `x` is a grid of what `first` takes, and `mask` covers that grid.
void require_grid(std::string_view layer, std::string_view name, std::string_view axes,
                  const Linear& first, const Tensor& x, const Mask& mask) {
  const std::int64_t features = in_features(layer, first);
  if (x.ndim() < 3 || x.shape()[-1] != features) {
    fail<ShapeError>(layer, ": ", name, " has shape ", x.shape(), ", but must be [..., ", axes,
                     ", ", features, "]");
  }
  if (const Shape grid = without_last(x.shape(), 1); mask && mask->shape() != grid) {
    fail<ShapeError>(layer, ": the mask of ", name, " has shape ", mask->shape(), ", but must be ",
                     grid, ", which is [..., ", axes, "]");
  }
}

void require_msa(std::string_view layer, const Linear& first, const Tensor& msa, const Mask& mask) {
  require_grid(layer, "msa", "sequences, residues", first, msa, mask);
}

void require_pair(std::string_view layer, const Linear& first, const Tensor& pair,
                  const Mask& mask) {
  require_grid(layer, "pair", "residues, residues", first, pair, mask);
  if (pair.shape()[kRows] != pair.shape()[kColumns]) {
    fail<ShapeError>(layer, ": pair has shape ", pair.shape(),
                     ", but must be square: [..., residues, residues, features]");
  }
}

void require_both(std::string_view layer, const MsaRowAttention& first, const MsaAndPair& x,
                  const EvoformerMasks& masks) {
  require_msa(layer, first.attention.query, x.msa, masks.msa);
  require_pair(layer, first.pair_bias, x.pair, masks.pair);
  const Shape msa = x.msa.shape();
  const Shape pair = x.pair.shape();
  if (msa[kColumns] != pair[kColumns] || without_last(msa, 3) != without_last(pair, 3)) {
    fail<ShapeError>(layer, ": msa ", msa, " and pair ", pair,
                     " must have the same leading axes and residues, in [..., sequences, residues,"
                     " features] and [..., residues, residues, features]");
  }
}

Tensor transposed(const Tensor& grid) { return swapaxes(grid, kRows, kColumns); }

Mask transposed_mask(const Mask& mask) { return mask ? matrix_transpose(*mask) : mask; }

/// As bools, an additive mask of 0 and -1e9 would show just what it should hide.
Tensor shown_by(const Tensor& mask) {
  if (mask.dtype() == bool_) {
    return mask;
  }
  return tendril::detail::validated(
      mask > 0, ~(mask >= 0),
      "Evoformer: a mask is negative or NaN; for an additive mask, pass mask == 0");
}

Tensor masked(const Tensor& x, const Mask& mask) {
  return mask ? where(expand_dims(shown_by(*mask), -1), x, 0) : x;
}

Tensor split_last(const Tensor& x, std::int64_t parts) {
  Shape shape = x.shape();
  const std::int64_t size = std::exchange(shape[-1], parts);
  shape.push_back(size / parts);
  return reshape(x, shape);
}

/// From [..., N, N, features] to [..., features, N, N].
Tensor planes_of(const Tensor& pair) { return contiguous(moveaxis(pair, -1, -3)); }

}  // namespace

GatedAttention::GatedAttention(Integer features, Integer heads, const Rngs& rngs,
                               const EvoformerOptions& options)
    : query(make_linear(Role::head, positive("GatedAttention", "features", features),
                        features_of_heads(heads, options), rngs, options)),
      key(make_linear(Role::head, features, features_of_heads(heads, options), rngs, options)),
      value(make_linear(Role::head, features, features_of_heads(heads, options), rngs, options)),
      gate(make_linear(Role::gate, features, features_of_heads(heads, options), rngs, options)),
      out(make_linear(Role::last, features_of_heads(heads, options), features, rngs, options)),
      heads(heads) {}

void GatedAttention::list_settings() const {
  tendril::detail::settings::rely_on(query.weight, heads);
}

Tensor GatedAttention::operator()(const Tensor& x, const Mask& mask, const Mask& bias) const {
  watch_settings();
  require_grid("GatedAttention", "x", "rows, length", query, x, mask);
  const std::int64_t count = positive("GatedAttention", "heads", heads);
  AttentionOptions terms;
  if (mask) {
    terms.mask = expand_dims(shown_by(*mask), {-3, -2});
  }
  if (bias) {
    Shape wanted = without_last(x.shape(), 3);
    wanted.append(Shape{count, x.shape()[kColumns], x.shape()[kColumns]});
    if (bias->shape() != wanted) {
      fail<ShapeError>("GatedAttention: the bias has shape ", bias->shape(), ", but must be ",
                       wanted, ", which is [..., heads, length, length]");
    }
    terms.biases = {expand_dims(*bias, -4)};
  }
  const Tensor attended = attention(split_last(query(x), count), split_last(key(x), count),
                                    split_last(value(x), count), terms);
  return out(sigmoid(gate(x)) * flatten(attended, -2));
}

MsaRowAttention::MsaRowAttention(const Rngs& rngs, const EvoformerOptions& options)
    : norm(make_norm(options.msa_features, options)),
      pair_norm(make_norm(options.pair_features, options)),
      pair_bias(
          make_linear(Role::pair_bias, options.pair_features, options.msa_heads, rngs, options)),
      attention(options.msa_features, options.msa_heads, rngs, options) {}

Tensor MsaRowAttention::operator()(const Tensor& msa, const Tensor& pair,
                                   const Mask& msa_mask) const {
  require_both("MsaRowAttention", *this, {msa, pair}, {.msa = msa_mask});
  const Tensor bias = planes_of(pair_bias(pair_norm(pair)));
  return attention(norm(msa), msa_mask, bias);
}

MsaColumnAttention::MsaColumnAttention(const Rngs& rngs, const EvoformerOptions& options)
    : norm(make_norm(options.msa_features, options)),
      attention(options.msa_features, options.msa_heads, rngs, options) {}

Tensor MsaColumnAttention::operator()(const Tensor& msa, const Mask& mask) const {
  require_msa("MsaColumnAttention", attention.query, msa, mask);
  return transposed(attention(norm(transposed(msa)), transposed_mask(mask)));
}

Transition::Transition(Integer features, const Rngs& rngs, const EvoformerOptions& options)
    : norm(make_norm(positive("Transition", "features", features), options)),
      hidden(make_linear(Role::before_relu, features,
                         times("Transition", features, options.transition_factor), rngs, options)),
      out(make_linear(Role::last, features * options.transition_factor, features, rngs, options)) {}

Tensor Transition::operator()(const Tensor& x) const {
  require_features("Transition", x, in_features("Transition", hidden));
  return out(relu(hidden(norm(x))));
}

OuterProductMean::OuterProductMean(const Rngs& rngs, const EvoformerOptions& options)
    : norm(make_norm(options.msa_features, options)),
      left(make_linear(Role::plain, options.msa_features, options.outer_features, rngs, options)),
      right(make_linear(Role::plain, options.msa_features, options.outer_features, rngs, options)),
      out(make_linear(Role::last, options.outer_features * options.outer_features,
                      options.pair_features, rngs, options)) {}

Tensor OuterProductMean::operator()(const Tensor& msa, const Mask& mask) const {
  require_msa("OuterProductMean", left, msa, mask);
  const Tensor x = norm(msa);
  const Tensor a = masked(left(x), mask);
  const Tensor b = masked(right(x), mask);
  Tensor total = out(flatten(einsum("...sic,...sjd->...ijcd", a, b), -2));
  if (!mask) {
    return std::move(total) / (kCountOffset + static_cast<double>(msa.shape()[kRows]));
  }
  // bfloat16 cannot count past 256.
  const DType dtype = total.dtype();
  const Tensor shown = shown_by(*mask).astype(at_least_single(dtype));
  const Tensor count = matmul(matrix_transpose(shown), shown);
  return (std::move(total) / expand_dims(kCountOffset + count, -1)).astype(dtype);
}

TriangleMultiplication::TriangleMultiplication(Edges edges, const Rngs& rngs,
                                               const EvoformerOptions& options)
    : norm(make_norm(options.pair_features, options)),
      left(make_linear(Role::plain, options.pair_features, options.triangle_features, rngs,
                       options)),
      left_gate(
          make_linear(Role::gate, options.pair_features, options.triangle_features, rngs, options)),
      right(make_linear(Role::plain, options.pair_features, options.triangle_features, rngs,
                        options)),
      right_gate(
          make_linear(Role::gate, options.pair_features, options.triangle_features, rngs, options)),
      product_norm(make_norm(options.triangle_features, options)),
      gate(make_linear(Role::gate, options.pair_features, options.pair_features, rngs, options)),
      out(make_linear(Role::last, options.triangle_features, options.pair_features, rngs, options)),
      edges(edges) {}

void TriangleMultiplication::list_settings() const {
  tendril::detail::settings::rely_on(left.weight, edges);
}

Tensor TriangleMultiplication::operator()(const Tensor& pair, const Mask& mask) const {
  watch_settings();
  require_pair("TriangleMultiplication", left, pair, mask);
  const Tensor x = norm(pair);
  const auto factor = [&](const Linear& projection, const Linear& its_gate) {
    const Tensor opening = sigmoid(its_gate(x));
    return planes_of(masked(projection(x) * opening, mask));
  };
  const Tensor a = factor(left, left_gate);
  const Tensor b = factor(right, right_gate);
  const Tensor product =
      edges == Edges::outgoing ? matmul(a, matrix_transpose(b)) : matmul(matrix_transpose(a), b);
  Tensor update = out(product_norm(moveaxis(product, -3, -1)));
  return std::move(update) * sigmoid(gate(x));
}

TriangleAttention::TriangleAttention(Around around, const Rngs& rngs,
                                     const EvoformerOptions& options)
    : norm(make_norm(options.pair_features, options)),
      pair_bias(
          make_linear(Role::pair_bias, options.pair_features, options.pair_heads, rngs, options)),
      attention(options.pair_features, options.pair_heads, rngs, options),
      around(around) {}

void TriangleAttention::list_settings() const {
  tendril::detail::settings::rely_on(pair_bias.weight, around);
}

Tensor TriangleAttention::operator()(const Tensor& pair, const Mask& mask) const {
  watch_settings();
  require_pair("TriangleAttention", pair_bias, pair, mask);
  const auto along_rows = [&](const Tensor& grid, const Mask& grid_mask) {
    const Tensor x = norm(grid);
    return attention(x, grid_mask, planes_of(pair_bias(x)));
  };
  return around == Around::starting_node
             ? along_rows(pair, mask)
             : transposed(along_rows(transposed(pair), transposed_mask(mask)));
}

EvoformerBlock::EvoformerBlock(const Rngs& rngs, const EvoformerOptions& options)
    : row_attention(rngs, options),
      row_dropout(options.msa_dropout, rngs, {.shared_axes = {kRows}}),
      column_attention(rngs, options),
      msa_transition(options.msa_features, rngs, options),
      outer_product_mean(rngs, options),
      outgoing(TriangleMultiplication::Edges::outgoing, rngs, options),
      outgoing_dropout(options.pair_dropout, rngs, {.shared_axes = {kRows}}),
      incoming(TriangleMultiplication::Edges::incoming, rngs, options),
      incoming_dropout(options.pair_dropout, rngs, {.shared_axes = {kRows}}),
      starting(TriangleAttention::Around::starting_node, rngs, options),
      starting_dropout(options.pair_dropout, rngs, {.shared_axes = {kRows}}),
      ending(TriangleAttention::Around::ending_node, rngs, options),
      ending_dropout(options.pair_dropout, rngs, {.shared_axes = {kColumns}}),
      pair_transition(options.pair_features, rngs, options) {}

MsaAndPair EvoformerBlock::operator()(const MsaAndPair& x, const EvoformerMasks& masks) const {
  require_both("EvoformerBlock", row_attention, x, masks);
  Tensor msa = x.msa + row_dropout(row_attention(x.msa, x.pair, masks.msa));
  msa += column_attention(msa, masks.msa);
  msa += msa_transition(msa);

  Tensor pair = x.pair + outer_product_mean(msa, masks.msa);
  pair += outgoing_dropout(outgoing(pair, masks.pair));
  pair += incoming_dropout(incoming(pair, masks.pair));
  pair += starting_dropout(starting(pair, masks.pair));
  pair += ending_dropout(ending(pair, masks.pair));
  pair += pair_transition(pair);
  return {std::move(msa), std::move(pair)};
}

}  // namespace tendril::nn
