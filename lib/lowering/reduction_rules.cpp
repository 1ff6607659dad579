#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include <tendril/backend/builtin_attributes.hpp>

#include "core/axes.hpp"
#include "formulas/square_range.hpp"
#include "lowering/evaluator.hpp"
#include "lowering/rules.hpp"

namespace tendril::detail::lowering {
namespace {

using namespace formula;
using backend::AxisSet;
using scalar::Builder;
using scalar::compute;
using scalar::Op;
using scalar::Type;

/// The kernels multiply larger matrices faster.
constexpr std::int64_t kMostProducts = 1 << 16;

Ref identity_of(Builder& code, std::size_t formula, DType dtype, Type type) {
  const bool is_max = formula == kIndex<Maximum>;
  if (formula == kIndex<Add> || formula == kIndex<Multiply>) {
    const int number = formula == kIndex<Add> ? 0 : 1;
    return is_real(type) ? code.real(type, number) : code.constant(type, number);
  }
  if (is_real(type)) {
    return code.real(type, is_max ? -HUGE_VAL : HUGE_VAL);
  }
  const std::uint64_t lowest = is_signed_integer(dtype) ? sign_bit(type) : 0;
  return code.constant(type, is_max ? lowest : ~lowest);
}

/// Which axes of a tensor are reduced to give a shape, which may have kept them.
class ReducedAxes {
 public:
  ReducedAxes(Node* operand, AxisSet axes, const Shape& result) : read_{operand, {}} {
    const bool keeps = result.size() == operand->shape.size();
    for (std::size_t axis = 0; axis < operand->shape.size(); ++axis) {
      read_.links.push_back(axes.contains(axis)
                                ? Link{Link::Kind::reduced, axes_.size()}
                                : Link::same_as(keeps ? axis : axis - axes_.size()));
      if (axes.contains(axis)) {
        axes_.push_back(axis);
      }
    }
  }

  const Read& read() const { return read_; }
  std::span<const std::size_t> axes() const { return axes_; }

  Ref element(Evaluator& in, const Index& index, const Index& reduced) const {
    Index at;
    for (const Link& link : read_.links) {
      at.push_back((link.kind == Link::Kind::reduced ? reduced : index)[link.axis]);
    }
    return in.element(*read_.node, std::move(at));
  }

 private:
  Read read_;
  std::vector<std::size_t> axes_;
};

/// Gives a term from an element, and the index of the result.
using TermOf = std::function<Term(Evaluator& in, Ref element, const Index& index)>;

Node* add_reduction(const Step& step, AxisSet axes, std::size_t formula, TermOf term_of) {
  const ReducedAxes reduced(step.inputs[0], axes, step.specs[0].shape);
  const auto element = [=](Evaluator& in, const Node& self, const Index& index) {
    const Reducer reducer{formula, self.dtype,
                          identity_of(in.code(), formula, self.dtype, in.carried_type(self.dtype))};
    return in.reduce(self, index, *reduced.read().node, reduced.axes(), reducer,
                     [&](const Index& at, const Index& along) {
                       return term_of(in, reduced.element(in, at, along), at);
                     });
  };
  return step.graph.add({.shape = step.specs[0].shape,
                         .dtype = step.specs[0].dtype,
                         .reads = {reduced.read()},
                         .element = element,
                         .cost = static_cast<double>(step.inputs[0]->size()) /
                                 static_cast<double>(product(step.specs[0].shape))});
}

Term plain_term(Evaluator& /*in*/, Ref element, const Index& /*index*/) { return {element}; }

Ref range_limit(Builder& code, Type type, double power) {
  return code.real(
      type, std::pow(type == Type::f32 ? SquareRange<float>::kLimit : SquareRange<double>::kLimit,
                     power));
}

Ref range_step(Builder& code, Type type, double power) {
  return code.real(
      type, std::pow(type == Type::f32 ? SquareRange<float>::kFactor : SquareRange<double>::kFactor,
                     power));
}

/// The result of a moment from a plain sum. Where that has left the range of its dtype, `careful`
/// is asked, which the passes need not know: it reads the same elements as the sum.
Node* add_moment(const Step& step, Node* plain, bool takes_root, Element careful) {
  const DType dtype = plain->dtype;
  const double divisor = step.attributes.as<backend::MomentAttributes>().divisor;
  const auto element = [=](Evaluator& in, const Node& self, const Index& index) {
    Builder& code = in.code();
    const Type type = scalar::type_of(dtype);
    const Ref total = in.element(*plain, index);
    Ref is_doubtful = code.inverted(compute<IsFinite>(code, dtype, total));
    Ref result = code.apply(Op::divide, type, total, code.real(type, divisor));
    if (takes_root) {
      is_doubtful =
          code.combine_masks(Op::bit_or, is_doubtful,
                             code.compare(Op::less, type, total, range_limit(code, type, -1)));
      result = code.apply(Op::sqrt, type, result);
    }
    return code.select_rarely(is_doubtful, [&] { return careful(in, self, index); }, result);
  };
  step.graph.charge(300);
  return step.graph.add({.shape = plain->shape,
                         .dtype = dtype,
                         .reads = {broadcast_read(plain, plain->shape.size())},
                         .element = element,
                         .cost = 300});
}

/// An operand of a product. Its last two axes are `free` and `inner`, in some order.
struct Factor {
  Factor(Node* operand, std::size_t rank, bool is_left, bool is_transposed)
      : read(broadcast_read(operand, rank)),
        inner(operand->shape.size() - (is_left != is_transposed ? 1 : 2)),
        free(2 * operand->shape.size() - 3 - inner) {
    read.links[free] = Link::same_as(rank - (is_left ? 2 : 1));
    read.links[inner] = {Link::Kind::reduced};
  }

