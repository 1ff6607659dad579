// A training step of one Evoformer block at AlphaFold's widths: masks, dropout, the gradient of the
// outputs' mean squares, and Adam.

#include <tendril/nn.hpp>

#include "random_input.hpp"
#include "workload.hpp"

namespace td = tendril;
namespace nn = td::nn;

namespace {

enum class Mode { eager, jit };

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
  measure(state, [&] { return mode == Mode::jit ? jitted(inputs) : step(inputs); });
}

WORKLOAD(evoformer_block, block_step, Mode::eager, 64, 96);
WORKLOAD(evoformer_block_jit, block_step, Mode::jit, 64, 96);
WORKLOAD(evoformer_block_odd, block_step, Mode::eager, 19, 43);

}  // namespace
