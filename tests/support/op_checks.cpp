#include "support/op_checks.hpp"

#include <algorithm>
#include <cmath>

#include <tendril/transforms/jit.hpp>
#include <tendril/transforms/jvp.hpp>
#include <tendril/transforms/vjp.hpp>

#include "support/catch.hpp"

namespace tendril::testing {

void for_each_sample(std::span<const DType> dtypes, const std::function<void(const Sample&)>& check,
                     bool accepted) {
  for (const OpRow& row : op_table()) {
    for (const Shapes& shapes : row.calls) {
      for (const DType dtype : dtypes) {
        if (row.traits.takes(dtype) == accepted) {
          const Sample sample{row, shapes, dtype};
          INFO(sample.description());
          CHECK_NOTHROW(check(sample));
        }
      }
    }
  }
}

void report(const std::string& problem) {
  if (!problem.empty()) {
    FAIL_CHECK(problem);
  }
}

void check_value(const Sample& sample, const Tensor& actual, const Exact& expected) {
  report(mismatch(actual, expected, sample.result_dtype(), sample.row.traits.scale));
}

void check_close(const Tensor& actual, const Tensor& expected, DType dtype) {
  const Exact values = exact(expected);
  Real largest = 1;
  for (const Real value : values.values) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  report(mismatch(actual, values, dtype, 4 * largest));
}

void check_close(const Tensor& actual, const Tensor& expected) {
  check_close(actual, expected, expected.dtype());
}

Tensors mapped(Tensors tensors, const std::function<Tensor(const Tensor&)>& change) {
  std::ranges::transform(tensors, tensors.begin(), change);
  return tensors;
}

Tensor direction_like(const Tensor& x) {
  const Tensor steps = reshape(arange(x.size()) * 5 % 7 + 1, x.shape());
  return (steps * 0.25).astype(x.dtype()).to(x.device());
}

Tensor pushed(const Op& op, const Tensors& x) {
  return jvp(op, x, mapped(x, direction_like)).second;
}

Tensor pulled(const Op& op, const Tensors& x) {
  const auto [y, pullback] = vjp(op, x);
  Tensors cotangents = pullback(direction_like(y));
  std::erase_if(cotangents, [](const Tensor& leaf) { return !is_floating(leaf.dtype()); });
  return concat(cotangents, none);
}

bool is_differentiable(const Sample& sample, const Tensors& x) {
  return is_floating(sample.result_dtype()) && is_floating(sample.dtype) &&
         std::ranges::count(x, sample.dtype, &Tensor::dtype) > 0 && !any(isnan(sample.row.op(x)));
}

void with_derivatives(const Sample& sample, const std::function<void(const Op&)>& check) {
  const Op& op = sample.row.op;
  check(op);
  if (is_differentiable(sample, sample.arguments())) {
    for (const auto derivative : {pushed, pulled}) {
      INFO((derivative == pushed ? "forward" : "reverse") << " derivative");
      check([&](const Tensors& x) { return derivative(op, x); });
    }
  }
}

void check_table_on(Device device) {
  INFO("on " << device);
  const auto upload = [device](const Tensor& x) { return x.to(device); };
  for_each_sample(kAllDTypes, [&](const Sample& sample) {
    const Tensors x = sample.arguments();
    const Tensors there = mapped(x, upload);
    const Tensors strided = mapped(x, [&](const Tensor& at) { return flip(upload(flip(at))); });
    check_value(sample, sample.row.op(strided), sample.expected(x));
    with_derivatives(sample, [&](const Op& op) {
      const Tensor result = op(there);
      CHECK(result.device() == device);
      check_close(result, op(x));
      if (sample.dtype == float32 && !sample.row.traits.data_dependent_shape) {
        INFO("under jit");
        check_close(jit(op)(there), result);
      }
    });
  });
}

}  // namespace tendril::testing
