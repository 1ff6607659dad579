// expect: deleted
#include <tendril/tensor.hpp>

tendril::Tensor start() {
  tendril::Tensor total = 0.0;
  return total;
}
