#include "ops/layout/scatter_derivatives.hpp"

#include <vector>

#include <tendril/ops/sorting.hpp>

#include "ops/family.hpp"
#include "ops/layout/gather.hpp"
#include "ops/reduction/cumulative.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

/// The places that one scatter writes to.
struct Places {
  explicit Places(const Forward& rule)
      : Places(rule, rule.call().attributes, rule.call().inputs.size()) {}
  explicit Places(const Backward& rule) : Places(rule, rule.attributes(), rule.input_count()) {}

  template <class Rule>
  Places(const Rule& rule, backend::Attributes attributes, std::size_t input_count)
      : where(attributes.as<backend::GatherAttributes>()) {
    for (std::size_t i = 2; i < input_count; ++i) {
      indices.push_back(rule.input(i));
    }
  }

  Tensor read(const Tensor& x) const { return gather(x, indices, where); }

  Tensor write(Update update, Input x, const Tensor& values) const {
    return scatter(update, x, values, indices, where);
  }

  /// A 1-D tensor with one number for each place, which is equal where the places in `whole` are.
  Tensor keys(Sizes whole) const {
    Tensor key = indices[0] % whole[where.axis];
    for (std::size_t i = 1; i < indices.size(); ++i) {
      const std::int64_t size = whole[where.axis + i];
      key = std::move(key) * size + indices[i] % size;
    }
    return flatten(key);
  }

  backend::GatherAttributes where;
  std::vector<Tensor> indices;
};

/// For `values` [outer, n, inner] whose equal `keys` [n] are adjacent, the product of the earlier
/// values with the same key.
Tensor product_of_earlier(const Tensor& values, const Tensor& keys) {
  const Tensor starts = expand_dims(keys != delayed(keys, 0, -1), 1);
  return recurrence(where(starts, 0, delayed(values, 1, 0)),
                    broadcast_to(starts.astype(values.dtype()), values.shape()), 1);
}

/// The derivative of each written element by each of `values`: the product of its other factors.
/// Sorting brings those together, so nothing is divided and zeros need no special case.
Tensor other_factors(const Tensor& x, const Tensor& values, const Places& places) {
  if (values.size() <= 1) {
    return places.read(x);
  }
  const Tensor keys = places.keys(backend::sizes(x));
  const Tensor order = argsort(keys);
  const Tensor sorted_keys = take(keys, order);
  const std::int64_t outer = product(backend::sizes(x).first(places.where.axis));
  const Tensor sorted = take(reshape(values, {outer, keys.size(), -1}), order, 1);
  const Tensor others = product_of_earlier(sorted, sorted_keys) *
                        flip(product_of_earlier(flip(sorted, 1), flip(sorted_keys)), 1);
  return places.read(x) * reshape(take(others, argsort(order), 1), values.shape());
}

/// The derivatives of an extreme by the old element and by each value: those that tie share 1.
struct Shares {
  Shares(const Tensor& x, const Tensor& values, const Tensor& extremes, const Places& places) {
    const DType dtype = x.dtype();
    const auto hits = [dtype](const Tensor& candidates, const Tensor& found) {
      return ((candidates == found) | isnan(candidates)).astype(working_dtype(dtype));
    };
    const Tensor old_hits = hits(x, extremes);
    const Tensor value_hits = hits(values, places.read(extremes));
    const Tensor ties = places.write(Update::add, old_hits, value_hits);
    of_old = with_structural_zeros((old_hits / ties).astype(dtype));
    of_values = with_structural_zeros((value_hits / places.read(ties)).astype(dtype));
  }

  Tensor of_old;
  Tensor of_values;
};

}  // namespace

void scatter_product_jvp(Forward& rule) {
  const Places places(rule);
  Tensor tangent = rule.tangent(0).defined()
                       ? places.write(Update::multiply, rule.tangent(0), rule.input(1))
                       : structural_zeros(backend::spec_of(rule.output()));
  if (rule.tangent(1).defined()) {
    tangent = places.write(Update::add, std::move(tangent),
                           other_factors(rule.input(0), rule.input(1), places) * rule.tangent(1));
  }
  rule.set_tangent(0, std::move(tangent));
}

void scatter_product_vjp(Backward& rule) {
  const Places places(rule);
  if (rule.needs(1)) {
    rule.add_cotangent(
        1, other_factors(rule.input(0), rule.input(1), places) * places.read(rule.cotangent()));
  }
  if (rule.needs(0)) {
    rule.add_cotangent(0,
                       places.write(Update::multiply, std::move(rule.cotangent()), rule.input(1)));
  }
}

void scatter_extreme_jvp(Forward& rule) {
  const Places places(rule);
  const Shares shares(rule.input(0), rule.input(1), rule.output(), places);
  Tensor tangent = rule.tangent(0).defined() ? rule.tangent(0) * shares.of_old
                                             : structural_zeros(backend::spec_of(rule.output()));
  if (rule.tangent(1).defined()) {
    tangent = places.write(Update::add, std::move(tangent), rule.tangent(1) * shares.of_values);
  }
  rule.set_tangent(0, std::move(tangent));
}

void scatter_extreme_vjp(Backward& rule) {
  const Places places(rule);
  const Shares shares(rule.input(0), rule.input(1), rule.output(), places);
  if (rule.needs(1)) {
    rule.add_cotangent(1, places.read(rule.cotangent()) * shares.of_values);
  }
  if (rule.needs(0)) {
    rule.add_cotangent(0, std::move(rule.cotangent()) * shares.of_old);
  }
}

}  // namespace tendril::detail
