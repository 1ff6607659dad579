// Data-parallel training: each process takes the gradient of its share of every batch, and all of
// them apply the mean. The losses are those of one process on the whole batch, up to rounding.
//
//   ./dev run data_parallel
//   mpirun -n 2 build/release/examples/data_parallel

#include <cstdint>
#include <exception>
#include <iostream>

#include <absl/strings/str_format.h>

#include <tendril/distributed.hpp>
#include <tendril/nn.hpp>

namespace td = tendril;

namespace {

constexpr int kSteps = 300;
constexpr std::int64_t kBatchSize = 240;

using Net = td::nn::Sequential<td::nn::Linear, td::nn::Activation, td::nn::Linear>;

Net make_net(const td::Rngs& rngs) {
  return Net{td::nn::Linear(2, 64, rngs), td::tanh, td::nn::Linear(64, 1, rngs)};
}

/// These examples' part of the mean over the whole batch. The parts add up even if the shares are
/// unequal; for equal ones, `all_mean` of each rank's own mean is the same.
td::Tensor loss(const Net& net, const td::Tensor& x) {
  const td::Tensor target = td::prod(td::sin(2 * x), 1, td::keepdims);
  return td::sum(td::square(net(x) - target)) / kBatchSize;
}

void train(const td::dist::World& world) {
  const td::Rngs rngs(0);
  const Net net = world.broadcast(make_net(rngs), 0);
  const td::optim::Adam adam(net, {.learning_rate = 0.02});
  const td::Slice share = td::slice(world.rank(), td::none, world.size());

  for (int step = 1; step <= kSteps; ++step) {
    const td::Tensor batch = td::random::uniform(rngs.next(), {kBatchSize, 2}, -1, 1);
    const auto [value, grads] = world.all_sum(td::value_and_grad(loss)(net, batch[share]));
    adam.update(net, grads);
    if (world.rank() == 0 && step % 50 == 0) {
      absl::PrintF("step %3d   loss %.5f\n", step, value.item<double>());
    }
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    const td::dist::World world;
    if (world.size() == 1) {
      absl::PrintF("Training alone. For two processes: mpirun -n 2 %s\n", argv[0]);
    } else if (world.rank() == 0) {
      absl::PrintF("Training on %d ranks\n", world.size());
    }
    train(world);
  } catch (const std::exception& error) {
    std::cerr << "data_parallel: " << error.what() << '\n';
    return 1;
  }
}
