// A recorded branch. Its inputs are the predicate, then the captures of each side.

#include <array>

#include <tendril/core.hpp>

#include "../forward.hpp"
#include "../tape.hpp"
#include "construct.hpp"
#include "constructs.hpp"
#include "core/axes.hpp"
#include "core/tracer.hpp"
#include "lanes.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

constexpr TracerKind kRecomputing{.transform = "cond", .has_real_value = true};

class Branch final : public Construct {
 public:
  Branch(Program on_true, Program on_false)
      : Construct("cond", output_specs_of(on_true),
                  on_true.has_effects() || on_false.has_effects()),
        sides_{Routine(std::move(on_true)), Routine(std::move(on_false))} {
    jvp = [](backend::Forward& rule) { of(rule.call().primitive).push(rule); };
    vjp = [](backend::Backward& rule) { of(rule.primitive()).pull(rule); };
    sparse = [](Sparse& rule) { of(rule.call().primitive).track(rule); };
    reverse_has_effects =
        sides_[0].program().has_reverse_effects() || sides_[1].program().has_reverse_effects();
  }

  Tensors run(const Tensors& inputs, Effects effects) const override {
    return either(inputs[0],
                  [&](int side) { return sides_[side].run(share(side, inputs), effects); });
  }

  Batched batch(const Batched& inputs, std::int64_t size) const override {
    const std::vector<bool> wanted = dependents(inputs.has_batch);
    const Tensor& predicate = inputs.values[0];
    if (inputs.has_batch[0]) {
      return all_batched(select_lanes(predicate, run_taken(0, inputs, predicate),
                                      run_taken(1, inputs, logical_not(predicate))));
    }
    const auto whole_batch = [&](int side) {
      const auto one = [&](const Tensors& example) { return sides_[side].run(example); };
      return with_batches(run_batched(one, share(side, inputs), size), wanted, size).values;
    };
    return {either(predicate, whole_batch), wanted};
  }

  std::vector<bool> dependents(const std::vector<bool>& marked) const override {
    std::vector<bool> found = sides_[0].program().dependents(share(0, marked));
    const std::vector<bool> other = sides_[1].program().dependents(share(1, marked));
    for (std::size_t i = 0; i < found.size(); ++i) {
      found[i] = marked[0] || found[i] || other[i];
    }
    return found;
  }

  std::string to_string() const override {
    return as_block("true", sides_[0].program()) + as_block(" false", sides_[1].program());
  }

 private:
  static const Branch& of(const Primitive& primitive) {
    return static_cast<const Branch&>(primitive);
  }

  static Tensors either(const Tensor& predicate, FunctionRef<Tensors(int side)> function) {
    return select_branch(predicate, [&] { return function(0); }, [&] { return function(1); });
  }

  std::size_t first_input(int side) const {
    return side == 0 ? 1 : 1 + sides_[0].program().inputs.size();
  }

  /// One side's part of a list that has an entry for each input.
  template <class T, class Allocator>
  std::vector<T, Allocator> share(int side, const std::vector<T, Allocator>& list) const {
    return part(list, first_input(side), sides_[side].program().inputs.size());
  }

  Batched share(int side, const Batched& inputs) const {
    return {share(side, inputs.values), share(side, inputs.has_batch)};
  }

  /// A side that no example takes does not run.
  Tensors run_taken(int side, const Batched& inputs, const Tensor& taken) const {
    require_no_effects(name, sides_[side]);
    const auto skip = [&] {
      Specs specs = output_specs();
      for (backend::Spec& spec : specs) {
        spec.shape = with_leading(taken.size(), spec.shape);
      }
      return with_zeros(Tensors(specs.size()), specs);
    };
    const auto take = [&] { return run_lanes(sides_[side], share(side, inputs), taken); };
    return taken.size() == 0 ? skip() : select_branch(any(taken), take, skip);
  }

  void track(const Sparse& rule) const {
    const Tensors inputs = inputs_of(rule.call());
    const Tensors patterns = sparse_patterns(rule);
    set_tracked_outputs(rule, either(inputs[0], [&](int side) {
                          return run_tracked(
                              [&](const Tensors& at) { return sides_[side].run(at); },
                              share(side, inputs), share(side, patterns));
                        }));
  }

  void push(backend::Forward& rule) const {
    const Tensors inputs = inputs_of(rule.call());
    Tensors tangents;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      tangents.push_back(rule.tangent(i));
    }
    const Tensors found = either(inputs[0], [&](int side) {
      const auto again = [&](const Tensors& at) { return sides_[side].run(at, Effects::skip); };
      return with_zeros(push_forward(again, {share(side, inputs), share(side, tangents)}).tangents,
                        output_specs());
    });
    for (std::size_t i = 0; i < found.size(); ++i) {
      rule.set_tangent(i, found[i]);
    }
  }

  /// Computes the side that was taken again, so that nothing of the other has to be kept.
  void pull(backend::Backward& rule) const {
    Tensors inputs;
    std::vector<std::size_t> needed;
    for (std::size_t i = 0; i < rule.input_count(); ++i) {
      inputs.push_back(rule.input(i));
      if (rule.needs(i)) {
        needed.push_back(i);
      }
    }
    Tensors primals;
    for (const std::size_t i : needed) {
      primals.push_back(inputs[i]);
    }
    Tensors cotangents;
    for (std::size_t i = 0; i < rule.output_count(); ++i) {
      cotangents.push_back(rule.cotangent(i));
    }
    const Tensors found = either(inputs[0], [&](int side) {
      const auto again = [&](const Tensors& traced) {
        Tensors all = inputs;
        for (std::size_t i = 0; i < needed.size(); ++i) {
          all[needed[i]] = traced[i];
        }
        return sides_[side].run(share(side, all), Effects::skip);
      };
      Tape tape;
      tape.record(kRecomputing, again, primals);
      return with_zeros(std::move(tape).pull(cotangents), specs_of(primals));
    });
    for (std::size_t i = 0; i < needed.size(); ++i) {
      rule.add_cotangent(needed[i], found[i]);
    }
  }

  std::array<Routine, 2> sides_;
};

}  // namespace

Tensors select_branch(const Tensor& predicate, Thunk on_true, Thunk on_false) {
  if (is_concrete(predicate)) {
    return static_cast<bool>(predicate) ? on_true() : on_false();
  }
  auto first = Program::record(kCond, [&](const Tensors& /*none*/) { return on_true(); }, {});
  auto second = Program::record(kCond, [&](const Tensors& /*none*/) { return on_false(); }, {});
  return dispatch_construct(
      std::make_shared<Branch>(std::move(first.program), std::move(second.program)),
      joined_lists(Tensors{predicate}, first.captures, second.captures));
}

}  // namespace tendril::detail
