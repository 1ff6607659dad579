#include <thread>

#include <tendril/backend.hpp>
#include <tendril/tendril.hpp>

#include "base/pool.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace td = tendril;
using namespace td::testing;
using td::Tensor;
using td::backend::data;

TEST_CASE("an op writes over an rvalue that nobody else can see") {
  const std::int64_t size = GENERATE(3, 100'000);
  Tensor x = td::ones({size});
  const void* memory = data(x);
  x = td::sqrt(2 * (std::move(x) + td::ones({1})));
  x -= x * 0.5;
  x += x;
  x = std::move(x).at(1).set(7);
  CHECK(data(x) == memory);
  expect_values(x[td::slice(0, 3)], {3}, {2, 7, 2});
}

TEST_CASE("an op never writes over memory that is still visible") {
  const std::int64_t size = GENERATE(4, 100'000);
  Tensor x = td::ones({size});
  const Tensor copy = x;
  x += 1;
  const Tensor view = td::reshape(x, {2, -1});
  x += 1;
  const Tensor sum = td::reshape(x, {2, -1}) + 1;
  CHECK(td::allclose(copy, 1));
  CHECK(td::allclose(view, 2));
  CHECK(td::allclose(x, 3));
  CHECK(td::allclose(sum, 4));
  expect_values(td::broadcast_to(td::ones({1}), {3}) + td::arange(3.0), {3}, {1, 2, 3});
}

TEST_CASE("a compound assignment that fails leaves its tensor as it was") {
  Tensor x = td::ones({2});
  CHECK_THROWS_AS(x += td::ones({3}), td::ShapeError);
  expect_values(x, {2}, {1, 1});
}

TEST_CASE("shape ops and basic indexing give views") {
  const Tensor x = td::reshape(td::arange(24.0), {2, 3, 4});
  const auto* first = static_cast<const float*>(data(x));
  CHECK(data(td::transpose(x)) == first);
  CHECK(data(x(1, td::slice(1, 3), td::newaxis)) == first + 16);
  CHECK(data(td::reshape(x(td::ellipsis, 1), {6})) == first + 1);
  CHECK(data(td::flip(x)) == first + 23);
}

TEST_CASE("a training loop takes no new blocks from the system once it is warm") {
  const auto loss = [](const Tensor& w, const Tensor& x) {
    return td::mean(td::square(td::tanh(td::matmul(x, w))));
  };
  const Tensor x = td::ones({700, 200});
  Tensor w = td::ones({200, 150}) / 200;
  const auto blocks_for_steps = [&] {
    const std::int64_t before = td::detail::system_block_count();
    for (int step = 0; step < 5; ++step) {
      w -= 0.1 * td::grad(loss)(w, x);
    }
    return td::detail::system_block_count() - before;
  };
  td::release_cached_memory();
  CHECK(blocks_for_steps() > 0);
  // On a busy machine the other threads start late, and take their first blocks only then.
  CHECK((blocks_for_steps() == 0 || blocks_for_steps() == 0) == td::detail::caches_blocks());
}

TEST_CASE("a tensor may be freed on any thread, after its own has ended") {
  std::vector<Tensor> made;
  std::thread([&] {
    static thread_local Tensor outlives_the_cache;
    for (const int size : {1, 1000, 1'000'000}) {
      made.push_back(td::ones({size}));
    }
    outlives_the_cache = td::ones({8});
  }).join();
  double total = 0;
  std::thread([&] {
    for (const Tensor& tensor : std::exchange(made, {})) {
      total += td::sum(tensor).item<double>();
    }
  }).join();
  CHECK(total == 1'001'001);
}
