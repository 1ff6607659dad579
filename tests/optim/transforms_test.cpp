// Optimizers inside transforms, and in files.

#include <filesystem>
#include <string>

#include <unistd.h>

#include <tendril/nn.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

struct Line {
  Param w{tensor({1.0, -2.0})};
  Param b{tensor(0.5)};
};

Tensor error_of(const Line& line, const Tensor& x) {
  return square(sum(line.w.value() * x) + line.b.value() - 1);
}

void take_step(const Line& line, const optim::Optimizer& optimizer, const Tensor& x) {
  optimizer.update(line, grad(error_of)(line, x));
}

optim::AdamW adam_for(const Line& line) {
  static const optim::Schedule schedule = optim::schedules::linear({.steps = 8});
  return optim::AdamW(line, {.learning_rate = 0.1, .schedule = schedule, .clip_norm = 5});
}

Tensor inputs() { return reshape(sin(arange(12).astype(float64)), {6, 2}); }

template <class T>
void expect_same(const T& actual, const T& expected) {
  tree::for_each([](const Tensor& a, const Tensor& b) { expect_close(a, b, 1e-12); }, actual,
                 expected);
}

}  // namespace

TEST_CASE("one recording of jit follows the schedule and a new learning rate") {
  const bool captured = GENERATE(false, true);
  const Line line;
  const Line eager;
  const optim::AdamW adam = adam_for(line);
  const optim::AdamW eager_adam = adam_for(eager);
  int recordings = 0;
  const auto by_argument = jit([&](const Line& model, const optim::AdamW& own, const Tensor& x) {
    ++recordings;
    take_step(model, own, x);
    return x;
  });
  const auto by_capture = jit([&](const Tensor& x) {
    ++recordings;
    take_step(line, adam, x);
    return x;
  });
  for (int step = 0; step < 6; ++step) {
    if (step == 3) {
      adam.set_learning_rate(0.4);
      eager_adam.set_learning_rate(tensor(0.4));
    }
    const Tensor x = inputs()[step];
    static_cast<void>(captured ? by_capture(x) : by_argument(line, adam, x));
    take_step(eager, eager_adam, x);
    expect_same(std::tie(line, adam), std::tie(eager, eager_adam));
  }
  CHECK(recordings == 1);
  expect_values(adam.scheduled_learning_rate(), {}, {0.1});
}

TEST_CASE("jit records again for an optimizer with other settings, but not with the same") {
  int recordings = 0;
  const auto step = jit([&](Tensor w, const optim::Optimizer& optimizer) {
    ++recordings;
    optimizer.update(w, zeros_like(w));
    return w;
  });
  const Tensor w = tensor(8.f);
  const auto decayed = [&](double rate, double decay) {
    return step(w, optim::SGD(w, {.learning_rate = rate, .weight_decay = decay})).item<double>();
  };
  CHECK(decayed(1, 0.5) == 4);
  CHECK(decayed(0.5, 0.5) == 6);
  CHECK(recordings == 1);
  CHECK(decayed(0.5, 0.25) == 7);
}

TEST_CASE("a scan of steps ends where a loop does") {
  const Line line;
  const Line looped;
  const optim::AdamW adam = adam_for(line);
  const optim::AdamW looped_adam = adam_for(looped);
  static_cast<void>(scan(
      [&](const Tensor& kept, const Tensor& x) {
        take_step(line, adam, x);
        return std::pair(kept, x);
      },
      tensor(0), inputs()));
  for (int step = 0; step < 6; ++step) {
    take_step(looped, looped_adam, inputs()[step]);
  }
  expect_same(std::tie(line, adam), std::tie(looped, looped_adam));
}

TEST_CASE("each member of an ensemble trains with its own rate, as it would alone") {
  const auto make = [](const Tensor& rate) {
    const Line line;
    const optim::AdamW adam = adam_for(line);
    adam.set_learning_rate(rate);
    return std::pair(line, adam);
  };
  const Tensor rates = tensor({0.01, 0.1, 0.3});
  const auto ensemble = vmap(make)(rates);
  const auto train = [](const std::pair<Line, optim::AdamW>& member) {
    take_step(member.first, member.second, inputs()[0]);
    take_step(member.first, member.second, inputs()[1]);
    return member.second.step.value();
  };
  expect_values(vmap(train)(ensemble), {3}, {2, 2, 2});
  for (int i = 0; i < 3; ++i) {
    const auto alone = make(rates[i]);
    static_cast<void>(train(alone));
    expect_same(tree::map([i](const Tensor& all) { return all[i]; }, ensemble), alone);
  }
  check_throws<ShapeError>([&] { ensemble.second.update(ensemble.first, ensemble.first); },
                           {"[3]", "vmap"});
}

TEST_CASE("training can be differentiated by its learning rate and its data") {
  const auto trained_error = [](const std::pair<Tensor, Tensor>& given) {
    const Line line;
    const optim::AdamW adam = adam_for(line);
    adam.set_learning_rate(given.first);
    take_step(line, adam, given.second[1]);
    take_step(line, adam, given.second[2]);
    return error_of(line, given.second[3]);
  };
  CHECK_NOTHROW(check_grads(trained_error, std::pair(tensor(0.1), inputs()), 1));
}

TEST_CASE("a run that is saved and loaded goes on bit for bit") {
  struct Net {
    nn::Linear first;
    nn::BatchNorm norm;
    nn::Dropout dropout;
    Tensor gain;
  };
  struct Run {
    explicit Run(int seed)
        : rngs(seed),
          model{nn::Linear(3, 4, rngs), nn::BatchNorm(4), nn::Dropout(0.25, rngs),
                ones({4}, bfloat16)},
          adam(model, {.schedule = optim::schedules::warmup_cosine({2, 10})}) {}

    void train(int steps) {
      const auto loss = [](const Net& net, const Tensor& x) {
        return mean(square(net.dropout(net.norm(net.first(x))) * net.gain - 1));
      };
      for (int step = 0; step < steps; ++step) {
        adam.update(model, grad(loss)(model, random::normal(rngs.next(), {8, 3})));
      }
    }

    auto all() { return std::tie(model, adam, rngs); }

    Rngs rngs;
    Net model;
    optim::AdamW adam;
  };
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() /
      ("tendril_resume_" + std::to_string(getpid()) + GENERATE(".safetensors", ".npz"));
  Run whole(0);
  whole.adam.set_learning_rate(0.03);
  whole.train(4);
  io::save(file, whole.all());
  whole.train(4);

  Run resumed(1);
  io::load_into(file, resumed.all());
  const auto saved = io::load(file);
  std::filesystem::remove(file);
  CHECK(!tree::equal(resumed.model.first, whole.model.first));
  resumed.train(4);
  CHECK(tree::equal(tree::leaves(resumed.all()), tree::leaves(whole.all())));

  // These names are a file format.
  for (const std::string name : {"1.step", "1.learning_rate", "1.first_moment.first.weight",
                                 "1.second_moment.norm.scale", "1.remainder.gain"}) {
    INFO(name);
    CHECK(saved.contains(name));
  }
}

}  // namespace tendril::testing