  Ref element(Evaluator& in, const Index& index, const Coordinate& along) const {
    Index at = broadcast_index(*read.node, index);
    at[free] = index[read.links[free].axis];
    at[inner] = along;
    return in.element(*read.node, std::move(at));
  }

  Read read;
  std::size_t inner;
  std::size_t free;
};

/// The transpose of the last two axes, in memory.
Node* transposed_copy(const Step& step, Node* matrices) {
  const std::size_t rank = matrices->shape.size();
  Shape axes = axes_outside({}, rank);
  std::swap(axes[-1], axes[-2]);
  backend::Spec spec{matrices->shape, matrices->dtype};
  std::swap(spec.shape[-1], spec.shape[-2]);
  Node* view = nullptr;
  lower_transpose({step.graph, {}, {&matrices, 1}, {&spec, 1}, {&view, 1}, true}, axes);
  return step.graph.copy_of(view);
}

}  // namespace

void lower_reduction(const Step& step, std::size_t formula) {
  step.outputs[0] = add_reduction(step, step.attributes.as<backend::ReduceAttributes>().axes,
                                  formula, plain_term);
}

void lower_arg_extreme(const Step& step, bool is_max) {
  const ReducedAxes reduced(step.inputs[0], step.attributes.as<backend::ReduceAttributes>().axes,
                            step.specs[0].shape);
  const DType dtype = step.inputs[0]->dtype;
  const auto element = [=](Evaluator& in, const Node& /*self*/, const Index& index) {
    Builder& code = in.code();
    const Refs first{identity_of(code, is_max ? kIndex<Maximum> : kIndex<Minimum>, dtype,
                                 in.carried_type(dtype)),
                     code.constant(Type::i64, 0)};
    return in.fold(*reduced.read().node, reduced.axes()[0], first,
                   [&](const Coordinate& at, const Refs& best) {
                     const Ref x = reduced.element(in, index, {at});
                     // The first of equals wins, and so does the first NaN.
                     const Ref is_no_better = compute<LessEqual>(code, dtype, is_max ? x : best[0],
                                                                 is_max ? best[0] : x);
                     const Ref stays = code.combine_masks(Op::bit_or, is_no_better,
                                                          compute<IsNan>(code, dtype, best[0]));
                     const Ref value = scalar::where(code, dtype, stays, best[0], x);
                     return Refs{value, code.select(Type::i64, stays, best[1], in.int64_of(at))};
                   })[1];
  };
  step.outputs[0] = step.graph.add({.shape = step.specs[0].shape,
                                    .dtype = int64,
                                    .reads = {reduced.read()},
                                    .element = element,
                                    .cost = 300});
}

void lower_cumulative(const Step& step, std::size_t formula) {
  Node* const terms = step.inputs[0];
  const auto along =
      static_cast<std::size_t>(step.attributes.as<backend::CumulativeAttributes>().axis);
  Read read = broadcast_read(terms, terms->shape.size());
  read.links[along] = {Link::Kind::reduced};
  // The kernel's running values are float64.
  const DType running = is_floating(terms->dtype) ? float64 : terms->dtype;
  const auto element = [=](Evaluator& in, const Node& self, Index index) {
    Builder& code = in.code();
    const std::int64_t last = index[along].offset;
    Ref total = kNone;
    for (index[along] = {}; index[along].offset <= last; ++index[along].offset) {
      const Ref term = scalar::astype(code, running, self.dtype, in.element(*terms, index));
      total = total == kNone ? term : compute(code, formula, running, total, term);
    }
    return scalar::astype(code, self.dtype, running, total);
  };
  step.outputs[0] = step.graph.add({.shape = terms->shape,
                                    .dtype = terms->dtype,
                                    .reads = {read},
                                    .element = element,
                                    .cost = 3});
  step.graph.hint(terms, along, Hint::unrolled);
  step.graph.hint(step.outputs[0], along, Hint::unrolled);
}

// The next two follow ops/reduction/moments.cpp.

void lower_mean(const Step& step) {
  const auto& moment = step.attributes.as<backend::MomentAttributes>();
  const Type type = scalar::type_of(step.specs[0].dtype);
  Node* const scaled = add_reduction(
      step, moment.axes, kIndex<Add>, [=](Evaluator& in, Ref x, const Index& /*index*/) {
        return Term{in.code().apply(Op::multiply, type, x, range_step(in.code(), type, -1))};
      });
  const auto careful = [=, divisor = moment.divisor](Evaluator& in, const Node& /*self*/,
                                                     const Index& index) {
    Builder& code = in.code();
    const Ref mean =
        code.apply(Op::divide, type, in.element(*scaled, index), code.real(type, divisor));
    return code.apply(Op::multiply, type, mean, range_step(code, type, 1));
  };
  step.outputs[0] =
      add_moment(step, add_reduction(step, moment.axes, kIndex<Add>, plain_term), false, careful);
}

void lower_mean_square(const Step& step, bool takes_root) {
  const auto& moment = step.attributes.as<backend::MomentAttributes>();
  const Type type = scalar::type_of(step.specs[0].dtype);
  const auto square = [type](Builder& code, Ref x) {
    return Term{code.apply(Op::multiply, type, x, x)};
  };
  Node* const plain = add_reduction(
      step, moment.axes, kIndex<Add>,
      [=](Evaluator& in, Ref x, const Index& /*index*/) { return square(in.code(), x); });
  // Only a sum that is far too large or far too small gets here.
  const auto factor_at = [=](Evaluator& in, const Index& index) {
    Builder& code = in.code();
    const Ref is_small =
        code.compare(Op::less, type, in.element(*plain, index), code.real(type, 1));
    const Ref up = range_step(code, type, 1);
    return code.select(type, is_small, up, range_step(code, type, -1));
  };
  Node* const scaled =
      add_reduction(step, moment.axes, kIndex<Add>, [=](Evaluator& in, Ref x, const Index& index) {
        return square(in.code(), in.code().apply(Op::multiply, type, x, factor_at(in, index)));
      });
  const auto careful = [=, divisor = moment.divisor](Evaluator& in, const Node& /*self*/,
                                                     const Index& index) {
    Builder& code = in.code();
    const Ref factor = factor_at(in, index);
    const Ref mean =
        code.apply(Op::divide, type, in.element(*scaled, index), code.real(type, divisor));
    return code.apply(
        Op::divide, type,
        takes_root ? code.apply(Op::sqrt, type, mean) : code.apply(Op::divide, type, mean, factor),
        factor);
  };
  step.outputs[0] = add_moment(step, plain, takes_root, careful);
}

void lower_matmul(const Step& step) {
  auto [transposes_a, transposes_b] = step.attributes.as<backend::MatmulAttributes>();
  const Shape& shape = step.specs[0].shape;
  const DType dtype = step.specs[0].dtype;
  const Factor a(step.inputs[0], shape.size(), true, transposes_a);
  const std::int64_t depth = step.inputs[0]->shape[a.inner];
  const double products = static_cast<double>(depth) * static_cast<double>(shape[-2] * shape[-1]);
  // A dot product gains nothing from the BLAS, and can share a pass with what it reads.
  if (step.is_optional && products > kMostProducts && product(shape) > 1) {
    throw Unsupported();
  }
  // Lanes go along the columns, so these should be neighbours in memory.
  const bool packs = transposes_b && shape[-1] > kLongestGrouped && shape[-2] >= 4;
  const Factor b(packs ? transposed_copy(step, step.inputs[1]) : step.inputs[1], shape.size(),
                 false, transposes_b && !packs);
  const auto element = [=](Evaluator& in, const Node& self, const Index& index) {
    const Reducer sum{kIndex<Add>, dtype, in.code().constant(scalar::type_of(dtype), 0)};
    return in.reduce(self, index, *a.read.node, std::array{a.inner}, sum,
                     [&](const Index& at, const Index& along) {
                       return Term{a.element(in, at, along[0]), b.element(in, at, along[0])};
                     });
  };
  Node* const node = step.graph.add(
      {.shape = shape, .dtype = dtype, .reads = {a.read, b.read}, .element = element, .cost = 300});
  // Rows that are computed together share their loads.
  step.graph.hint(node, shape.size() - 2, Hint::grouped);
  const auto count = static_cast<double>(product(Sizes(shape).first(shape.size() - 2)));
  step.graph.charge(count *
                    (300 + products * static_cast<double>(itemsize(dtype)) / kOpVectorBytes * 2));
  step.outputs[0] = node;
}

}  // namespace tendril::detail::lowering
