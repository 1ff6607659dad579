// Factors and solutions of small systems, written out. As in cpu/linalg/linalg.cpp, a system that
// has no answer gives NaN throughout.

#include <cmath>
#include <utility>

#include <tendril/backend/builtin_attributes.hpp>

#include "core/axes.hpp"
#include "lowering/evaluator.hpp"
#include "lowering/rules.hpp"

namespace tendril::detail::lowering {
namespace {

using scalar::Builder;
using scalar::Op;
using scalar::Type;

/// Rows of elements.
using Matrix = std::vector<Refs>;

class Arithmetic {
 public:
  Arithmetic(Builder& code, DType dtype)
      : code_(code), dtype_(dtype), type_(scalar::type_of(dtype)) {}

  Matrix cholesky(Matrix a) const {
    Ref is_good = all_finite(a);
    for (std::size_t j = 0; j < a.size(); ++j) {
      for (std::size_t i = j; i < a.size(); ++i) {
        Ref rest = a[i][j];
        for (std::size_t k = 0; k < j; ++k) {
          rest = minus_product(rest, a[i][k], a[j][k]);
        }
        a[j][i] = code_.real(type_, 0);
        a[i][j] = i == j ? code_.apply(Op::sqrt, type_, rest) : divide(rest, a[j][j]);
        is_good = i == j ? both(is_good, code_.compare(Op::less, type_, code_.real(type_, 0), rest))
                         : is_good;
      }
    }
    return or_nan(is_good, std::move(a));
  }

  /// The two triangles, and for each row the one, counted from 1, that it changed places with.
  std::pair<Matrix, Matrix> lu(Matrix a) const {
    const Ref is_good = all_finite(a);
    Matrix pivots;
    for (std::size_t k = 0; k < a.size(); ++k) {
      Ref pivot = row_number(k);
      Ref largest = magnitude(a[k][k]);
      for (std::size_t i = k + 1; i < a.size(); ++i) {
        const Ref is_larger =
            both(code_.compare(Op::less, type_, largest, magnitude(a[i][k])), is_good);
        pivot = code_.select(Type::i32, is_larger, row_number(i), pivot);
        largest = code_.apply(Op::larger, type_, magnitude(a[i][k]), largest);
      }
      exchange(a, k, pivot);
      pivots.push_back({pivot});
      // Below a pivot of zero there are only zeros.
      const Ref divisor = code_.select(type_, is_nonzero(a[k][k]), a[k][k], code_.real(type_, 1));
      for (std::size_t i = k + 1; i < a.size(); ++i) {
        a[i][k] = divide(a[i][k], divisor);
        for (std::size_t j = k + 1; j < a.size(); ++j) {
          a[i][j] = minus_product(a[i][j], a[i][k], a[k][j]);
        }
      }
    }
    return {or_nan(is_good, std::move(a)), std::move(pivots)};
  }

  /// `b` is a column.
  Matrix substitute(const Matrix& a, Matrix b, bool is_lower, bool has_unit_diagonal) const {
    const std::size_t n = a.size();
    const auto row = [&](std::size_t step) { return is_lower ? step : n - 1 - step; };
    Ref is_good = code_.constant(Type::i32, ~std::uint64_t{0});
    for (std::size_t step = 0; step < n; ++step) {
      const std::size_t i = row(step);
      for (std::size_t before = 0; before < step; ++before) {
        b[i][0] = minus_product(b[i][0], a[i][row(before)], b[row(before)][0]);
      }
      if (!has_unit_diagonal) {
        b[i][0] = divide(b[i][0], a[i][i]);
        is_good = both(is_good, is_nonzero(a[i][i]));
      }
    }
    return or_nan(is_good, std::move(b));
  }

  Matrix lu_solve(Matrix factors, const Matrix& pivots, Matrix b, bool transposes) const {
    const std::size_t n = factors.size();
    for (std::size_t k = 0; k < n; ++k) {
      for (std::size_t j = 0; transposes && j < k; ++j) {
        std::swap(factors[k][j], factors[j][k]);
      }
      if (!transposes) {
        exchange(b, k, pivots[k][0]);
      }
    }
    b = substitute(factors, substitute(factors, std::move(b), true, !transposes), false,
                   transposes);
    for (std::size_t k = n; transposes && k-- > 0;) {
      exchange(b, k, pivots[k][0]);
    }
    return b;
  }

 private:
  Ref row_number(std::size_t row) const { return code_.constant(Type::i32, row + 1); }
  Ref both(Ref a, Ref b) const { return code_.combine_masks(Op::bit_and, a, b); }
  Ref divide(Ref a, Ref b) const { return code_.apply(Op::divide, type_, a, b); }
  Ref magnitude(Ref a) const { return scalar::compute<formula::Abs>(code_, dtype_, a); }

  /// It is false for NaN.
  Ref is_nonzero(Ref a) const {
    return code_.compare(Op::less, type_, code_.real(type_, 0), magnitude(a));
  }

  Ref minus_product(Ref c, Ref a, Ref b) const {
    return code_.apply(Op::fma, type_, code_.negative(type_, a), b, c);
  }

  Ref all_finite(const Matrix& a) const {
    Ref found = code_.constant(Type::i32, ~std::uint64_t{0});
    for (const Refs& row : a) {
      for (const Ref element : row) {
        found = both(found, scalar::compute<formula::IsFinite>(code_, dtype_, element));
      }
    }
    return found;
  }

