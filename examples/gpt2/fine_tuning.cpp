#include "fine_tuning.hpp"

#include <cmath>

#include <tendril/core.hpp>
#include <tendril/nn/losses.hpp>
#include <tendril/transforms/grad.hpp>

#include "fail.hpp"

namespace gpt2 {

td::Tensor loss(const Model& model, const td::Tensor& windows) {
  const td::Tensor inputs = windows(td::ellipsis, td::slice(0, -1));
  const td::Tensor targets = windows(td::ellipsis, td::slice(1, td::none));
  return nn::crossentropy_loss(model(inputs), targets);
}

td::optim::AdamW make_optimizer(const Model& model, const TuningOptions& options) {
  const td::optim::Schedule schedule = td::optim::schedules::warmup_cosine(
      {.warmup_steps = options.steps / 10, .total_steps = options.steps, .from = 0.1, .to = 0.1});
  return td::optim::AdamW(model, {.learning_rate = options.learning_rate,
                                  .schedule = schedule,
                                  .clip_norm = 1.0,
                                  .decay_filter = td::path_contains("weight")});
}

td::Tensor train_step(Model& model, td::optim::Optimizer& optimizer, const td::Tensor& windows) {
  const auto [value, gradient] = td::value_and_grad(loss)(model, windows);
  optimizer.update(model, gradient);
  return value;
}

void fine_tune(Model& model, const Tokens& text, const TuningOptions& options,
               const std::function<void(std::int64_t step, double loss)>& report) {
  if (options.length > model.context()) {
    fail("--length is ", options.length, ", but the model's context is ", model.context());
  }
  if (std::ssize(text) <= options.length) {
    fail("the text has ", text.size(), " tokens, but --length ", options.length, " needs ",
         options.length + 1, "; give more text or a lower --length");
  }

  const td::Rngs rngs(options.seed);
  td::reseed(model, rngs.next());
  nn::train(model);
  td::optim::AdamW optimizer = make_optimizer(model, options);

  const td::Tensor ids = td::tensor(text);
  const td::Tensor offsets = td::arange(options.length + 1);
  for (std::int64_t step = 1; step <= options.steps; ++step) {
    const td::Tensor starts =
        td::random::randint(rngs.next(), {options.batch_size, 1}, 0, ids.size() - options.length);
    const auto value = train_step(model, optimizer, ids[starts + offsets]).item<double>();
    if (!std::isfinite(value)) {
      fail("the loss is ", value, " at step ", step, "; try a lower --learning_rate");
    }
    report(step, value);
  }
}

}  // namespace gpt2
