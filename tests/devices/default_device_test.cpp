#include <sstream>
#include <thread>

#include <tendril/core.hpp>

#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;

namespace {

std::vector<Tensor> made_from_nothing(const Tensor& key) {
  namespace random = td::random;
  const std::vector<double> numbers{1, 2};
  return {td::zeros({2}),
          td::ones({2}),
          td::empty({2}),
          td::full({2}, 3),
          td::arange(3),
          td::arange(0.5, 2.0),
          td::linspace(0, 1, 1),
          td::linspace(0, 1, 3),
          td::linspace(0, 1, 3, {.endpoint = false}),
          td::eye(0),
          td::eye(2),
          td::eye(2, 3, 1),
          td::tensor(2.0),
          td::tensor({{1, 2}, {3, 4}}),
          td::tensor({1, 2}, {2, 1}),
          td::tensor(numbers, td::int8),
          td::tensor(numbers.data(), {2}),
          td::sin(1.0),
          td::add(1, 2),
          td::positive(1),
          td::real(1.0),
          td::logical_not(1),
          random::key(1),
          random::bits(key, {2}),
          random::uniform(key, {2}),
          random::uniform(key, {2}, td::tensor(1.f), 2),
          random::randint(key, {2}, 0, 9),
          random::normal(key, {2}),
          random::truncated_normal(key, -1, 1, {2}),
          random::bernoulli(key, 0.5, {4}),
          random::categorical(key, td::zeros({4, 3})),
          random::permutation(key, 5),
          random::permutation(key, td::arange(5))};
}

}  // namespace

TEST_CASE("constructors and samplers give the CPU's values on the default device") {
  const Tensor key = td::random::key(0);
  const std::vector<Tensor> expected = made_from_nothing(key);
  const td::DefaultDevice scope(deferred_device(1));
  const std::vector<Tensor> made = made_from_nothing(key);
  for (std::size_t i = 0; i < made.size(); ++i) {
    INFO("tensor " << i);
    CHECK(expected[i].device() == td::cpu);
    CHECK(made[i].device() == deferred_device(1));
    expect_close(made[i], expected[i]);
  }
}

TEST_CASE("the default device nests and belongs to one thread") {
  {
    const td::DefaultDevice outer(deferred_device(0));
    {
      const td::DefaultDevice inner(deferred_device(1));
      CHECK(td::default_device() == deferred_device(1));
    }
    CHECK(td::default_device() == deferred_device(0));
    td::Device elsewhere = deferred_device(1);
    std::thread([&] { elsewhere = td::ones({1}).device(); }).join();
    CHECK(elsewhere == td::cpu);
  }
  CHECK(td::default_device() == td::cpu);
}

TEST_CASE("tensors that exist already stay where they are") {
  const Tensor x = td::ones({2, 2});
  const Tensor key = td::random::key(0);
  const Tensor key_there = key.to(deferred_device(0));
  const td::DefaultDevice scope(deferred_device(1));
  CHECK(td::zeros_like(x).device() == td::cpu);
  CHECK(td::tensor({x[0][0], 2}).device() == td::cpu);
  CHECK(td::random::categorical(key, x).device() == td::cpu);
  CHECK(td::random::permutation(key, x).device() == td::cpu);
  CHECK(td::random::normal(key_there, {2}).device() == deferred_device(0));
  std::ostringstream text;
  CHECK_NOTHROW(text << x << key_there);
}
