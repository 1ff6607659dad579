// expect: can be read but not rebuilt

#include <tendril/tree.hpp>

struct View {
  double& weight;
  TENDRIL_FIELDS(weight)
};

View negate(const View& view) {
  return tendril::tree::map<double>([](double weight) { return -weight; }, view);
}
