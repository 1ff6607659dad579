#include <tendril/core.hpp>
#include <tendril/detail/settings.hpp>
#include <tendril/nn/dropout.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

Dropout::Dropout(double rate, const Rngs& rngs, const DropoutOptions& options)
    : stream(rngs.fork_stream("dropout")),
      rate(fraction("Dropout", "the rate", rate)),
      shared_axes(options.shared_axes) {}

Tensor Dropout::operator()(const Tensor& x) const {
  const double keep = 1 - fraction("Dropout", "the rate", rate);
  if (!training || keep == 1) {
    return x;
  }
  tendril::detail::watch_settings(training, shared_axes);
  Shape shape = x.shape();
  for (const std::int64_t axis : shared_axes) {
    if (axis < -x.ndim() || axis >= x.ndim()) {
      fail<ShapeError>("Dropout: the shared axis ", axis, " is out of range for shape ", x.shape());
    }
    shape[axis] = 1;
  }
  const DefaultDevice beside_x(x.device());
  const Tensor kept = random::uniform(stream.next().to(x.device()), shape, float32) < keep;
  return where(kept, x, 0) * (keep == 0 ? 0 : 1 / keep);
}

}  // namespace tendril::nn
