#include <tendril/transforms/associative_scan.hpp>

#include "ops/family.hpp"
#include "ops/layout/slice.hpp"
#include "state/leaves.hpp"
#include "transforms/agreement.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = "associative_scan";

/// It works along the first axis of each leaf.
class PrefixScan {
 public:
  PrefixScan(FlatFunction function, const FlatTrees& arguments)
      : function_(function), arguments_(arguments) {}

  /// The scan of the neighbouring pairs gives the results at odd places, and those give the rest.
  Tensors operator()(const Tensors& xs) const {
    const std::int64_t length = backend::sizes(xs[0])[0];
    if (length < 2) {
      return xs;
    }
    const Tensors odd = (*this)(combined(every(2, xs, 0, length / 2), every(2, xs, 1, length / 2)));
    Tensors results = interleaved(xs, 1, odd);
    if (const std::int64_t count = (length - 1) / 2; count > 0) {
      results = interleaved(std::move(results), 2,
                            combined(every(1, odd, 0, count), every(2, xs, 2, count)));
    }
    return results;
  }

 private:
  static Tensors every(std::int64_t step, Tensors xs, std::int64_t start, std::int64_t count) {
    for (Tensor& x : xs) {
      x = slice_along(x, 0, start, count, step);
    }
    return xs;
  }

  /// `xs` with `values` at every other place from `start` on.
  static Tensors interleaved(Tensors xs, std::int64_t start, const Tensors& values) {
    for (std::size_t i = 0; i < xs.size(); ++i) {
      backend::SliceAttributes slice = whole_slice(backend::sizes(values[i]));
      slice.starts[0] = start;
      slice.steps[0] = 2;
      xs[i] = update_slice(Update::set, std::move(xs[i]), values[i], slice);
    }
    return xs;
  }

  Tensors combined(const Tensors& earlier, const Tensors& later) const {
    const FlatTrees results = function_(joined_lists(earlier, later));
    Tensors leaves = settled_leaves(kOp, results);
    require_alike(kOp, {arguments_, 0, specs_of(earlier), "an argument of the function"},
                  {results, 0, specs_of(leaves), "its result"});
    return leaves;
  }

  FlatFunction function_;
  const FlatTrees& arguments_;
};

}  // namespace

Tensors scan_prefixes(FlatFunction function, const FlatTrees& arguments,
                      const AssociativeScanOptions& options) {
  Tensors xs = part(settled_leaves(kOp, arguments), 0, arguments.trees[0].structure.size());
  if (xs.empty()) {
    return xs;
  }
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const Tensor along = moveaxis(xs[i], checked_axis(kOp, options.axis, backend::sizes(xs[i])), 0);
    xs[i] = options.reverse ? flip(along, 0) : along;
    if (along.shape()[0] != xs[0].shape()[0]) {
      fail<ShapeError>(kOp, ": ", describe(arguments, 0), " has length ", xs[0].shape()[0],
                       ", but ", describe(arguments, i), " has ", along.shape()[0]);
    }
  }
  Tensors results = PrefixScan(function, arguments)(xs);
  for (Tensor& result : results) {
    result = moveaxis(options.reverse ? flip(result, 0) : result, 0, options.axis);
  }
  return results;
}

}  // namespace tendril::detail
