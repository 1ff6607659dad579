// expect: hook: the callback must take the hooked tree
#include <tendril/transforms/hooks.hpp>

tendril::Tensor f(const tendril::Tensor& x) {
  return tendril::hook(x, [](const std::vector<tendril::Tensor>& /*seen*/) {});
}
