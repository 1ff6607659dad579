// expect: changes the type of a leaf in a struct that fixes it

#include <string>

#include <tendril/tree.hpp>

struct Layer {
  double weight;
};

auto describe(const Layer& layer) {
  return tendril::tree::map<double>([](double weight) { return std::to_string(weight); }, layer);
}
