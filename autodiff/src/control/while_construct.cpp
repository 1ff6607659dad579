// A recorded while loop. Its inputs are the state, which starts with the predicate, then the
// captures of its body.

#include <algorithm>

#include <tendril/core.hpp>

#include "../forward.hpp"
#include "construct.hpp"
#include "constructs.hpp"
#include "core/fail.hpp"
#include "core/tracer.hpp"
#include "lanes.hpp"
#include "ops/structural_zeros.hpp"

namespace tendril::detail {
namespace {

class While final : public Construct {
 public:
  explicit While(Program body)
      : Construct("while_loop", output_specs_of(body), body.has_effects()), body_(std::move(body)) {
    jvp = [](backend::Forward& rule) {
      static_cast<const While&>(rule.call().primitive).push(rule);
    };
    sparse = [](Sparse& rule) { static_cast<const While&>(rule.call().primitive).track(rule); };
    vjp = [](backend::Backward& /*rule*/) {
      fail<TransformError>(
          "while_loop: its test is traced by jit or vmap, so the number of steps that reverse mode "
          "would have to keep is unknown; use scan with a fixed length, or jvp");
    };
  }

  Tensors run(const Tensors& inputs, Effects effects) const override {
    const Tensors captures = part(inputs, count());
    return repeat(
        [&](const Tensors& state) { return body_.run(joined_lists(state, captures), effects); },
        part(inputs, 0, count()));
  }

  Batched batch(const Batched& inputs, std::int64_t size) const override {
    const std::vector<bool> wanted = dependents(inputs.has_batch);
    const Batched first = with_batches(inputs, wanted, size);
    const Tensors captures = part(first.values, count());
    const Tensors state = part(first.values, 0, count());
    if (!wanted[0]) {
      const auto step = [&](const Tensors& now) {
        const auto one = [&](const Tensors& example) { return body_.run(example); };
        const Batched next = run_batched(one, {joined_lists(now, captures), first.has_batch}, size);
        return with_batches(next, wanted, size).values;
      };
      return {repeat(step, state), wanted};
    }
    require_no_effects(name, body_);
    if (size == 0) {
      return all_batched(state);
    }
    // The loop goes on while any example does.
    const auto step = [&](const Tensors& outer) {
      const Tensors now = part(outer, 1);
      const Tensors all = run_lanes(body_, {joined_lists(now, captures), first.has_batch}, now[0]);
      const Tensors next = select_lanes(now[0], all, now);
      return joined_lists(Tensors{any(next[0])}, next);
    };
    return all_batched(part(repeat(step, joined_lists(Tensors{any(state[0])}, state)), 1));
  }

  std::vector<bool> dependents(const std::vector<bool>& marked) const override {
    const std::vector<bool> found = loop_dependents(body_.program(), count(), marked);
    return found[0] ? std::vector<bool>(count(), true) : found;
  }

  std::string to_string() const override { return as_block("body", body_.program()); }

 private:
  std::size_t count() const { return output_specs().size(); }

  /// Runs the loop with a pattern beside each part of the state.
  void track(const Sparse& rule) const {
    const Tensors captures = part(inputs_of(rule.call()), count());
    const Tensors captured_patterns = part(sparse_patterns(rule), count());
    Tensors first = part(inputs_of(rule.call()), 0, count());
    for (std::size_t i = 0; i < count(); ++i) {
      first.push_back(rule.pattern(i));
    }
    const auto step = [&](const Tensors& state) {
      return run_tracked([&](const Tensors& at) { return body_.run(at); },
                         joined_lists(part(state, 0, count()), captures),
                         joined_lists(part(state, count()), captured_patterns));
    };
    set_tracked_outputs(rule, repeat(step, first));
  }

  /// Runs the loop again, with a tangent beside each part of the state that can have one.
  void push(backend::Forward& rule) const {
    const Tensors inputs = inputs_of(rule.call());
    Tensors tangents;
    std::vector<bool> varies(inputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      varies[i] = tangents.emplace_back(rule.tangent(i)).defined();
    }
    varies = loop_dependents(body_.program(), count(), varies);
    std::vector<std::size_t> varying;
    for (std::size_t i = 0; i < count(); ++i) {
      if (varies[i] && is_floating(inputs[i].dtype())) {
        varying.push_back(i);
      }
    }
    const auto packed = [&](const Duals& duals) {
      Tensors state = part(duals.values, 0, count());
      for (const std::size_t i : varying) {
        state.push_back(duals.tangents[i].defined() ? duals.tangents[i]
                                                    : structural_zeros(backend::spec_of(state[i])));
      }
      return state;
    };
    const auto step = [&](const Tensors& state) {
      Duals now{joined_lists(part(state, 0, count()), part(inputs, count())), tangents};
      for (std::size_t i = 0; i < varying.size(); ++i) {
        now.tangents[varying[i]] = state[count() + i];
      }
      const auto again = [&](const Tensors& at) { return body_.run(at, Effects::skip); };
      return packed(push_forward(again, now));
    };
    const Tensors last = repeat(step, packed({inputs, tangents}));
    for (std::size_t i = 0; i < varying.size(); ++i) {
      rule.set_tangent(varying[i], last[count() + i]);
    }
  }

  Routine body_;
};

}  // namespace

Tensors repeat(LeafFunction step, Tensors state) {
  while (is_concrete(state[0])) {
    if (!static_cast<bool>(state[0])) {
      return state;
    }
    state = step(state);
  }
  auto [body, captures] = Program::record(kWhileLoop, step, specs_of(state));
  return dispatch_construct(std::make_shared<While>(std::move(body)),
                            joined_lists(std::move(state), captures));
}

}  // namespace tendril::detail
