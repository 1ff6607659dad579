#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "base/array_view.hpp"
#include "base/pool.hpp"
#include "cpu/layout/copy.hpp"

namespace tendril::detail::cpu {

template <class T>
T not_a_number() {
  if constexpr (ComplexNumber<T>) {
    return {NAN, NAN};
  } else {
    return NAN;
  }
}

/// Working memory for a stack of matrices as LAPACK wants them: dense and column-major.
template <class T>
class MatrixStack {
 public:
  /// Uninitialised, with the shape of `like`, which must outlive this.
  explicit MatrixStack(const ArrayView& like)
      : rows(static_cast<int>(like.shape[like.rank - 2])),
        columns(static_cast<int>(like.shape[like.rank - 1])),
        count(std::accumulate(like.shape, like.shape + like.rank - 2, std::int64_t{1},
                              std::multiplies())),
        memory_(static_cast<std::size_t>(like.size) * sizeof(T)),
        view_(like) {
    strides_[like.rank - 2] = 1;
    strides_[like.rank - 1] = rows;
    std::int64_t stride = area();
    for (int axis = like.rank - 3; axis >= 0; --axis) {
      strides_[axis] = stride;
      stride *= like.shape[axis];
    }
    view_.data = memory_.as<std::byte>();
    view_.strides = strides_.data();
    view_.dense = false;
  }

  /// A copy of `from`, broadcast to the shape of `like`.
  MatrixStack(const ArrayView& like, const ArrayView& from) : MatrixStack(like) {
    copy(view_, from);
  }

  void store(const ArrayView& to) const { copy(to, view_); }

  std::int64_t area() const { return std::int64_t{rows} * columns; }
  T* operator[](std::int64_t matrix) const { return memory_.as<T>() + matrix * area(); }

  T& at(std::int64_t matrix, std::int64_t row, std::int64_t column) const {
    return (*this)[matrix][column * rows + row];
  }

  bool is_finite(std::int64_t matrix) const {
    return std::all_of((*this)[matrix], (*this)[matrix + 1], [](T x) {
      return std::isfinite(std::real(x)) && std::isfinite(std::imag(x));
    });
  }

  /// Marks a matrix as having no answer.
  void spoil(std::int64_t matrix) const { std::fill_n((*this)[matrix], area(), not_a_number<T>()); }

  /// The matrix that broadcasting pairs with number `matrix` of the larger stack `whole`.
  std::int64_t paired_with(const ArrayView& whole, std::int64_t matrix) const {
    std::int64_t own = 0;
    std::int64_t step = 1;
    for (int back = 3; back <= view_.rank; ++back) {
      const std::int64_t size = view_.shape[view_.rank - back];
      const std::int64_t whole_size = whole.shape[whole.rank - back];
      own += size == 1 ? 0 : matrix % whole_size * step;
      matrix /= whole_size;
      step *= size;
    }
    return own;
  }

  const int rows;
  const int columns;
  const std::int64_t count;

 private:
  Scratch memory_;
  ArrayView view_;
  std::array<std::int64_t, kMaxRank> strides_;
};

}  // namespace tendril::detail::cpu
