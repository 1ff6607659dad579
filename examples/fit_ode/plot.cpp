#include "plot.hpp"

#include <array>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include <absl/strings/str_format.h>

#include <tendril/core.hpp>

namespace td = tendril;
using td::Tensor;

void plot(const std::string& path, const Tensor& times, const Tensor& counts,
          const Tensor& fitted) {
  const auto last = times[-1].item<double>();
  const double top = std::ceil(td::max(counts).item<double>());
  const auto x = (40 + 580 * times / last).to_vector<double>();
  const auto heights = [&](const Tensor& y) { return (330 - 300 * y / top).to_vector<double>(); };

  std::ofstream file(path);
  file << absl::StreamFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 360" font-family="sans-serif" font-size="13">
<rect width="640" height="360" fill="white"/><path d="M40 30V330H620" fill="none" stroke="gray"/>
<g text-anchor="end"><text x="34" y="344">0</text><text x="34" y="35">%g</text><text x="620" y="348">time %g</text></g>
)",
      top, last);
  constexpr std::array kNames{"prey", "predators"};
  constexpr std::array kColours{"steelblue", "chocolate"};
  for (int row = 0; row < 2; ++row) {
    const auto dots = heights(counts[row]);
    const auto line = heights(fitted[row]);
    std::string points;
    file << absl::StreamFormat(R"(<g fill="%s"><text x="%d" y="20">%s</text>)", kColours[row],
                               50 + 50 * row, kNames[row]);
    for (std::size_t i = 0; i < x.size(); ++i) {
      file << absl::StreamFormat(R"(<circle cx="%.1f" cy="%.1f" r="2.5"/>)", x[i], dots[i]);
      absl::StrAppendFormat(&points, "%.1f,%.1f ", x[i], line[i]);
    }
    file << absl::StreamFormat(R"(<polyline points="%s" fill="none" stroke="%s"/></g>)", points,
                               kColours[row]);
  }
  if (!(file << "</svg>\n" << std::flush)) {
    throw std::runtime_error("cannot write " + path);
  }
}
