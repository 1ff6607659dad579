#include "support/exact.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <iomanip>
#include <sstream>

namespace tendril::testing {
namespace {

template <Number T>
std::vector<Real> widened(const Tensor& tensor) {
  const std::vector<T> values = tensor.to_vector<T>();
  return {values.begin(), values.end()};
}

Real epsilon(DType dtype) {
  if (itemsize(dtype) == 2) {
    return dtype == float16 ? 0x1p-10L : 0x1p-7L;
  }
  return dtype == float32 ? 0x1p-23L : 0x1p-52L;
}

bool agrees(Real actual, Real expected, DType dtype, Real scale) {
  if (actual == expected) {
    return true;
  }
  if (dtype == bool_) {
    return (actual != 0) == (expected != 0);
  }
  if (is_integer(dtype)) {
    const Real range = std::ldexp(1.0L, 8 * static_cast<int>(itemsize(dtype)));
    return std::fmod(actual - std::trunc(expected), range) == 0;
  }
  if (!std::isfinite(expected)) {
    return std::isnan(expected) && std::isnan(actual);
  }
  const Real smallest_normal = dtype == float16 ? 0x1p-14L : 0;
  return std::abs(actual - expected) <=
         4 * epsilon(dtype) * std::max({std::abs(expected), scale, smallest_normal});
}

}  // namespace

std::size_t Exact::offset(const Position& position) const {
  const std::int64_t* next = position.end() - shape.size();
  std::int64_t total = 0;
  for (const std::int64_t size : shape) {
    total = total * size + (size == 1 ? 0 : *next + (*next < 0 ? size : 0));
    ++next;
  }
  return static_cast<std::size_t>(total);
}

Exact exact(const Tensor& tensor) {
  if (is_floating(tensor.dtype())) {
    return {tensor.shape(), widened<double>(tensor)};
  }
  return {tensor.shape(), tensor.dtype() == uint64 ? widened<std::uint64_t>(tensor)
                                                   : widened<std::int64_t>(tensor)};
}

std::vector<Position> positions(const Shape& shape) {
  std::vector<Position> all(1);
  for (const std::int64_t size : shape) {
    std::vector<Position> longer;
    longer.reserve(all.size() * static_cast<std::size_t>(size));
    for (const Position& start : all) {
      for (std::int64_t i = 0; i < size; ++i) {
        longer.emplace_back(start).push_back(i);
      }
    }
    all = std::move(longer);
  }
  return all;
}

Exact tabulate(const Shape& shape, const std::function<Real(const Position&)>& element) {
  Exact result{shape};
  for (const Position& position : positions(shape)) {
    result.values.push_back(element(position));
  }
  return result;
}

Shape broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() < b.size() ? b : a;
  const Shape& shorter = a.size() < b.size() ? a : b;
  for (std::int64_t back = 1; back <= std::ssize(shorter); ++back) {
    if (shorter[-back] != 1) {
      result[-back] = shorter[-back];
    }
  }
  return result;
}

std::string mismatch(const Tensor& actual, const Exact& expected, DType dtype, Real scale) {
  std::ostringstream text;
  if (actual.dtype() != dtype || actual.shape() != expected.shape) {
    text << actual.dtype() << ' ' << actual.shape() << " should be " << dtype << ' '
         << expected.shape;
    return text.str();
  }
  const std::vector<Real> values = exact(actual).values;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!agrees(values[i], expected.values.at(i), dtype, scale)) {
      text << std::setprecision(20) << "element " << i << " is " << values[i] << ", but should be "
           << expected.values[i];
      break;
    }
  }
  return text.str();
}

}  // namespace tendril::testing
