#include <algorithm>
#include <ostream>
#include <utility>

#include <tendril/error.hpp>
#include <tendril/shape.hpp>

#include "base/fail.hpp"

namespace tendril {

void detail::throw_no_such_axis(std::span<const std::int64_t> shape, std::int64_t axis) {
  fail<IndexError>("shape: ", Shape(shape), " has no axis ", axis);
}

void Shape::free_heap() noexcept { delete[] data_; }

void Shape::grow() {
  if (capacity_ > UINT32_MAX / 2) {
    detail::fail<ShapeError>("shape: too many axes");
  }
  auto* larger = new std::int64_t[std::size_t{capacity_} * 2];
  std::ranges::copy(*this, larger);
  release();
  data_ = larger;
  capacity_ *= 2;
}

void Shape::take(Shape& other) noexcept {
  if (other.capacity_ > kInline) {
    release();
    data_ = std::exchange(other.data_, other.inline_);
    capacity_ = std::exchange(other.capacity_, kInline);
  } else {
    for (std::uint32_t axis = 0; axis < other.size_; ++axis) {
      data_[axis] = other.data_[axis];
    }
  }
  size_ = std::exchange(other.size_, 0);
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const std::int64_t size : shape) {
    text.append(text.size() > 1 ? ", " : "").append(std::to_string(size));
  }
  return text + "]";
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << to_string(shape);
}

}  // namespace tendril
