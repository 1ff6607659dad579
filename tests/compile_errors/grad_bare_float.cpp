// expect: Declare it Tensor to differentiate it, or Static to hold it fixed
#include <tendril/tendril.hpp>

namespace td = tendril;

struct Body {
  td::Tensor mass;
  double step;
};

Body gradient(const Body& body) {
  return td::grad([](const Body& b) { return b.mass * b.step; })(body);
}
