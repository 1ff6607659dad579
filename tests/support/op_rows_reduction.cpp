// The rows of the ops that combine or reorder the elements along axes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <tendril/ops/quantized.hpp>

#include "ops/fused_on_gpu.hpp"
#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

using Values = std::vector<Real>;
using Rows = std::vector<OpRow>;

/// For each position of the other axes, with these at index 0, the elements along `axes`.
std::vector<Values> lines(const Exact& x, const Shape& axes, Exact& kept) {
  kept = {x.shape};
  for (const std::int64_t axis : axes) {
    kept.shape[axis] = 1;
  }
  std::vector<Values> all(positions(kept.shape).size());
  for (const Position& at : positions(x.shape)) {
    all[kept.offset(at)].push_back(x[at]);
  }
  return all;
}

Exact reduced(const Exact& x, const Shape& axes, bool keep, Real (*combine)(const Values&)) {
  Exact result;
  for (const Values& line : lines(x, axes, result)) {
    result.values.push_back(combine(line));
  }
  if (!keep) {
    result.shape = {};
    for (std::int64_t axis = 0; axis < std::ssize(x.shape); ++axis) {
      if (std::ranges::count(axes, axis) == 0) {
        result.shape.push_back(x.shape[axis]);
      }
    }
  }
  return result;
}

struct Reduction {
  const char* name;
  Tensor (*op)(const Tensor&, const Axes&, KeepDims);
  Real (*combine)(const Values&);
  RowTraits traits{};
  bool needs_elements = false;
  bool takes_lists = true;
};

void add_rows(Rows& rows, const Reduction& reduction) {
  struct Choice {
    Axes given;
    Shape meant;
    bool keep;
  };
  const std::vector<Choice> choices{{none, {0, 1, 2}, false}, {0, {0}, false},
                                    {1, {1}, true},           {-1, {2}, false},
                                    {{2, 0}, {0, 2}, false},  {Axes(), {}, false}};
  for (const Choice& choice : choices) {
    if (!reduction.takes_lists && !choice.given.all() && choice.meant.size() != 1) {
      continue;
    }
    std::vector<Shapes> calls{{{2, 3, 4}}, {{2, 1, 19}}};
    if (!reduction.needs_elements || std::ranges::count(choice.meant, 1) == 0) {
      calls.push_back({{2, 0, 4}});
    }
    rows.push_back(
        {reduction.name + (" over " + to_string(choice.meant)),
         [=](const Tensors& x) { return reduction.op(x[0], choice.given, {choice.keep}); },
         [=](const Exacts& x) {
           return reduced(x[0], choice.meant, choice.keep, reduction.combine);
         },
         calls, reduction.traits});
  }
}

/// An op that gives each element from the whole line along an axis and its place there.
struct Scan {
  const char* name;
  Tensor (*op)(const Tensor&, Integer);
  Real (*element)(const Values& line, std::size_t place);
  RowTraits traits{};
};

void add_rows(Rows& rows, const Scan& scan) {
  for (const int axis : {0, -1}) {
    const auto reference = [=](const Exacts& x) {
      Exact kept;
      const std::vector<Values> all = lines(x[0], {axis}, kept);
      return tabulate(x[0].shape, [&](const Position& at) {
        return scan.element(all[kept.offset(at)], at[axis]);
      });
    };
    rows.push_back({scan.name + (" along " + std::to_string(axis)),
                    [=](const Tensors& x) { return scan.op(x[0], axis); },
                    reference,
                    {{Shape{19}}, {{3, 2, 4}}, {{0, 3}}},
                    scan.traits});
  }
}

Real total(const Values& x) { return std::accumulate(x.begin(), x.end(), Real{0}); }
Real average(const Values& x) { return total(x) / static_cast<Real>(x.size()); }

Real product(const Values& x) {
  return std::accumulate(x.begin(), x.end(), Real{1}, std::multiplies());
}

