#include <array>
#include <functional>
#include <future>
#include <latch>
#include <set>
#include <vector>

#include <tendril/tendril.hpp>

#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

struct One {
  Param w{ones({2})};
  Param frozen{ones({2})};
};

template <std::invocable F>
auto on_another_thread(const F& function) {
  return std::async(std::launch::async, function).get();
}

}  // namespace

TEST_CASE("a Variable of a traced argument is refused on another thread") {
  const auto by_reference = [](const One& model) {
    return on_another_thread([&] { return sum(model.w.value()); });
  };
  const auto by_copy = [](const One& model) {
    return on_another_thread([model] { return sum(model.w.value()); });
  };
  check_throws<TransformError>([&] { return grad(by_reference)(One()); },
                               {"Param", "grad", "thread"});
  check_throws<TransformError>([&] { return grad(by_copy)(One()); }, {"Param", "grad", "thread"});
  check_throws<TransformError>([&] { return jvp(by_reference, One(), One()); }, {"jvp", "thread"});
  check_throws<TransformError>([&] { return vmap(by_reference)(One()); }, {"vmap", "thread"});
  check_throws<TransformError>([&] { return jit(by_reference)(One()); }, {"jit", "thread"});
}

TEST_CASE("another thread may read what is not traced, and a copy after the call") {
  One kept;
  const auto loss = [&](const One& model) {
    kept = model;
    return sum(model.w.value() * on_another_thread([&] { return 3 * model.frozen.value(); }));
  };
  expect_values(grad(loss, at_path("w"))(One()).w.value(), {2}, {3, 3});
  expect_values(on_another_thread([&] { return kept.w.value(); }), {2}, {1, 1});
}

TEST_CASE("threads that share a stream never get the same key") {
  constexpr int kDraws = 50;
  const Rngs rngs(0);
  const auto next = [](const Rngs& own) { return own.next(); };
  const auto jitted = jit(next);
  std::latch inside(2);
  const auto draw_many = [&] {
    std::vector<Tensor> keys;
    const auto loss = [&](const Tensor& x) {
      keys.push_back(rngs.next());
      inside.arrive_and_wait();
      return x;
    };
    static_cast<void>(grad(loss)(1.0));
    for (int i = 1; i < kDraws; ++i) {
      keys.push_back(i % 2 == 0 ? jitted(rngs) : next(rngs));
    }
    return keys;
  };
  auto other = std::async(std::launch::async, draw_many);
  std::set<std::vector<std::uint32_t>> distinct;
  for (const std::vector<Tensor>& keys : {draw_many(), other.get()}) {
    for (const Tensor& key : keys) {
      distinct.insert(key.to_vector<std::uint32_t>());
    }
  }
  CHECK(distinct.size() == std::size_t{2} * kDraws);
  const State first = state(Rngs(0));
  rngs.reseed(0);
  CHECK(tree::equal(rngs.next(), Rngs(0).next()));
  update(rngs, first);
  CHECK(tree::equal(rngs.next(), Rngs(0).next()));
}

TEST_CASE("two jitted functions may call each other from two threads") {
  std::latch inside(2);
  std::array<std::function<Tensor(const Tensor&, int)>, 2> functions;
  for (const std::size_t i : {0U, 1U}) {
    functions[i] = jit([&, i](const Tensor& x, int depth) {
      if (depth == 0) {
        return x + 1;
      }
      inside.arrive_and_wait();
      return 2 * functions[1 - i](x, depth - 1);
    });
  }
  auto other = std::async(std::launch::async, functions[1], tensor(1), 1);
  CHECK(functions[0](tensor(1), 1).item<int>() == 4);
  CHECK(other.get().item<int>() == 4);
}

}  // namespace tendril::testing
