// The rows of running totals, repetition, grids, searching, and the updates that are not linear.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

using T = const Tensors&;
using E = const Exacts&;
using P = const Position&;
using Rows = std::vector<OpRow>;

constexpr Argument kNearOne{.low = 0.5, .high = 1.5};

/// A row for one matrix, with four columns.
OpRow matrix(std::string name, Tensor (*op)(T), Exact (*reference)(E), RowTraits traits = {}) {
  return row(std::move(name), op, reference, {{{3, 4}}, {{0, 4}}}, std::move(traits));
}

std::int64_t height(E x) { return x[0].shape[0]; }

constexpr DType accumulated(DType dtype) {
  return is_floating(dtype) ? dtype : is_unsigned_integer(dtype) ? uint64 : int64;
}

/// The positions of row `i`, largest first and otherwise in order.
std::vector<std::int64_t> descending(const Exact& x, std::int64_t i) {
  std::vector<std::int64_t> order(x.shape[1]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t j) { return x[{i, j}]; });
  return order;
}

Exact distinct(E x, bool count) {
  Exact result;
  for (const Real value : std::set(x[0].values.begin(), x[0].values.end())) {
    result.values.push_back(count ? Real(std::ranges::count(x[0].values, value)) : value);
  }
  result.shape = {result.values.size()};
  return result;
}

/// Folds the absolute values of each row of a matrix, starting from 0.
Exact fold_magnitudes(E x, Real (*fold)(Real total, Real magnitude)) {
  return tabulate({height(x)}, [&](P p) {
    Real total = 0;
    for (std::int64_t i = 0; i < x[0].shape[1]; ++i) {
      total = fold(total, std::abs(x[0][{p[0], i}]));
    }
    return total;
  });
}

Rows cumulative_rows() {
  return {
      matrix(
          "cumsum along 0", [](T x) { return cumsum(x[0], 0); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) {
              Real total = 0;
              for (std::int64_t i = 0; i <= p[0]; ++i) {
                total += x[0][{i, p[1]}];
              }
              return total;
            });
          },
          {.gives = accumulated, .scale = 4}),
      matrix(
          "cumulative_prod along 1 with the initial value",
          [](T x) { return cumulative_prod(x[0], 1, {.include_initial = true}); },
          [](E x) {
            return tabulate({height(x), 5}, [&](P p) {
              Real total = 1;
              for (std::int64_t j = 0; j < p[1]; ++j) {
                total *= x[0][{p[0], j}];
              }
              return total;
            });
          },
          {.from = {kNearOne}, .gives = accumulated}),
      matrix(
          "diff twice",
          [](T x) { return diff(x[0].dtype() == bool_ ? x[0].astype(int8) : x[0], -1, {.n = 2}); },
          [](E x) {
            return tabulate({height(x), 2}, [&](P p) {
              return x[0][{p[0], p[1] + 2}] - 2 * x[0][{p[0], p[1] + 1}] + x[0][p];
            });
          },
          {.gives = [](DType dtype) { return dtype == bool_ ? int8 : dtype; }, .scale = 4}),
  };
}

