#include "debug/units.hpp"

#include <array>
#include <iomanip>
#include <span>

#include "base/fail.hpp"

namespace tendril::detail {
namespace {

std::string scaled(double value, double step, std::span<const char* const> units) {
  while (value >= step && units.size() > 1) {
    value /= step;
    units = units.subspan(1);
  }
  return value < 100 ? concatenate(std::setprecision(3), value, ' ', units[0])
                     : concatenate(std::fixed, std::setprecision(0), value, ' ', units[0]);
}

}  // namespace

std::string bytes_text(double bytes) {
  return scaled(bytes, 1024, std::array{"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string seconds_text(double seconds) {
  return scaled(seconds * 1e9, 1000, std::array{"ns", "us", "ms", "s"});
}

}  // namespace tendril::detail
