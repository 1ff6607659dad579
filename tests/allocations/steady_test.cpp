#include <cstdint>
#include <functional>
#include <vector>

#include <tendril/nn.hpp>

#include "base/pool.hpp"
#include "counter.hpp"
#include "support/catch.hpp"

namespace td = tendril;
using td::Tensor;

namespace {

/// What ten calls take from the system, after a few that fill the caches.
std::int64_t steady_allocations(const std::function<void()>& step) {
  std::int64_t before = 0;
  for (int call = -3; call < 10; ++call) {
    before = call == 0 ? td::testing::system_allocations() : before;
    step();
  }
  return td::testing::system_allocations() - before;
}

void check_takes_nothing(const std::function<void()>& step) {
  const std::int64_t count = steady_allocations(step);
  INFO(count << " allocations");
  CHECK((count == 0) == td::detail::caches_blocks());
}

struct Layer {
  Tensor w, b;
};

}  // namespace

TEST_CASE("the counter sees what the library allocates") {
  CHECK(steady_allocations([] { static_cast<void>(td::unstack(td::ones({3, 2}))); }) >= 10);
}

TEST_CASE("ops on small tensors take nothing from the system allocator") {
  const Tensor x = td::ones({8});
  const Tensor matrix = td::ones({8, 8});
  Tensor y;
  check_takes_nothing([&] { y = x + x; });
  check_takes_nothing([&] { y = td::tanh(2 * x - 1) / x; });
  check_takes_nothing([&] { y = td::where(x > 0, x, 0); });
  check_takes_nothing([&] { y = td::matmul(matrix, matrix) + x; });
  check_takes_nothing([&] { y = td::sum(td::transpose(matrix), 0) + td::mean(x); });
  check_takes_nothing([&] { y = td::softmax(td::reshape(matrix, {4, -1}))[1]; });
}

TEST_CASE("a steady jit call on small tensors takes nothing from the system allocator") {
  const Tensor x = td::ones({4, 8});
  Tensor y;

  SECTION("on tensors") {
    const auto chain =
        td::jit([](const Tensor& u, const Tensor& v) { return td::tanh(u * v + 1); });
    check_takes_nothing([&] { y = chain(x, x); });
  }
  SECTION("on a long vector of structs, and static data") {
    const std::vector<Layer> layers(40, {td::eye(8), td::zeros({8})});
    const auto predict = td::jit([](const std::vector<Layer>& all, Tensor at, int gain) {
      for (const Layer& layer : all) {
        at = td::relu(td::matmul(at, layer.w) + layer.b);
      }
      return at * gain;
    });
    check_takes_nothing([&] { y = predict(layers, x, 2); });
  }
  SECTION("with a gradient") {
    Layer layer{td::eye(8), td::zeros({8})};
    const auto gradient = td::jit(td::grad([](const Layer& own, const Tensor& at) {
      return td::mean(td::square(td::matmul(at, own.w) + own.b));
    }));
    check_takes_nothing([&] { layer = gradient(layer, x); });
  }
  SECTION("with the gradient of a loop") {
    const auto gradient = td::jit(td::grad([](const Tensor& xs) {
      const auto step = [](const Tensor& c, const Tensor& row) {
        return std::pair(td::cond(c[0] > 1, [&] { return c * row; }, [&] { return c + row; }), c);
      };
      return td::sum(td::scan(step, xs[0], xs).second);
    }));
    check_takes_nothing([&] { y = gradient(x); });
  }
  SECTION("on a model that an optimizer updates") {
    const td::nn::Linear model(8, 2, td::Rngs(0));
    const td::optim::Adam adam(model);
    const auto step = td::jit([&adam](const td::nn::Linear& own, const Tensor& at) {
      const auto loss = [&](const td::nn::Linear& layer) { return td::sum(td::square(layer(at))); };
      adam.update(own, td::grad(loss)(own));
    });
    check_takes_nothing([&] { step(model, x); });
  }
}
