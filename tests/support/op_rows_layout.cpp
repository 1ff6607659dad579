// The rows of the ops that move elements: views, joining, indexing and updates.

#include "support/op_table.hpp"

namespace tendril::testing {
namespace {

using T = const Tensors&;
using E = const Exacts&;
using P = const Position&;

/// A row for one argument of shape [n, 3, 4].
OpRow view(std::string name, Tensor (*op)(T), Exact (*reference)(E)) {
  return row(std::move(name), op, reference, {{{2, 3, 4}}, {{1, 3, 4}}, {{0, 3, 4}}});
}

std::int64_t first_size(E x) { return x[0].shape[0]; }

/// `whole` with each element of `values`, broadcast to `part`, written to its `target` in turn.
template <bool Adds>
Exact updated(Exact whole, const Exact& values, const Shape& part,
              const std::function<Position(P)>& target) {
  for (P at : positions(part)) {
    Real& element = whole[target(at)];
    element = (Adds ? element : 0) + values[at];
  }
  return whole;
}

template <bool Adds>
Tensor update(At part, const Tensor& values) {
  return Adds ? std::move(part).add(values) : std::move(part).set(values);
}

template <bool Adds>
void add_update_rows(std::vector<OpRow>& rows) {
  const std::string how = Adds ? ".add" : ".set";
  const RowTraits indexed{.from = {kAnywhere, kAnywhere, indices_into(3), indices_into(3)},
                          .scale = Adds ? 8 : 0};
  rows.push_back(row(
      "at(:, 1, ::-2)" + how,
      [](T x) { return update<Adds>(x[0].at(slice(), 1, slice(none, none, -2)), x[1]); },
      [](E x) {
        return updated<Adds>(x[0], x[1], {first_size(x), 2},
                             [](P p) { return Position{p[0], 1, 3 - 2 * p[1]}; });
      },
      {{{2, 3, 4}, {2, 2}}, {{2, 3, 4}, {}}, {{0, 3, 4}, {2}}}));
  rows.push_back(row(
      "temporary.at(:, i)" + how,
      [](T x) { return update<Adds>(maximum(x[0], x[0]).at(slice(), x[2]), x[1]); },
      [](E x) {
        return updated<Adds>(x[0], x[1], {first_size(x), x[2].shape[0], 4},
                             [&](P p) { return Position{p[0], x[2].index({p[1]}), p[2]}; });
      },
      {{{2, 3, 4}, {2, 5, 4}, {5}},
       {{2, 3, 4}, {4}, {5}},
       {{2, 3, 4}, {}, {0}},
       {{0, 3, 4}, {}, {2}}},
      indexed));
  rows.push_back(row(
      "at(i, 1:, j)" + how,
      [](T x) { return update<Adds>(x[0].at(x[2], slice(1, none), x[3]), x[1]); },
      [](E x) {
        return updated<Adds>(x[0], x[1], {x[2].shape[0], 4, 2}, [&](P p) {
          return Position{x[2].index({p[0], 0}), p[2] + 1, x[3].index({p[1]})};
        });
      },
      {{{3, 3, 3}, {3, 4, 2}, {3, 1}, {4}}, {{3, 3, 3}, {2}, {0, 1}, {4}}}, indexed));
}

Exact selected(E x) {
  Exact kept;
  for (P at : positions(x[0].shape)) {
    if (x[1][at] != 0) {
      kept.values.push_back(x[0][at]);
    }
  }
  kept.shape = {kept.values.size()};
  return kept;
}

Exact coordinates(E x) {
  Exact found;
  for (P at : positions(x[0].shape)) {
    if (x[0][at] != 0) {
      found.values.insert(found.values.end(), at.begin(), at.end());
    }
  }
  found.shape = {found.values.size() / x[0].shape.size(), x[0].shape.size()};
  return found;
}

Exact flattened(E x) {
  Exact flat;
  for (const Exact& part : x) {
    flat.values.insert(flat.values.end(), part.values.begin(), part.values.end());
  }
  flat.shape = {flat.values.size()};
  return flat;
}

std::vector<OpRow> view_rows() {
  return {
      view(
          "reshape", [](T x) { return reshape(x[0], {2, -1, 3}); },
          [](E x) { return Exact{{2, 2 * first_size(x), 3}, x[0].values}; }),
      view(
          "transpose", [](T x) { return transpose(x[0], {1, -1, 0}); },
          [](E x) {
            return tabulate({3, 4, first_size(x)}, [&](P p) { return x[0][{p[2], p[0], p[1]}]; });
          }),
      view(
          "moveaxis", [](T x) { return moveaxis(x[0], -1, 0); },
          [](E x) {
            return tabulate({4, first_size(x), 3}, [&](P p) { return x[0][{p[1], p[2], p[0]}]; });
          }),
      view(
          "matrix_transpose", [](T x) { return matrix_transpose(x[0]); },
          [](E x) {
            return tabulate({first_size(x), 4, 3}, [&](P p) { return x[0][{p[0], p[2], p[1]}]; });
          }),
      view(
          "expand_dims and squeeze", [](T x) { return squeeze(expand_dims(x[0], {1, -1}), 1); },
          [](E x) { return Exact{{first_size(x), 3, 4, 1}, x[0].values}; }),
      view(
          "flip", [](T x) { return flip(x[0], {0, 2}); },
          [](E x) {
            return tabulate(x[0].shape, [&](P p) { return x[0][{-1 - p[0], p[1], 3 - p[2]}]; });
          }),
      view(
          "x(..., newaxis, -1, 3:0:-2)",
          [](T x) { return x[0](ellipsis, newaxis, -1, slice(3, 0, -2)); },
          [](E x) {
            return tabulate({first_size(x), 1, 2},
                            [&](P p) { return x[0][{p[0], 2, 3 - 2 * p[2]}]; });
          }),
      view(
          "split and concat",
          [](T x) {
            const auto [left, right] = split<2>(x[0], -1);
            return concat({right, left, right}, -1);
          },
          [](E x) {
            return tabulate({first_size(x), 3, 6},
                            [&](P p) { return x[0][{p[0], p[1], (p[2] + 2) % 4}]; });
          }),
      view(
          "unstack and stack", [](T x) { return stack(unstack(x[0], 1)); },
          [](E x) {
            return tabulate({3, first_size(x), 4}, [&](P p) { return x[0][{p[1], p[0], p[2]}]; });
          }),
      row(
          "broadcast_to", [](T x) { return broadcast_to(x[0], {2, 3, x[0].shape()[-1]}); },
          [](E x) { return tabulate({2, 3, x[0].shape[-1]}, [&](P p) { return x[0][p]; }); },
          {{Shape{4}}, {{2, 1, 4}}, {{3, 1}}, {{1, 0}}}),
      row(
          "concat", [](T x) { return concat(x, 1); },
          [](E x) {
            const std::int64_t left = x[0].shape[1];
            return tabulate({first_size(x), left + x[1].shape[1]},
                            [&](P p) { return p[1] < left ? x[0][p] : x[1][{p[0], p[1] - left}]; });
          },
          {{{2, 3}, {2, 1}}, {{2, 0}, {2, 4}}, {{0, 2}, {0, 3}}}),
      row("ravel", [](T x) { return ravel(x).first; }, flattened,
          {{{2, 3}, {}, {4}}, {{0, 2}, {3}}}),
      row(
          "tensor({{x, 1}, {y, x}})", [](T x) { return tensor({{x[0], true}, {x[1], x[0]}}); },
          [](E x) { return Exact{{2, 2}, {x[0].values[0], 1, x[1].values[0], x[0].values[0]}}; },
          {{Shape(), Shape()}}),
  };
}

std::vector<OpRow> gather_rows() {
  const RowTraits indexed{.from = {kAnywhere, indices_into(3), indices_into(3)}};
  return {
      row(
          "take", [](T x) { return take(x[0], x[1], 1); },
          [](E x) {
            return tabulate({first_size(x), x[1].shape[0], 2, 4},
                            [&](P p) { return x[0][{p[0], x[1].index({p[1], p[2]}), p[3]}]; });
          },
          {{{2, 3, 4}, {3, 2}}, {{2, 3, 4}, {0, 2}}, {{0, 3, 4}, {1, 2}}}, indexed),
      row(
          "take flat", [](T x) { return take(x[0], x[1]); },
          [](E x) {
            return tabulate(x[1].shape, [&](P p) { return flattened({x[0]})[{x[1].index(p)}]; });
          },
          {{{2, 2}, {}}, {{2, 2}, {5}}, {{3}, {0}}}, indexed),
      row(
          "take_along_axis", [](T x) { return take_along_axis(x[0], x[1], 1); },
          [](E x) {
            return tabulate(broadcast({first_size(x), 1, x[0].shape[2]}, x[1].shape),
                            [&](P p) { return x[0][{p[0], x[1].index(p), p[2]}]; });
          },
          {{{2, 3, 4}, {2, 5, 4}}, {{1, 3, 4}, {2, 2, 1}}, {{2, 3, 4}, {2, 0, 4}}}, indexed),
      row(
          "x(:, i, j)", [](T x) { return x[0](slice(), x[1], x[2]); },
          [](E x) {
            return tabulate({first_size(x), 2, 4},
                            [&](P p) { return x[0][{p[0], x[1].index(p), x[2].index(p)}]; });
          },
          {{{2, 3, 3}, {2, 1}, {4}}, {{2, 3, 3}, {}, {2, 4}}, {{0, 3, 3}, {2, 1}, {4}}}, indexed),
      row(
          "x(i, ::-1, j)", [](T x) { return x[0](x[1], slice(none, none, -1), x[2]); },
          [](E x) {
            return tabulate({4, x[0].shape[1]}, [&](P p) {
              return x[0][{x[1].index({p[0]}), -1 - p[1], x[2].index({p[0]})}];
            });
          },
          {{{3, 2, 3}, {4}, {}}, {{3, 0, 3}, {4}, {4}}}, indexed),
      row("x[mask]", [](T x) { return x[0][x[1]]; }, selected, {{{3, 4}, {3, 4}}, {{2, 0}, {2, 0}}},
          {.from = {kAnywhere, kMask}, .data_dependent_shape = true}),
      row("nonzero", [](T x) { return stack(nonzero(x[0]), 1); }, coordinates,
          {{{2, 3, 4}}, {{2, 0}}}, {.gives = always<int64>, .data_dependent_shape = true}),
  };
}

}  // namespace

std::vector<OpRow> layout_rows() {
  std::vector<OpRow> rows = view_rows();
  for (OpRow& gather : gather_rows()) {
    rows.push_back(std::move(gather));
  }
  add_update_rows<false>(rows);
  add_update_rows<true>(rows);
  return rows;
}

}  // namespace tendril::testing
