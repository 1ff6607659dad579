// expect: this would load into a temporary
#include <tendril/io.hpp>

void load(const tendril::Tensor& weights) { tendril::io::load_into("a.npz", std::tuple(weights)); }
