// NumPy's indexing, as a slice, a reshape and at most one gather or scatter.

#include <algorithm>

#include <tendril/dtype_info.hpp>

#include "ops/family.hpp"
#include "ops/layout/gather.hpp"

namespace tendril {
namespace detail {
namespace {

using Kind = IndexEntry::Kind;

bool is_mask(const Index& index) {
  return index.kind == Kind::tensor && index.tensor.dtype() == bool_;
}

std::size_t axes_consumed(const Index& index) {
  if (is_mask(index)) {
    return static_cast<std::size_t>(index.tensor.ndim());
  }
  return index.kind == Kind::newaxis || index.kind == Kind::ellipsis ? 0 : 1;
}

/// What a list of indices means for one shape.
class Plan {
 public:
  Plan(std::string_view op, Sizes shape, std::span<const Index> indices)
      : whole_(shape), slice_(whole_slice(shape)), where_{.op = op} {
    const std::size_t spare = spare_axes(indices);
    // Integers count as index tensors in NumPy's rule for where the result's axes go.
    int groups = 0;
    bool in_group = false;
    for (const Index& index : indices) {
      const bool grouped = index.kind == Kind::integer || index.kind == Kind::tensor;
      groups += grouped && !in_group ? 1 : 0;
      in_group = grouped;
      add(index, spare);
    }
    keep_axes(shape.size() - axis_);
    if (groups == 1 && !indexed_.empty()) {
      where_.axis = static_cast<int>(indexed_[0]);
    }
    for (std::size_t i = 0; i < indexed_.size(); ++i) {
      gathered_.push_back(where_.axis + i);
    }
  }

  Tensor read(const Tensor& x) const {
    Tensor part = arranged(x);
    return tensors_.empty() ? part
                            : naming_shape(whole_, [&] { return gather(part, tensors_, where_); });
  }

  /// `values` have the dtype of `x`, or are float32 for a sum or a product with a half type.
  Tensor write(Update update, Input x, const Tensor& values) const {
    if (const DType dtype = x->dtype(); values.dtype() != dtype) {
      if (!tensors_.empty() && !selects_one()) {
        return write(update, x->astype(float32), values).astype(dtype);
      }
      // No index repeats, so only the part needs to be converted.
      const auto combine = update == Update::add ? tendril::add : tendril::multiply;
      const Tensor part = combine(read(*x), values).astype(dtype);
      return write(Update::set, x, part);
    }
    if (tensors_.empty()) {
      return update_slice(update, x, reshape(fitted(values, view_), slice_.counts), slice_);
    }
    const std::vector<Input> indices(tensors_.begin(), tensors_.end());
    Shape others;
    for (std::size_t axis = 0; axis < view_.size(); ++axis) {
      if (std::ranges::count(indexed_, static_cast<std::int64_t>(axis)) == 0) {
        others.push_back(view_[axis]);
      }
    }
    const Tensor part_values =
        fitted(values, joined({Sizes(others).first(where_.axis), index_shape(where_.op, indices),
                               Sizes(others).subspan(where_.axis)}));
    const auto scatter_into = [&](Input target) {
      return naming_shape(whole_,
                          [&] { return scatter(update, target, part_values, tensors_, where_); });
    };
    const bool whole = slice_ == whole_slice(whole_);
    if (whole && same_sizes(view_, whole_) && indexed_ == gathered_) {
      return scatter_into(x);
    }
    const Tensor updated = scatter_into(arranged(*x));
    const Tensor part = reshape(moveaxis(updated, gathered_, indexed_), slice_.counts);
    return whole ? part : update_slice(Update::set, x, part, slice_);
  }

 private:
  bool selects_one() const {
    return std::ranges::all_of(tensors_, [](const Tensor& index) { return index.size() == 1; });
  }

  std::size_t spare_axes(std::span<const Index> indices) const {
    std::size_t consumed = 0;
    for (const Index& index : indices) {
      if (index.kind == Kind::tensor) {
        checked(where_.op, index.tensor);
      }
      consumed += axes_consumed(index);
    }
    if (consumed > whole_.size()) {
      fail<IndexError>(where_.op, ": too many indices for shape ", Shape(whole_), ": they take ",
                       consumed, " axes");
    }
    if (std::ranges::count(indices, Kind::ellipsis, &Index::kind) > 1) {
      fail<IndexError>(where_.op, ": there may be only one ellipsis");
    }
    return whole_.size() - consumed;
  }

