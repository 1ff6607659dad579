// A short program that takes a gradient. `./dev bench --costs` measures how long it compiles.

#include <iostream>

#include <tendril/tendril.hpp>

namespace td = tendril;

struct Layer {
  td::Tensor w, b;
};

int main() {  // NOLINT(bugprone-exception-escape)
  const auto loss = [](const Layer& layer) {
    return td::sum(td::tanh(td::matmul(td::ones({4, 3}), layer.w) + layer.b));
  };
  const auto [value, grads] = td::value_and_grad(loss)(Layer{td::ones({3, 2}), td::zeros({2})});
  std::cout << value << '\n' << grads.w << '\n';
}
