// Reaches each part of the library that a link can lose: kernels, threads, BLAS, transforms and the
// type information of exceptions.

#include <exception>
#include <iostream>

#include <tendril/tendril.hpp>

namespace td = tendril;

namespace {

struct Model {
  td::Tensor w;
};

bool takes_a_gradient(td::DType dtype) {
  const td::Tensor x = td::ones({300, 300}, dtype);
  const auto loss = [&](const Model& model) { return td::sum(td::matmul(x, model.w)); };
  return td::allclose(td::grad(loss)(Model{x}).w, 300);
}

bool catches_an_error() {
  try {
    static_cast<void>(td::ones({2}) + td::ones({3}));
  } catch (const td::ShapeError&) {
    return true;
  }
  return false;
}

}  // namespace

int main() {
  try {
    return takes_a_gradient(td::float32) && takes_a_gradient(td::float64) && catches_an_error() ? 0
                                                                                                : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
