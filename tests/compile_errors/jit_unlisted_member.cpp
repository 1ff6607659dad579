// expect: members that TENDRIL_FIELDS does not list
#include <tendril/tendril.hpp>

class Layer {
  tendril::Tensor weight_;
  double rate_ = 0;
  TENDRIL_FIELDS(weight_)
};

void call() {
  tendril::jit([](const Layer&) {})(Layer());
}
