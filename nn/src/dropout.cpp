#include <cmath>
#include <cstdint>

#include <tendril/core.hpp>
#include <tendril/nn/dropout.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

Dropout::Dropout(double rate, const Rngs& rngs, const DropoutOptions& options)
    : stream(rngs.fork_stream("dropout")),
      rate(fraction("Dropout", "the rate", rate)),
      shared_axes(options.shared_axes) {}

void Dropout::list_settings() const { tendril::detail::settings::rely_on(training, shared_axes); }

Tensor Dropout::operator()(const Tensor& x) const {
  const double keep = 1 - fraction("Dropout", "the rate", rate);
  if (!training || keep == 1) {
    return x;
  }
  watch_settings();
  Shape shape = x.shape();
  for (const std::int64_t axis : shared_axes) {
    if (axis < -x.ndim() || axis >= x.ndim()) {
      fail<ShapeError>("Dropout: the shared axis ", axis, " is out of range for shape ", x.shape());
    }
    shape[axis] = 1;
  }
  const DefaultDevice beside_x(x.device());
  // This is `random::uniform(key, shape, float32) < keep`, whose samples are the top 23 bits.
  const auto steps = static_cast<std::int64_t>(std::ceil(std::ldexp(static_cast<float>(keep), 23)));
  const Tensor kept = random::bits(stream.next().to(x.device()), shape, uint32) < steps << 9;
  return where(kept, x, 0) * (keep == 0 ? 0 : 1 / keep);
}

}  // namespace tendril::nn