template <int Correction>
Real variance(const Values& x) {
  const Real centre = average(x);
  Real squares = 0;
  for (const Real value : x) {
    squares += (value - centre) * (value - centre);
  }
  return squares / std::fmax(static_cast<Real>(x.size()) - Correction, 0.0L);
}

Real log_total_exp(const Values& x) {
  Real sum = 0;
  for (const Real value : x) {
    sum += std::exp(value);
  }
  return std::log(sum);
}

/// The position of the element that has `rank` others before it in a stable sort.
std::size_t ranked(const Values& x, std::size_t rank) {
  for (std::size_t i = 0;; ++i) {
    std::size_t before = 0;
    for (std::size_t j = 0; j < x.size(); ++j) {
      before += x[j] < x.at(i) || (x[j] == x[i] && j < i) ? 1 : 0;
    }
    if (before == rank) {
      return i;
    }
  }
}

template <Tensor (*Locate)(const Tensor&, OptionalInteger, KeepDims)>
Tensor on_one_axis(const Tensor& x, const Axes& axes, KeepDims keep) {
  return axes.all() ? Locate(x, none, keep) : Locate(x, axes.list()[0], keep);
}

Exact matrix_product(const Exacts& x) {
  Exact a = x[0];
  Exact b = x[1];
  a.shape = a.shape.size() == 1 ? Shape{1, a.shape[0]} : a.shape;
  b.shape = b.shape.size() == 1 ? Shape{b.shape[0], 1} : b.shape;
  Shape shape = broadcast(std::span(a.shape.begin(), a.shape.end() - 2),
                          std::span(b.shape.begin(), b.shape.end() - 2));
  Shape full = shape;
  full.append(Shape{a.shape[-2], b.shape[-1]});
  Exact result = tabulate(full, [&](const Position& at) {
    Position left = at;
    Position right = at;
    Real sum = 0;
    for (std::int64_t k = 0; k < a.shape[-1]; ++k) {
      left[-1] = right[-2] = k;
      sum += a[left] * b[right];
    }
    return sum;
  });
  shape.append(x[0].shape.size() == 1 ? Shape() : Shape{full[-2]});
  shape.append(x[1].shape.size() == 1 ? Shape() : Shape{full[-1]});
  result.shape = shape;
  return result;
}

Exact quantized_product(const Exacts& x) {
  const Exact weights = tabulate({x[1].shape[1], x[1].shape[0]}, [&](const Position& at) {
    return x[1][{at[1], at[0]}] * x[2][{at[1], at[0] / 64}];
  });
  return matrix_product({x[0], weights});
}

Exact label_losses(const Exacts& x) {
  Exact losses = reduced(x[0], {x[1].shape.size()}, false, log_total_exp);
  for (const Position& example : positions(losses.shape)) {
    Position label = example;
    label.push_back(x[1].index(example));
    losses[example] -= x[0][label];
  }
  return losses;
}

constexpr DType accumulated(DType dtype) {
  if (is_floating(dtype)) {
    return dtype;
  }
  return is_unsigned_integer(dtype) ? uint64 : int64;
}

}  // namespace

