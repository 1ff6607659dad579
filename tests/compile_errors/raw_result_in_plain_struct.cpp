// expect: cannot become a raw array. Make the struct a template

#include <vector>

#include <tendril/interop/vector.hpp>

struct Layer {
  tendril::Tensor weights;
};

auto unwrap(const Layer& layer) { return tendril::as_raw_tensors<std::vector<float>>(layer); }