  void add(const Index& index, std::size_t spare) {
    if (index.kind == Kind::integer) {
      add_integer(index.integer);
    } else if (index.kind == Kind::slice) {
      add_slice(index.slice);
    } else if (index.kind == Kind::newaxis) {
      view_.push_back(1);
    } else if (index.kind == Kind::ellipsis) {
      keep_axes(spare);
    } else if (is_mask(index)) {
      add_mask(index.tensor);
    } else {
      add_tensor(index_tensor(where_.op, index.tensor));
      keep_axes(1);
    }
  }

  void keep_axes(std::size_t count) {
    view_.append(whole_.subspan(axis_, count));
    axis_ += count;
  }

  void add_integer(std::int64_t index) {
    const std::int64_t size = whole_[axis_];
    if (index < -size || index >= size) {
      fail<IndexError>(where_.op, ": index ", index, " is out of range for axis ", axis_,
                       " of shape ", Shape(whole_));
    }
    slice_.starts[axis_] = index < 0 ? index + size : index;
    slice_.counts[axis_++] = 1;
  }

  void add_slice(const Slice& range) {
    const std::int64_t size = whole_[axis_];
    if (range.step.get() == 0) {
      fail<ValueError>(where_.op, ": the step of a slice must not be zero");
    }
    const std::int64_t step = std::clamp(range.step.get().value_or(1), -size - 1, size + 1);
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const std::int64_t highest = lowest + size;
    const auto resolve = [&](const std::optional<std::int64_t>& end, std::int64_t open) {
      return end ? std::clamp(*end < 0 ? *end + size : *end, lowest, highest) : open;
    };
    const std::int64_t start = resolve(range.start.get(), step > 0 ? lowest : highest);
    const std::int64_t stop = resolve(range.stop.get(), step > 0 ? highest : lowest);
    const std::int64_t count =
        std::max<std::int64_t>((stop - start + step - (step > 0 ? 1 : -1)) / step, 0);
    slice_.starts[axis_] = count > 0 ? start : 0;
    slice_.steps[axis_] = count > 1 ? step : 1;
    slice_.counts[axis_++] = count;
    view_.push_back(count);
  }

  /// Indexes the view's next axis.
  void add_tensor(Tensor indices) {
    indexed_.push_back(view_.size());
    tensors_.push_back(std::move(indices));
  }

  void add_mask(const Tensor& mask) {
    const Sizes covered = whole_.subspan(axis_, mask.ndim());
    if (!same_sizes(backend::sizes(mask), covered)) {
      fail<IndexError>(where_.op, ": a mask of shape ", mask.shape(), " does not match the axes ",
                       Shape(covered), " that it covers in shape ", Shape(whole_));
    }
    if (mask.ndim() == 0) {
      add_tensor(nonzero(reshape(mask, {1}))[0]);
      view_.push_back(1);
      return;
    }
    for (Tensor& coordinates : nonzero(mask)) {
      add_tensor(std::move(coordinates));
      keep_axes(1);
    }
  }

  /// The sliced tensor with its indexed axes side by side.
  Tensor arranged(const Tensor& x) const {
    Tensor view = reshape(slice_of(x, slice_), view_);
    return indexed_ == gathered_ ? view : moveaxis(view, indexed_, gathered_);
  }

  static Tensor fitted(const Tensor& values, const Shape& part) {
    Sizes shape = backend::sizes(values);
    while (shape.size() > part.size() && shape[0] == 1) {
      shape = shape.subspan(1);
    }
    if (!broadcasts_to(shape, part)) {
      fail<ShapeError>("at: values of shape ", values.shape(),
                       " do not broadcast to the indexed part, which has shape ", part);
    }
    return broadcast_to(reshape(values, shape), part);
  }

