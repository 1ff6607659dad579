// expect: cannot become a Tensor. Make the struct a template

#include <vector>

#include <tendril/interop/vector.hpp>
#include <tendril/transforms/eager_function.hpp>

struct Layer {
  std::vector<float> weights;
};

void call(const Layer& layer) {
  tendril::eager_function([](const auto& /*layer*/) {})(layer);
}
