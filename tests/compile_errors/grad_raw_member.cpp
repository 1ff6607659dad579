// expect: Declare that member Tensor to differentiate it
#include <array>

#include <tendril/tendril.hpp>

/// Like an Eigen matrix, it is a class that trees cannot look into.
class Matrix {
  std::array<double, 4> elements_{};
};

struct Model {
  tendril::Tensor w;
  Matrix m;
};

void differentiate(const Model& model) {
  static_cast<void>(tendril::grad([](const Model& at) { return tendril::sum(at.w); })(model));
}
