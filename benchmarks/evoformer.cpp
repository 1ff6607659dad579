// A training step of one Evoformer block at AlphaFold's widths: masks, dropout, the gradient of the
// outputs' mean squares, and Adam.

#include <tendril/nn.hpp>

#include "random_input.hpp"
#include "work.hpp"
#include "workload.hpp"

namespace td = tendril;
namespace nn = td::nn;

namespace {

enum class Mode { eager, jit };

/// The multiply-adds of the forward pass.
std::int64_t products(std::int64_t sequences, std::int64_t residues) {
  constexpr std::int64_t kMsa = 256;
  constexpr std::int64_t kPair = 128;
  constexpr std::int64_t kOuter = 32;
  // The linear layers have 18 square matrices for the MSA and 30 for the pairs.
  const std::int64_t for_msa = kMsa * (18 * kMsa + 2 * (residues + sequences + kOuter));
  const std::int64_t for_pair =
      kPair * (30 * kPair + 6 * residues) + kOuter * kOuter * (sequences + kPair);
  return residues * (sequences * for_msa + residues * for_pair);
}

void block_step(benchmark::State& state, Mode mode, int sequences, int residues) {
  const nn::EvoformerBlock block(td::Rngs(0), {.zero_init = false});
  const td::optim::Adam adam(block, {.learning_rate = 1e-4});
  const nn::MsaAndPair inputs{random_input(0, {sequences, residues, 256}),
                              random_input(1, {residues, residues, 128})};
  const nn::EvoformerMasks masks{
      td::random::bernoulli(td::random::key(2), 0.9, {sequences, residues}),
      td::random::bernoulli(td::random::key(3), 0.9, {residues, residues})};

  const auto loss = [&](const nn::EvoformerBlock& model, const nn::MsaAndPair& x) {
    const auto [msa, pair] = model(x, masks);
    return td::mean(td::square(msa)) + td::mean(td::square(pair));
  };
  const auto step = [&](const nn::MsaAndPair& x) {
    const auto [value, grads] = td::value_and_grad(loss)(block, x);
    adam.update(block, grads);
    return value;
  };
  const auto jitted = td::jit(step);
  report(state, {.flops = flops_of(3 * products(sequences, residues))});
  measure(state, [&] { return mode == Mode::jit ? jitted(inputs) : step(inputs); });
}

WORKLOAD(evoformer_block, block_step, Mode::eager, 64, 96);
WORKLOAD(evoformer_block_jit, block_step, Mode::jit, 64, 96);
WORKLOAD(evoformer_block_odd, block_step, Mode::eager, 19, 43);

}  // namespace