Rows repetition_rows() {
  return {
      matrix(
          "flatten", [](T x) { return flatten(x[0]); },
          [](E x) { return Exact{{4 * height(x)}, x[0].values}; }),
      matrix(
          "repeat", [](T x) { return repeat(x[0], 2, 1); },
          [](E x) {
            return tabulate({height(x), 8}, [&](P p) { return x[0][{p[0], p[1] / 2}]; });
          }),
      matrix(
          "repeat by counts", [](T x) { return repeat(x[0], tensor({2, 0, 0, 1}), 1); },
          [](E x) {
            return tabulate({height(x), 3}, [&](P p) { return x[0][{p[0], p[1] / 2 * 3}]; });
          }),
      matrix(
          "tile", [](T x) { return tile(x[0], {2, 1, 2}); },
          [](E x) {
            return tabulate({2, height(x), 8}, [&](P p) { return x[0][{p[1], p[2] % 4}]; });
          }),
      matrix(
          "roll", [](T x) { return roll(x[0], -5, 1); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) { return x[0][{p[0], (p[1] + 5) % 4}]; });
          }),
      matrix(
          "pad with a constant", [](T x) { return pad(x[0], {{1, 0}, {0, 2}}, {.value = 1}); },
          [](E x) {
            return tabulate({height(x) + 1, 6}, [&](P p) {
              return p[0] == 0 || p[1] > 3 ? 1 : x[0][{p[0] - 1, p[1]}];
            });
          }),
      matrix(
          "pad by reflection", [](T x) { return pad(x[0], {{0, 0}, {2, 0}}, {PadMode::reflect}); },
          [](E x) {
            return tabulate({height(x), 6}, [&](P p) { return x[0][{p[0], std::abs(p[1] - 2)}]; });
          }),
      matrix(
          "tril", [](T x) { return tril(x[0], 1); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) { return p[1] <= p[0] + 1 ? x[0][p] : 0; });
          }),
      matrix(
          "triu", [](T x) { return triu(x[0]); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) { return p[1] >= p[0] ? x[0][p] : 0; });
          }),
      row(
          "meshgrid", [](T x) { return stack(meshgrid(x)); },
          [](E x) {
            return tabulate({2, x[1].shape[0], height(x)},
                            [&](P p) { return x[p[0]][{p[2 - p[0]]}]; });
          },
          {{Shape{3}, Shape{2}}, {Shape{0}, Shape{2}}}),
      row(
          "broadcast_arrays", [](T x) { return stack(broadcast_arrays(x)); },
          [](E x) { return tabulate({2, height(x), 3}, [&](P p) { return x[p[0]][p]; }); },
          {{{2, 1}, {3}}, {{0, 1}, {3}}}),
      row(
          "onehot_like", [](T x) { return onehot_like(x[0], x[1] % 4); },
          [](E x) {
            return tabulate(x[0].shape,
                            [&](P p) { return Real((x[1].index({p[0]}) + 4) % 4 == p[1]); });
          },
          {{{3, 4}, {3}}, {{0, 4}, {0}}}, {.from = {kAnywhere, indices_into(4)}}),
  };
}

