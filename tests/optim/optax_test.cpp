// Compares with the answers of Optax, which scripts/fixtures/optimizers.py recorded.

#include <functional>
#include <map>
#include <string>

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/optim/clipping.hpp>
#include <tendril/optim/optimizers.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"
#include "support/instruction_sets.hpp"

namespace tendril::testing {
namespace {

namespace schedules = optim::schedules;

struct Weights {
  Param w;
  Tensor b;
};

const Tensor& recorded(const std::string& name) {
  static const auto arrays = io::load(test_file("fixtures/optimizers.npz"));
  return arrays.at(name);
}

Weights recorded_weights(const std::string& name, DType dtype = float64) {
  return {recorded(name + ".w").astype(dtype), recorded(name + ".b").astype(dtype)};
}

void expect_recorded(const Weights& actual, const std::string& name, DType dtype = float64) {
  const Weights expected = recorded_weights(name, dtype);
  const double tolerance = dtype == float64 ? 1e-12 : 1e-6;
  expect_close(actual.w.value(), expected.w.value(), tolerance);
  expect_close(actual.b, expected.b, tolerance);
}

optim::Optimizer optimizer_named(const std::string& name, const Weights& model) {
  const std::map<std::string, optim::Optimizer> all{
      {"sgd", optim::SGD(model, {.learning_rate = 0.1})},
      {"momentum", optim::SGD(model, {.learning_rate = 0.1, .momentum = 0.9})},
      {"nesterov", optim::SGD(model, {.learning_rate = 0.1,
                                      .momentum = 0.8,
                                      .nesterov = true,
                                      .weight_decay = 0.05,
                                      .decay_filter = at_path("w")})},
      {"adam", optim::Adam(model)},
      {"adam_penalised",
       optim::Adam(
           model,
           {.learning_rate = 0.1, .beta1 = 0, .beta2 = 0.9, .eps = 0.01, .weight_decay = 0.05})},
      {"adamw", optim::AdamW(model, {.learning_rate = 0.1})},
      {"adamw_whole",
       optim::AdamW(
           model,
           {.learning_rate = 0.1,
            .schedule = schedules::warmup_cosine({.warmup_steps = 2, .total_steps = 6, .to = 0.1}),
            .beta2 = 0.95,
            .weight_decay = 0.2,
            .clip_norm = 4,
            .clip_value = 1,
            .decay_filter = [](const Candidate& c) { return c.value().ndim() > 1; }})},
  };
  return all.at(name);
}

void expect_schedule(const optim::Schedule& schedule, const std::string& name) {
  INFO(name);
  expect_close(schedule(arange(20)), recorded("schedule." + name), 1e-12);
}

}  // namespace

TEST_CASE("eight steps of each optimizer end where those of Optax do") {
  const std::string name =
      GENERATE("sgd", "momentum", "nesterov", "adam", "adam_penalised", "adamw", "adamw_whole");
  const DType dtype = GENERATE(float32, float64);
  INFO(name << " in " << dtype);
  for_each_instruction_set([&] {
    Weights model = recorded_weights("start", dtype);
    const Weights gradients = recorded_weights("gradients", dtype);
    const optim::Optimizer optimizer = optimizer_named(name, model);
    for (int step = 0; step < 8; ++step) {
      optimizer.update(model, Weights{gradients.w.value()[step], gradients.b[step]});
    }
    expect_recorded(model, name, dtype);
    CHECK(optimizer.step.value().item<int>() == 8);
  });
}

TEST_CASE("clipping gives what Optax gives") {
  const Weights start = recorded_weights("start");
  expect_close(optim::global_norm(start), recorded("global_norm"), 1e-14);
  expect_recorded(optim::clip_by_global_norm(start, 2), "clipped_by_norm");
  expect_recorded(optim::clip_by_value(start, 0.5), "clipped_by_value");
  CHECK(tree::equal(optim::clip_by_global_norm(start, 100), start));
}

TEST_CASE("schedules follow those of Optax") {
  expect_schedule(schedules::linear({.steps = 10, .from = 2, .to = 0.5, .delay = 3}), "linear");
  expect_schedule(
      schedules::warmup_cosine({.warmup_steps = 4, .total_steps = 15, .from = 0.1, .to = 0.2}),
      "warmup_cosine");
  expect_schedule(schedules::warmup_cosine({.total_steps = 12}), "cosine");
  expect_schedule(schedules::exponential({.steps = 4, .factor = 0.5}), "exponential");
  expect_schedule(schedules::exponential({.steps = 3, .factor = 0.5, .staircase = true}),
                  "staircase");
  expect_schedule(schedules::piecewise({{5, 0.5}, {12, 0.125}}), "piecewise");
  CHECK(schedules::constant(0.3)(7).item<double>() == 0.3);
  CHECK(optim::Schedule()(7).item<double>() == 1);
  CHECK(optim::Schedule([](const Tensor& step) { return 1 / (step + 1); })(2).item<double>() ==
        1.0 / 3);
}

TEST_CASE("schedules refuse steps that make no sense") {
  check_throws<ValueError>([] { return schedules::linear({.steps = 0}); }, {"linear", "steps"});
  check_throws<ValueError>(
      [] { return schedules::warmup_cosine({.warmup_steps = 10, .total_steps = 10}); },
      {"total_steps", "includes them"});
  check_throws<ValueError>([] { return schedules::exponential({.factor = -1}); }, {"factor", "-1"});
  check_throws<ValueError>([] { return schedules::piecewise({{5, 1}, {3, 1}}); }, {"3 follows 5"});
}

}  // namespace tendril::testing