  Matrix or_nan(Ref is_good, Matrix a) const {
    for (Refs& row : a) {
      for (Ref& element : row) {
        element = code_.select(type_, is_good, element, code_.real(type_, NAN));
      }
    }
    return a;
  }

  /// Exchanges row `k` with a later one, whose number is `pivot`.
  void exchange(Matrix& a, std::size_t k, Ref pivot) const {
    for (std::size_t i = k + 1; i < a.size(); ++i) {
      const Ref is_it = code_.compare(Op::equal, Type::i32, pivot, row_number(i));
      for (std::size_t j = 0; j < a[k].size(); ++j) {
        const Ref upper = code_.select(type_, is_it, a[i][j], a[k][j]);
        a[i][j] = code_.select(type_, is_it, std::exchange(a[k][j], upper), a[i][j]);
      }
    }
  }

  Builder& code_;
  DType dtype_;
  Type type_;
};

using Routine = std::function<Matrix(const Arithmetic& on, const std::vector<Matrix>& operands)>;

/// The node that a routine gives for each matrix of the operands. With `by_columns`, the last
/// operand and the result are taken one column at a time.
Node* add_routine(const Step& step, std::size_t output, const Nodes& operands, bool by_columns,
                  const Routine& routine) {
  const backend::Spec& spec = step.specs[output];
  if (spec.shape[-2] > (step.is_optional && !by_columns ? 8 : kLongestGrouped)) {
    throw Unsupported();
  }
  const std::size_t rank = spec.shape.size();
  Node node{.shape = spec.shape, .dtype = spec.dtype, .cost = 300};
  for (Node* const& operand : operands) {
    Read& read = node.reads.emplace_back(broadcast_read(operand, rank));
    const bool keeps_columns = by_columns && &operand == &operands.back();
    for (std::size_t axis = operand->shape.size() - 2;
         axis < operand->shape.size() - (keeps_columns ? 1 : 0); ++axis) {
      read.links[axis] = {};
      step.graph.hint(operand, axis, Hint::unrolled);
    }
  }
  node.element = [=, dtype = operands[0]->dtype](Evaluator& in, const Node& self,
                                                 const Index& index) {
    const auto for_each = [&](const Node& matrix, bool is_column, const auto& visit) {
      Index at = broadcast_index(matrix, index);
      for (std::int64_t i = 0; i < matrix.shape[-2]; ++i) {
        for (std::int64_t j = 0; j < (is_column ? 1 : matrix.shape[-1]); ++j) {
          at[at.size() - 2] = {i};
          at.back() = is_column ? at.back() : Coordinate{j};
          visit(i, j, at);
        }
      }
    };
    std::vector<Matrix> given;
    for (const Read& read : self.reads) {
      Matrix& matrix = given.emplace_back(read.node->shape[-2]);
      for_each(*read.node, by_columns && &read == &self.reads.back(),
               [&](std::int64_t i, std::int64_t /*j*/, const Index& at) {
                 matrix[i].push_back(in.element(*read.node, at));
               });
    }
    const Matrix found = routine(Arithmetic(in.code(), dtype), given);
    for_each(self, by_columns, [&](std::int64_t i, std::int64_t j, const Index& at) {
      in.remember(self, at, found[i][j]);
    });
    return found[index[rank - 2].offset][by_columns ? 0 : index.back().offset];
  };
  Node* const added = step.graph.add(std::move(node));
  for (std::size_t axis = rank - 2; axis < rank - (by_columns ? 1 : 0); ++axis) {
    step.graph.hint(added, axis, Hint::unrolled);
  }
  step.graph.charge(2000 + 1000 * static_cast<double>(product(Sizes(spec.shape).first(rank - 2))));
  return added;
}

}  // namespace

void lower_cholesky(const Step& step) {
  step.outputs[0] = add_routine(
      step, 0, {step.inputs[0]}, false,
      [](const Arithmetic& on, const std::vector<Matrix>& x) { return on.cholesky(x[0]); });
}

void lower_lu(const Step& step) {
  for (const std::size_t output : {0, 1}) {
    step.outputs[output] =
        add_routine(step, output, {step.inputs[0]}, false,
                    [=](const Arithmetic& on, const std::vector<Matrix>& x) {
                      return output == 0 ? on.lu(x[0]).first : on.lu(x[0]).second;
                    });
  }
}

void lower_lu_solve(const Step& step) {
  const bool transposes = step.attributes.as<backend::SolveAttributes>().transpose;
  step.outputs[0] = add_routine(step, 0, {step.inputs[2], step.inputs[3], step.inputs[1]}, true,
                                [=](const Arithmetic& on, const std::vector<Matrix>& x) {
                                  return on.lu_solve(x[0], x[1], x[2], transposes);
                                });
}

void lower_triangular_solve(const Step& step) {
  const auto read = step.attributes.as<backend::TriangularSolveAttributes>();
  step.outputs[0] = add_routine(step, 0, {step.inputs[0], step.inputs[1]}, true,
                                [=](const Arithmetic& on, const std::vector<Matrix>& x) {
                                  return on.substitute(x[0], x[1], read.lower, read.unit_diagonal);
                                });
}

}  // namespace tendril::detail::lowering
