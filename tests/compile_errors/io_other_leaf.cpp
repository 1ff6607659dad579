// expect: the leaves of a tree in a file must be Tensors
#include <tendril/io.hpp>

struct Matrix {
  float* elements;
};

template <>
struct tendril::tree::Node<Matrix> {
  static constexpr bool is_leaf = true;
};

void save(const Matrix& matrix) { tendril::io::save("a.npz", matrix); }
