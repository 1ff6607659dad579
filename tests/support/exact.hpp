#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <tendril/tensor.hpp>

namespace tendril::testing {

/// Holds every element of every dtype exactly.
using Real = long double;

/// One index for each axis.
using Position = Shape;

/// An array for references, which share no code with the ops.
struct Exact {
  Shape shape{};
  std::vector<Real> values{};

  /// Broadcasts: extra leading indices and those of axes of size 1 are ignored. A negative index
  /// counts from the end.
  Real& operator[](const Position& position) { return values.at(offset(position)); }
  Real operator[](const Position& position) const { return values.at(offset(position)); }

  /// The element as an index.
  std::int64_t index(const Position& position) const {
    return static_cast<std::int64_t>((*this)[position]);
  }

  std::size_t offset(const Position& position) const;
};

Exact exact(const Tensor& tensor);

/// In row-major order.
std::vector<Position> positions(const Shape& shape);

Exact tabulate(const Shape& shape, const std::function<Real(const Position&)>& element);

/// Requires shapes that broadcast.
Shape broadcast(const Shape& a, const Shape& b);

/// What is wrong with `actual`, or nothing. Integers must equal the expected values modulo their
/// range. A floating error may be four epsilons of the expected value, or of `scale` if that is
/// larger.
std::string mismatch(const Tensor& actual, const Exact& expected, DType dtype, Real scale = 0);

}  // namespace tendril::testing
