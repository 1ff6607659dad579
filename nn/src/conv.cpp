#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include <absl/strings/str_join.h>

#include <tendril/nn/conv.hpp>

#include "parameters.hpp"

namespace tendril::nn {

using namespace detail;

Conv::Conv(Integer in, Integer out, const Shape& window, const Rngs& rngs,
           const ConvOptions& options)
    : stride(options.stride),
      padding(options.padding),
      dilation(options.dilation),
      groups(positive("Conv", "groups", options.groups)) {
  if (window.size() != 1 && window.size() != 2) {
    fail<ValueError>("Conv: the window is {length} or {height, width}, not ", window);
  }
  if (positive("Conv", "in", in) % groups != 0 || positive("Conv", "out", out) % groups != 0) {
    fail<ValueError>("Conv: ", groups, " groups must divide both the ", std::int64_t{in},
                     " input and the ", std::int64_t{out}, " output channels");
  }
  Shape shape;
  for (const std::int64_t size : window) {
    shape.push_back(positive("Conv", "each size of the window", size));
  }
  shape.append(Shape{in / groups, out});
  weight = make_param("Conv", options.weight_init, rngs, shape, options.dtype);
  if (options.bias) {
    bias = make_param("Conv", options.bias_init, rngs, {out}, options.dtype);
  }
}

void Conv::list_settings() const {
  tendril::detail::settings::rely_on(weight, stride, padding, dilation, groups);
}

Tensor Conv::operator()(const Tensor& x) const {
  watch_settings();
  const Tensor filters = weight.value();
  const auto convolve = filters.ndim() == 3 ? conv1d : conv2d;
  return with_bias(convolve(x, filters, {stride, padding, dilation, groups}), bias);
}

}  // namespace tendril::nn

std::string tendril::io::detail::AsField<tendril::Padding>::value(const Padding& padding) {
  if (padding.is_same()) {
    return "same";
  }
  std::vector<std::string> axes;
  for (const Shape& ends : padding.by_axis()) {
    axes.push_back(tendril::to_string(ends.size() == 1 ? Shape{ends[0], ends[0]} : ends));
  }
  if (std::ranges::adjacent_find(axes, std::not_equal_to()) == axes.end()) {
    return axes.empty() ? "[0, 0]" : axes.front();
  }
  return absl::StrJoin(axes, ", ");
}
