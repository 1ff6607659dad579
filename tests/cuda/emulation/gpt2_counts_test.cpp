#include <tendril/tendril.hpp>

#include "counting.hpp"
#include "gpt2/model.hpp"
#include "language/fine_tuning.hpp"
#include "language/generation.hpp"

namespace gpt2 {

using namespace language;
using td::testing::Counting;

TEST_CASE_METHOD(Counting, "a step of GPT-2 small takes 1200 kernels, or one graph of 700") {
  const td::DType dtype = GENERATE(td::float32, td::bfloat16);
  INFO(dtype);
  const td::DefaultDtype precision(dtype);
  Model model = make_model({}, td::Rngs(0), nn::init::zeros());
  REQUIRE(model.tokens.weight.value().dtype() == dtype);
  td::optim::AdamW optimizer = make_optimizer(model, {});
  const td::Tensor windows = td::zeros({2, 129}, td::int64);
  const auto step = [&](const td::Tensor& ids) { return train_step(model, optimizer, ids); };

  const Counts eager = counts_of([&] { return step(windows); });
  CHECK(eager.kernels <= 1200);
  CHECK(eager.waits <= 1);

  const auto fused = td::jit(step);
  const Counts counts = counts_of([&] { return fused(windows); });
  CHECK(counts.kernels <= 700);
  CHECK(counts.launches == 1);
  CHECK(counts.waits <= 1);
}

TEST_CASE_METHOD(Counting, "jitted steps of GPT-2 settle on graphs that need no capture") {
  Model model = make_model(
      {.vocabulary = 1000, .layers = 2, .heads = 2, .features = 128, .hidden = 512}, td::Rngs(0));
  td::optim::AdamW optimizer = make_optimizer(model, {});
  const td::Tensor windows = td::zeros({2, 129}, td::int64);
  const auto step =
      td::jit([&](const td::Tensor& ids) { return train_step(model, optimizer, ids); });
  const auto captures_in = [&](int steps) {
    const std::int64_t before = td::metrics::counter("cuda::graph_captures");
    for (int i = 0; i < steps; ++i) {
      static_cast<void>(step(windows));
    }
    return td::metrics::counter("cuda::graph_captures") - before;
  };
  emulation::reuse_memory(true);
  CHECK(captures_in(20) > 0);
  CHECK(captures_in(10) == 0);
  emulation::reuse_memory(false);
}

TEST_CASE_METHOD(Counting, "decoding waits once for each token, and not in each layer") {
  const Model model =
      make_model({.vocabulary = 100, .heads = 2, .features = 16, .hidden = 32}, td::Rngs(0));
  const auto waits_for = [&](std::int64_t tokens) {
    return counts_of_one([&] {
             generate(model, {1, 2, 3}, {.tokens = tokens, .temperature = 0}, [](Token) {});
           })
        .waits;
  };
  CHECK(waits_for(6) - waits_for(2) == 4);
}

}  // namespace gpt2
