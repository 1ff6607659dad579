// expect: trees walked together must have the same type

#include <tendril/tree.hpp>

struct Layer {
  double w, b;
};

struct Swapped {
  double b, w;
};

Layer add(const Layer& layer, const Swapped& swapped) {
  return tendril::tree::map<double>([](double a, double b) { return a + b; }, layer, swapped);
}