std::vector<OpRow> reduction_rows() {
  using V = const Values&;
  const RowTraits statistic{.gives = floating, .scale = 4};
  const RowTraits test{.gives = always<bool_>};
  const RowTraits position{.gives = always<int64>};
  const std::vector<Reduction> reductions{
      {"sum", sum, total, {.gives = accumulated, .scale = 16}},
      {"prod",
       prod,
       product,
       {.from = {{.low = 0.5, .high = 1.5}}, .gives = accumulated, .scale = 4}},
      {"mean", mean, average, statistic},
      {"var", var<KeepDims>, variance<0>, statistic},
      {"sample std",
       [](const Tensor& x, const Axes& axes, KeepDims keep) {
         return tendril::std(x, axes, {.correction = 1, .keepdims = keep.value});
       },
       [](V x) { return std::sqrt(variance<1>(x)); }, statistic},
      {"logsumexp", logsumexp, log_total_exp, statistic},
      {"all", all, [](V x) { return Real(std::ranges::count(x, 0) == 0); }, test},
      {"any", any, [](V x) { return Real(std::ranges::count(x, 0) < std::ssize(x)); }, test},
      {"max", max, [](V x) { return std::ranges::max(x); }, {}, true},
      {"min", min, [](V x) { return std::ranges::min(x); }, {}, true},
      {"argmax", on_one_axis<argmax>,
       [](V x) { return Real(std::ranges::max_element(x) - x.begin()); }, position, true, false},
      {"argmin", on_one_axis<argmin>,
       [](V x) { return Real(std::ranges::min_element(x) - x.begin()); }, position, true, false},
  };
  const std::vector<Scan> scans{
      {"softmax",
       softmax,
       [](V x, std::size_t i) { return std::exp(x[i] - log_total_exp(x)); },
       {.gives = floating, .scale = 0.25}},
      {"log_softmax", log_softmax, [](V x, std::size_t i) { return x[i] - log_total_exp(x); },
       statistic},
      {"argsort", argsort, [](V x, std::size_t i) { return Real(ranked(x, i)); }, position},
      {"sort", sort, [](V x, std::size_t i) { return x[ranked(x, i)]; }},
  };
  Rows rows{
      row("matmul", [](const Tensors& x) { return matmul(x[0], x[1]); }, matrix_product,
          {{{2, 3}, {3, 4}},
           {{5, 19}, {19, 17}},
           {{3}, {3}},
           {{3}, {2, 3, 4}},
           {{2, 4, 3}, {3}},
           {{2, 4, 3}, {3, 5}},
           {{4, 3}, {2, 3, 5}},
           {{2, 4, 3}, {2, 3, 5}},
           {{1, 4, 3}, {2, 3, 1}},
           {{2, 1, 2, 3}, {4, 3, 2}},
           {{2, 0}, {0, 3}},
           {{0, 2, 3}, {3, 2}},
           {{2, 3}, {3, 0}}},
          {.scale = 32}),
      row("matmul of float32 and bfloat16", [](const Tensors& x) { return matmul(x[0], x[1]); },
          matrix_product, {{{2, 3}, {3, 4}}, {{2, 4, 3}, {3}}, {{2, 0}, {0, 3}}},
          {.from = {{.dtype = float32}, {.dtype = bfloat16}},
           .gives = always<float32>,
           .scale = 32}),
      row("quantized_matmul",
          [](const Tensors& x) { return detail::quantized_matmul(x[0], x[1], x[2]); },
          quantized_product,
          {{{2, 3}, {4, 3}, {4, 1}}, {{70}, {2, 70}, {2, 2}}, {{0, 3}, {2, 3}, {2, 1}}},
          {.from = {{.dtype = float32}, {.dtype = int8}, {.dtype = float32}},
           .gives = always<float32>,
           .scale = 256}),
      row("crossentropy", [](const Tensors& x) { return crossentropy(x[0], x[1]); }, label_losses,
          {{{5}, {}}, {{4, 5}, {4}}, {{2, 3, 19}, {2, 3}}, {{0, 5}, {0}}},
          {.from = {kAnywhere, {.either_sign = false, .dtype = uint8}},
           .gives = floating,
           .scale = 4}),
      row("fused_crossentropy",
          [](const Tensors& x) { return detail::fused_crossentropy(x[0], x[1].astype(int64)); },
          label_losses, {{{4, 5}, {4}}, {{2, 3, 19}, {2, 3}}},
          {.from = {kAnywhere, {.either_sign = false, .dtype = uint8}},
           .gives = floating,
           .scale = 4}),
  };
  for (const Reduction& reduction : reductions) {
    add_rows(rows, reduction);
  }
  for (const Scan& scan : scans) {
    add_rows(rows, scan);
  }
  return rows;
}

}  // namespace tendril::testing