Rows searching_rows() {
  const RowTraits position{.gives = always<int64>};
  return {
      matrix(
          "topk", [](T x) { return topk(x[0], 2).values; },
          [](E x) {
            return tabulate({height(x), 2},
                            [&](P p) { return x[0][{p[0], descending(x[0], p[0])[p[1]]}]; });
          }),
      matrix(
          "descending argsort", [](T x) { return argsort(x[0], 1, {.descending = true}); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) { return Real(descending(x[0], p[0])[p[1]]); });
          },
          position),
      matrix(
          "count_nonzero", [](T x) { return count_nonzero(x[0]); },
          [](E x) { return Exact{{}, {Real(4 * height(x) - std::ranges::count(x[0].values, 0))}}; },
          position),
      row(
          "searchsorted", [](T x) { return searchsorted(sort(x[0]), x[1], {Side::right}); },
          [](E x) {
            return tabulate(x[1].shape, [&](P p) {
              return Real(
                  std::ranges::count_if(x[0].values, [&](Real own) { return own <= x[1][p]; }));
            });
          },
          {{{7}, {2, 3}}, {Shape{0}, Shape()}, {Shape{3}, Shape{0}}}, position),
      matrix(
          "unique_values", [](T x) { return unique_values(x[0]); },
          [](E x) { return distinct(x, false); }, {.data_dependent_shape = true}),
      matrix(
          "unique_counts", [](T x) { return unique_counts(x[0]).counts; },
          [](E x) { return distinct(x, true); },
          {.gives = always<int64>, .data_dependent_shape = true}),
      matrix(
          "unique_inverse",
          [](T x) {
            const auto [values, inverse] = unique_inverse(x[0]);
            return take(values, inverse);
          },
          [](E x) { return x[0]; }, {.data_dependent_shape = true}),
      matrix(
          "unique_all", [](T x) { return take(x[0], unique_all(x[0]).indices); },
          [](E x) { return distinct(x, false); }, {.data_dependent_shape = true}),
      matrix(
          "index_update", [](T x) { return index_update(x[0], {slice(), 1}, 1); },
          [](E x) { return tabulate(x[0].shape, [&](P p) { return p[1] == 1 ? 1 : x[0][p]; }); }),
      matrix(
          "norms::l0", [](T x) { return norms::l0(x[0], 1); },
          [](E x) {
            return fold_magnitudes(x, [](Real total, Real a) { return total + (a > 0 ? 1 : 0); });
          },
          {.gives = always<int64>}),
      matrix(
          "norms::l1", [](T x) { return norms::l1(x[0], 1); },
          [](E x) { return fold_magnitudes(x, [](Real total, Real a) { return total + a; }); },
          {.from = {kNonzero}, .gives = floating}),
      matrix(
          "norms::l2", [](T x) { return norms::l2(x[0], 1); },
          [](E x) {
            return fold_magnitudes(x, [](Real total, Real a) { return std::hypot(total, a); });
          },
          {.from = {kNonzero}, .gives = floating}),
      matrix(
          "norms::linf", [](T x) { return norms::linf(x[0], 1); },
          [](E x) {
            return fold_magnitudes(x, [](Real total, Real a) { return std::max(total, a); });
          },
          {.from = {kNonzero}, .gives = floating}),
      matrix(
          "norms::lp", [](T x) { return norms::lp(x[0], 3, 1); },
          [](E x) {
            return fold_magnitudes(
                x, [](Real total, Real a) { return std::cbrt(total * total * total + a * a * a); });
          },
          {.from = {kNonzero}, .gives = floating}),
  };
}

struct Combination {
  std::string name;
  Tensor (At::*update)(Operand) const&;
  Real (*combine)(Real, Real);
};

void add_rows(Rows& rows, const Combination& how) {
  const auto updated = [how](E x, const std::function<std::int64_t(std::int64_t)>& column) {
    Exact whole = x[0];
    for (const Position& p : positions(x[1].shape)) {
      Real& element = whole[{p[0], column(p[1])}];
      element = how.combine(element, x[1][p]);
    }
    return whole;
  };
  const RowTraits traits{.from = {kNearOne, kNearOne, indices_into(3)}};
  rows.push_back(
      {"at(:, i)." + how.name,
       [how](T x) { return (x[0].at(slice(), x[2]).*how.update)(x[1]); },
       [updated](E x) { return updated(x, [&](std::int64_t j) { return x[2].index({j}); }); },
       {{{2, 3}, {2, 5}, {5}}, {{2, 3}, {2, 0}, {0}}},
       traits});
  rows.push_back({"at(:, ::2)." + how.name,
                  [how](T x) { return (x[0].at(slice(), slice(0, 3, 2)).*how.update)(x[1]); },
                  [updated](E x) { return updated(x, [](std::int64_t j) { return 2 * j; }); },
                  {{{2, 3}, {2, 2}}},
                  traits});
}

}  // namespace

std::vector<OpRow> array_rows() {
  Rows rows;
  for (const auto family : {cumulative_rows, repetition_rows, searching_rows}) {
    std::ranges::move(family(), std::back_inserter(rows));
  }
  add_rows(rows, {"multiply", &At::multiply, [](Real a, Real b) { return a * b; }});
  add_rows(rows, {"min", &At::min, [](Real a, Real b) { return std::min(a, b); }});
  add_rows(rows, {"max", &At::max, [](Real a, Real b) { return std::max(a, b); }});
  return rows;
}

}  // namespace tendril::testing
