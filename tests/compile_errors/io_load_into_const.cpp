// expect: a const part of the tree holds a tensor
#include <tendril/io.hpp>

void load(const tendril::Tensor& weights) { tendril::io::load_into("a.npz", weights); }
