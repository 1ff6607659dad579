#include <array>

#include <tendril/backend/builtin_attributes.hpp>

#include "core/numbers.hpp"
#include "lowering/evaluator.hpp"
#include "lowering/rules.hpp"

namespace tendril::detail::lowering {
namespace {

using scalar::Builder;
using scalar::Op;
using scalar::Type;

/// Threefry-2x32 with 20 rounds, as in cpu/isa/threefry.cpp.
std::array<Ref, 2> encrypt(Builder& code, std::array<Ref, 2> words, const std::array<Ref, 2>& key) {
  constexpr std::array<std::uint64_t, 8> kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto apply = [&](Op op, Ref a, Ref b) { return code.apply(op, Type::i32, a, b); };
  const auto with = [&](Op op, Ref a, std::uint64_t b) {
    return code.with_constant(op, Type::i32, a, b);
  };
  const std::array schedule{key[0], key[1],
                            with(Op::bit_xor, apply(Op::bit_xor, key[0], key[1]), 0x1bd11bda)};
  auto& [x, y] = words;
  for (std::size_t round = 0;; ++round) {
    if (round % 4 == 0) {
      const std::size_t injection = round / 4;
      x = apply(Op::add, x, schedule[injection % 3]);
      y = apply(Op::add, y, with(Op::add, schedule[(injection + 1) % 3], injection));
    }
    if (round == 20) {
      return words;
    }
    const std::uint64_t rotation = kRotations[round % 8];
    x = apply(Op::add, x, y);
    const Ref raised = with(Op::shift_left, y, rotation);
    y = apply(Op::bit_xor, apply(Op::bit_or, raised, with(Op::shift_right, y, 32 - rotation)), x);
  }
}

}  // namespace

void lower_formula(const Step& step, std::size_t formula) {
  const DType dtype = step.inputs.back()->dtype;
  if (!formula::accepts(formula::kDescriptions[formula].domain, dtype)) {
    throw Unsupported();
  }
  Node node = combination(step.specs[0], step.inputs, [=](Builder& code, std::span<const Ref> x) {
    return x.size() == 3
               ? scalar::where(code, dtype, x[0], x[1], x[2])
               : scalar::compute(code, formula, dtype, x[0], x.size() == 2 ? x[1] : kNone);
  });
  const int cost = formula::kDescriptions[formula].cost;
  node.cost = cost == 1 ? 1 : 6 * cost;
  node.is_costly = cost >= formula::Exp::kCost;
  step.graph.charge(static_cast<double>(node.size() * itemsize(dtype)) / kOpVectorBytes * 9 *
                    (cost - 1));
  step.outputs[0] = step.graph.add(std::move(node));
}

void lower_astype(const Step& step) {
  const DType from = step.inputs[0]->dtype;
  if (scalar::is_half(step.specs[0].dtype) && from != bool_ && working_dtype(from) != float32) {
    // Through float32 it would be rounded twice.
    throw Unsupported();
  }
  step.outputs[0] = step.graph.add(
      combination(step.specs[0], step.inputs,
                  [to = step.specs[0].dtype, from](Builder& code, std::span<const Ref> x) {
                    return scalar::astype(code, to, from, x[0]);
                  }));
}

void lower_identity(const Step& step) { step.outputs[0] = step.inputs[0]; }

void lower_full(const Step& step) {
  const auto& full = step.attributes.as<backend::FullAttributes>();
  alignas(8) std::array<std::byte, 8> bytes{};
  store(bytes.data(), full.dtype, full.value);
  step.outputs[0] = step.graph.filled(step.specs[0], bytes.data());
}

void lower_iota(const Step& step) {
  step.outputs[0] =
      step.graph.add({.shape = step.specs[0].shape,
                      .dtype = int64,
                      .kind = Node::Kind::view,
                      .element = [](Evaluator& in, const Node& /*self*/,
                                    const Index& index) { return in.int64_of(index[0]); },
                      .counts_along = 0});
}

void lower_threefry(const Step& step) {
  const auto wanted = step.attributes.as<backend::ThreefryAttributes>();
  const std::size_t rank = step.inputs[1]->shape.size();
  if (wanted.count > UINT32_MAX) {
    throw Unsupported();
  }
  Read firsts = broadcast_read(step.inputs[1], rank);
  Read keys{step.inputs[0], firsts.links};
  keys.links.emplace_back();
  const auto element = [wanted, rank](Evaluator& in, const Node& self, const Index& index) {
    Builder& code = in.code();
    Index at(index.begin(), index.begin() + static_cast<std::ptrdiff_t>(rank));
    const Ref first = in.element(*self.reads[1].node, at);
    const Ref low = code.apply(Op::add, Type::i32, first,
                               code.convert(Type::i32, Type::i64, in.int64_of(index[rank])));
    const Ref high = scalar::astype(code, uint32, bool_,
                                    scalar::compute<formula::Less>(code, uint32, low, first));
    at.emplace_back();
    const Ref key = in.element(*self.reads[0].node, at);
    at.back() = {1};
    const auto [x, y] = encrypt(code, {high, low}, {key, in.element(*self.reads[0].node, at)});
    if (wanted.both_words || wanted.dtype == uint32) {
      return !wanted.both_words         ? code.apply(Op::bit_xor, Type::i32, x, y)
             : index.back().offset == 0 ? x
                                        : y;
    }
    const Ref upper =
        code.with_constant(Op::shift_left, Type::i64, code.convert(Type::i64, Type::i32, x), 32);
    return code.apply(Op::bit_or, Type::i64, upper, scalar::astype(code, uint64, uint32, y));
  };
  step.outputs[0] = step.graph.add({.shape = step.specs[0].shape,
                                    .dtype = wanted.dtype,
                                    .reads = {keys, firsts},
                                    .element = element,
                                    .cost = 120,
                                    .is_costly = true});
  if (wanted.both_words) {
    step.graph.hint(step.outputs[0], rank + 1, Hint::unrolled);
  }
  step.graph.charge(1000 + 15 * static_cast<double>(step.outputs[0]->size()));
}

void lower_structural_zeros(const Step& step) {
  Node node = combination(
      step.specs[0], step.inputs,
      [type = scalar::type_of(step.specs[0].dtype)](Builder& code, std::span<const Ref> x) {
        return is_real(type) && code.bits_of(x[0]) == 0U ? code.structural_zero(type) : x[0];
      });
  node.kind = Node::Kind::view;
  step.outputs[0] = step.graph.add(std::move(node));
  // Where the zeros are must be known for each element.
  const Node& marked = *step.outputs[0];
  for (std::size_t axis = 0; !marked.is_generated && axis < marked.shape.size(); ++axis) {
    step.graph.hint(&marked, axis, Hint::indexed);
  }
}

void lower_without_zero_signs(const Step& step, std::function<void()> on_nan) {
  const DType dtype = step.specs[0].dtype;
  const std::int64_t number =
      on_nan ? step.graph.add_failure(
                   [on_nan = std::move(on_nan)](std::int64_t /*subject*/) { on_nan(); })
             : -1;
  Node node = combination(step.specs[0], step.inputs, [=](Builder& code, std::span<const Ref> x) {
    if (number >= 0) {
      code.check(scalar::compute<formula::IsNan>(code, dtype, x[0]), kNone, number);
    }
    return scalar::compute<formula::Add>(code, dtype, x[0],
                                         code.constant(scalar::type_of(dtype), 0));
  });
  node.has_check = number >= 0;
  step.outputs[0] = step.graph.add(std::move(node));
}

void lower_by_definition(const Step& step) {
  const Shape& shape = step.inputs[0]->shape;
  if (step.is_optional && !shape.empty() && shape[-1] > kLongestGrouped &&
      step.inputs[0]->size() > 256) {
    throw Unsupported();
  }
}

}  // namespace tendril::detail::lowering
