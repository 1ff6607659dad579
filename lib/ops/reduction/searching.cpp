// Counting elements, finding their places in a sorted tensor, and finding the distinct ones.

#include <algorithm>
#include <cmath>

#include <tendril/ops/cumulative.hpp>
#include <tendril/ops/searching.hpp>
#include <tendril/ops/sorting.hpp>

#include "core/transfer.hpp"
#include "cpu/runtime/parallel.hpp"
#include "ops/creation/creation.hpp"
#include "ops/family.hpp"
#include "ops/layout/gather.hpp"
#include "ops/reduction/reduction.hpp"

namespace tendril {
namespace detail {
namespace {

using backend::SearchAttributes;

constexpr std::int64_t kSearchesPerThread = 2048;

template <Number T>
void search_rows(const Tensor& sorted, const Tensor& values, bool right, std::int64_t* positions) {
  const Sizes shape = backend::sizes(sorted);
  const std::int64_t length = shape.back();
  const std::int64_t per_row = values.size() / product(shape.first(shape.size() - 1));
  const auto precedes = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  cpu::parallel_for(values.size(), kSearchesPerThread, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const T* row = elements_of<const T>(sorted) + i / per_row * length;
      const T value = elements_of<const T>(values)[i];
      positions[i] = (right ? std::upper_bound(row, row + length, value, precedes)
                            : std::lower_bound(row, row + length, value, precedes)) -
                     row;
    }
  });
}

/// The narrowest dtype that the kernel has and that holds every value of `dtype`.
DType searched_dtype(DType dtype) {
  if (is_floating(dtype) || dtype == uint64) {
    return working_dtype(dtype);
  }
  return tendril::result_type(dtype, int32);
}

void search_kernel(const Call& call, std::span<Tensor> outputs) {
  const DType dtype = call[0].dtype();
  const auto search = dtype == float32   ? search_rows<float>
                      : dtype == float64 ? search_rows<double>
                      : dtype == int32   ? search_rows<std::int32_t>
                      : dtype == int64   ? search_rows<std::int64_t>
                                         : search_rows<std::uint64_t>;
  if (outputs[0].size() > 0) {
    search(dense_host_array(call[0]), dense_host_array(call[1]),
           call.attributes.as<SearchAttributes>().right, elements_of<std::int64_t>(outputs[0]));
  }
}

constexpr Primitive kSearchSorted{
    .name = "searchsorted",
    .infer =
        [](const Call& call, std::span<Spec> outputs) {
          outputs[0].shape = call[1].shape();
          outputs[0].dtype = int64;
        },
    .kernel = search_kernel,
    .batch =
        [](Batch& rule) {
          const Call& call = rule.call();
          // One row serves values of any shape, so it need not be repeated.
          const Tensor sorted = call[0].ndim() == 1 ? call[0] : rule.batched_input(0);
          rule.set_output(
              0, dispatch(call.primitive, {sorted, rule.batched_input(1)}, call.attributes));
        },
    .piecewise_constant = true,
};

/// Where the usual promotion would round integers or refuse a number, this is wider.
DType compared_dtype(const Tensor& sorted, Operand values) {
  const DType own = sorted.dtype();
  const DType promoted = result_type("searchsorted", sorted, values);
  if (values.is_tensor()) {
    return is_floating(own) == is_floating(values.tensor().dtype()) ? promoted : float64;
  }
  if (is_floating(promoted)) {
    return is_floating(own) ? working_dtype(promoted) : float64;
  }
  return promoted == bool_ || std::is_eq(compare_with_range(values.number(), promoted)) ? promoted
                                                                                        : float64;
}

/// The elements of a tensor in sorted order, as runs of equal ones.
class Runs {
 public:
  Runs(std::string_view op, const Tensor& x)
      : shape_(checked_sizes(op, x)), flat_(flatten(x)), order_(argsort(flat_)) {
    const Tensor sorted = take(flat_, order_);
    const Tensor first = filled({{std::min<std::int64_t>(x.size(), 1)}, true, bool_, x.device()});
    begins_ = concat({first, sorted[slice(1, none)] != sorted[slice(none, -1)]});
    try {
      starts_ = nonzero(begins_)[0];
    } catch (const TransformError& error) {
      fail<TransformError>(op, ": ", error.what());
    }
  }

  Tensor indices() const { return take(order_, starts_); }
  Tensor values() const { return take(flat_, indices()); }

  Tensor counts() const {
    return diff(starts_, 0, {.append = filled({{}, flat_.size(), int64, flat_.device()})});
  }

  Tensor inverse() const {
    return reshape(zeros_like(order_).at(order_).set(cumsum(begins_) - 1), shape_);
  }

 private:
  Shape shape_;
  Tensor flat_;
  Tensor order_;
  Tensor begins_;  ///< Whether each sorted element begins a run.
  Tensor starts_;  ///< The positions of those that do.
};

}  // namespace

PrimitiveList searching_primitives() { return list_primitives<kSearchSorted>(); }

}  // namespace detail

using namespace detail;

Tensor count_nonzero(const Tensor& x, const Axes& axes, KeepDims keep) {
  reduce_attributes("count_nonzero", x, axes, keep);
  return sum(x.astype(bool_), axes, keep);
}

Tensor searchsorted(const Tensor& sorted, Operand values, const SearchOptions& options) {
  constexpr std::string_view kOp = "searchsorted";
  if (checked(kOp, sorted).rank != 1) {
    fail<ShapeError>(kOp, ": the sorted tensor has shape ", sorted.shape(),
                     " and must have one axis; use vmap for several rows");
  }
  Tensor ordered = sorted;
  if (options.sorter.defined()) {
    if (options.sorter.shape() != sorted.shape()) {
      fail<ShapeError>(kOp, ": the sorter has shape ", options.sorter.shape(),
                       " and must have that of the searched tensor, ", sorted.shape());
    }
    ordered = gather_along(kOp, sorted, options.sorter, 0);
  }
  const DType compared = compared_dtype(sorted, values);
  const DType dtype = searched_dtype(compared);
  return dispatch(
      kSearchSorted,
      {ordered.astype(dtype), as_tensor(kOp, values, compared, sorted.device()).astype(dtype)},
      SearchAttributes{options.side == Side::right});
}

UniqueAll unique_all(const Tensor& x) {
  const Runs runs("unique_all", x);
  return {runs.values(), runs.indices(), runs.inverse(), runs.counts()};
}

UniqueCounts unique_counts(const Tensor& x) {
  const Runs runs("unique_counts", x);
  return {runs.values(), runs.counts()};
}

UniqueInverse unique_inverse(const Tensor& x) {
  const Runs runs("unique_inverse", x);
  return {runs.values(), runs.inverse()};
}

Tensor unique_values(const Tensor& x) { return Runs("unique_values", x).values(); }

}  // namespace tendril
