// The sequences are mutated copies of an ancestor. From the MSA the model restores hidden residues,
// and from the pair representation it tells which of the ancestor's residues are alike.

#include "training.hpp"

#include <chrono>
#include <cmath>
#include <cstdio>
#include <stdexcept>

#include <absl/strings/str_format.h>

#include <tendril/nn.hpp>

namespace evoformer {
namespace {

namespace td = tendril;
namespace nn = td::nn;

constexpr int kAminoAcids = 20;
/// The token of a residue that is to be restored.
constexpr int kHidden = kAminoAcids;
constexpr int kLargestOffset = 32;

struct Alignment {
  /// [S, N]. A label is `kHidden` where there is nothing to restore.
  td::Tensor tokens, labels;
  /// [N, N].
  td::Tensor offsets, alike;
  nn::EvoformerMasks masks;
};

Alignment generate_alignment(int sequences, int residues, const td::Rngs& rngs) {
  const td::Shape shape{sequences, residues};
  const auto chance = [&](double p) { return td::random::bernoulli(rngs.next(), p, shape); };
  const td::Tensor ancestor = td::random::randint(rngs.next(), {residues}, 0, kAminoAcids);
  const td::Tensor mutations = td::random::randint(rngs.next(), shape, 0, kAminoAcids);
  const td::Tensor msa = td::where(chance(0.1), mutations, ancestor);
  const td::Tensor present = chance(0.9);
  const td::Tensor hidden = td::logical_and(chance(0.15), present);
  const td::Tensor position = td::arange(residues);
  const td::Tensor offsets = td::expand_dims(position, 1) - position;
  return {.tokens = td::where(hidden, kHidden, msa),
          .labels = td::where(hidden, msa, kHidden),
          .offsets = td::clip(offsets, -kLargestOffset, kLargestOffset) + kLargestOffset,
          .alike = (td::expand_dims(ancestor, 1) == ancestor).astype(td::float32),
          .masks = {.msa = present}};
}

struct Model {
  nn::Embedding tokens;
  nn::Embedding offsets;
  /// Each of its Variables has a leading axis, with an entry for each block.
  nn::EvoformerBlock blocks;
  nn::LayerNorm msa_norm;
  nn::Linear msa_head;
  nn::LayerNorm pair_norm;
  nn::Linear pair_head;
};

nn::EvoformerBlock make_blocks(int count, const td::Rngs& rngs, const nn::EvoformerOptions& sizes) {
  const auto guard = td::split_rngs(rngs, count);
  return td::vmap([&](const td::Rngs& own) { return nn::EvoformerBlock(own, sizes); })(rngs);
}

Model make_model(int blocks, td::DType dtype, const td::Rngs& rngs) {
  const nn::EvoformerOptions sizes{.dtype = dtype};
  const nn::EmbeddingOptions table{.dtype = dtype, .weight_init = nn::init::normal(1)};
  return {.tokens = {kAminoAcids + 1, sizes.msa_features, rngs, table},
          .offsets = {2 * kLargestOffset + 1, sizes.pair_features, rngs, table},
          .blocks = make_blocks(blocks, rngs, sizes),
          .msa_norm = nn::LayerNorm(sizes.msa_features, {.dtype = dtype}),
          .msa_head = {sizes.msa_features, kAminoAcids, rngs, {.dtype = dtype}},
          .pair_norm = nn::LayerNorm(sizes.pair_features, {.dtype = dtype}),
          .pair_head = {sizes.pair_features, 1, rngs, {.dtype = dtype}}};
}

td::Tensor loss(const Model& model, const Alignment& data) {
  // With remat, the gradient keeps only each block's input.
  const auto step = td::remat([&](const nn::MsaAndPair& x, const nn::EvoformerBlock& block) {
    return std::pair(block(x, data.masks), td::none);
  });
  const nn::MsaAndPair first{model.tokens(data.tokens), model.offsets(data.offsets)};
  const auto [msa, pair] = td::scan(step, first, model.blocks).first;

  const td::Tensor residues = model.msa_head(model.msa_norm(msa));
  const td::Tensor alike = td::squeeze(model.pair_head(model.pair_norm(pair)), -1);
  return nn::crossentropy_loss(residues, data.labels, {.ignore_label = kHidden}) +
         nn::binary_crossentropy_loss(alike, data.alike);
}

}  // namespace

void train(const TrainingOptions& options, td::DType dtype, std::uint64_t seed) {
  const td::Rngs rngs(seed);
  const Alignment data = generate_alignment(options.sequences, options.residues, rngs);
  const Model model = make_model(options.blocks, dtype, rngs);
  const td::optim::Adam adam(model, {.learning_rate = options.learning_rate, .clip_norm = 1});
  const auto step = td::jit([&](const Alignment& batch) {
    const auto [value, grads] = td::value_and_grad(loss)(model, batch);
    adam.update(model, grads);
    return value;
  });

  for (int i = 1; i <= options.steps; ++i) {
    const td::metrics::PeakMemory peak(td::default_device());
    const auto start = std::chrono::steady_clock::now();
    const auto value = step(data).item<double>();
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (!std::isfinite(value)) {
      throw std::runtime_error("the loss diverged; try a lower --learning_rate");
    }
    absl::PrintF("step %2d/%d   loss %.4f   %6.0f ms   peak memory %.1f MiB\n", i, options.steps,
                 value, time.count(), static_cast<double>(peak.bytes()) / (1 << 20));
    std::fflush(stdout);
  }
}

}  // namespace evoformer
