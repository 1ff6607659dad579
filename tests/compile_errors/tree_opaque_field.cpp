// expect: tree: cannot look into this type

#include <functional>

#include <tendril/tree.hpp>

struct Model {
  double weight;
  std::function<double(double)> activation;
};

auto flatten(const Model& model) { return tendril::tree::flatten<double>(model); }