  Sizes whole_;
  std::size_t axis_ = 0;
  backend::SliceAttributes slice_;
  Shape view_;      ///< The shape after integers, slices and new axes.
  Shape indexed_;   ///< The axes of the view that tensors index.
  Shape gathered_;  ///< Where those axes go for the gather.
  std::vector<Tensor> tensors_;
  backend::GatherAttributes where_;
};

/// Integers as values for a tensor of an integer or bool `dtype`. Throws for one that would wrap.
Tensor narrowed(Update update, Tensor values, DType dtype) {
  if (dtype == bool_ || tendril::result_type(values.dtype(), dtype) == dtype) {
    return values.astype(dtype);
  }
  // A value that cannot win need not fit.
  if (update == Update::min) {
    values = clip(std::move(values), none, iinfo(dtype).max);
  } else if (update == Update::max) {
    values = clip(std::move(values), iinfo(dtype).min, none);
  }
  return within_range("at", values, dtype, "convert the tensor to a wider dtype with astype")
      .astype(dtype);
}

/// `values` in the dtype of `whole`, or in float32 for a number that a half type would round.
Tensor written_values(Update update, const Tensor& whole, Operand values) {
  const DType dtype = whole.dtype();
  if (values.is_tensor()) {
    return has_derivative(dtype) ? as_tensor_beside("at", values, dtype, whole.device(), whole)
                                 : narrowed(update, values.tensor(), dtype);
  }
  check_holds("at", values.number(), dtype);
  const bool computes = update == Update::add || update == Update::multiply;
  return as_tensor_beside("at", values,
                          computes && needs_float32(dtype, values.number()) ? float32 : dtype,
                          whole.device(), whole);
}

Tensor write(Update update, Input whole, std::span<const Index> indices, Operand values) {
  const Header& header = checked("at", *whole);
  const DType given =
      values.is_tensor() ? checked("at", values.tensor()).dtype : weak_dtype(values.number());
  if (has_derivative(given) && !has_derivative(header.dtype)) {
    fail<DTypeError>("at: floating values would lose their fractions in a tensor of ", header.dtype,
                     "; convert one of them with astype");
  }
  const DType own = header.dtype;
  if (values.is_tensor() && has_derivative(own) && tendril::result_type(own, given) != own) {
    return write(update, promoted("at", *whole, tendril::result_type(own, given)), indices, values);
  }
  const Tensor converted = written_values(update, *whole, values);
  // A copy, because a donated tensor may be gone by the time that an error names its shape.
  const Shape shape = sizes_of(header);
  return Plan("at", shape, indices).write(update, whole, converted);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor index(const Tensor& x, std::span<const Index> indices) {
  return Plan("index", checked_sizes("index", x), indices).read(x);
}

Tensor Tensor::operator[](const Index& index) const { return tendril::index(*this, {&index, 1}); }

Tensor At::set(Operand values) const& { return write(Update::set, whole_, indices_, values); }

Tensor At::set(Operand values) && {
  return write(Update::set, std::move(whole_), indices_, values);
}

Tensor At::add(Operand values) const& { return write(Update::add, whole_, indices_, values); }

Tensor At::add(Operand values) && {
  return write(Update::add, std::move(whole_), indices_, values);
}

Tensor At::multiply(Operand values) const& {
  return write(Update::multiply, whole_, indices_, values);
}

Tensor At::multiply(Operand values) && {
  return write(Update::multiply, std::move(whole_), indices_, values);
}

Tensor At::min(Operand values) const& { return write(Update::min, whole_, indices_, values); }

Tensor At::min(Operand values) && {
  return write(Update::min, std::move(whole_), indices_, values);
}

Tensor At::max(Operand values) const& { return write(Update::max, whole_, indices_, values); }

Tensor At::max(Operand values) && {
  return write(Update::max, std::move(whole_), indices_, values);
}

Tensor index_update(const Tensor& x, const Index& index, Operand values) {
  return write(Update::set, x, {&index, 1}, values);
}

Tensor index_update(const Tensor& x, std::initializer_list<Index> indices, Operand values) {
  return write(Update::set, x, indices, values);
}

}  // namespace tendril
