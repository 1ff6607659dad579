#include <unordered_set>

#include <tendril/default_device.hpp>
#include <tendril/ops/elementwise.hpp>
#include <tendril/ops/validation.hpp>
#include <tendril/transforms/control_flow.hpp>

#include "base/fail.hpp"
#include "control/loop.hpp"
#include "core/tracer.hpp"
#include "interpreters/differentiator.hpp"
#include "ops/operands.hpp"
#include "state/flat_call.hpp"
#include "transforms/agreement.hpp"
#include "transforms/closure.hpp"
#include "transforms/exporting.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = kWhileLoop.transform;

constexpr std::string_view kTooManySteps =
    "while_loop: the test is still true after max_steps steps";

class WhileLoop {
 public:
  WhileLoop(FlatFunction test, FlatTrees& tested, FlatFunction body, FlatTrees& arguments,
            const WhileOptions& options)
      : test_(test),
        tested_(tested),
        body_(body),
        arguments_(arguments),
        check_(kOp, arguments),
        steps_left_(options.max_steps) {}

  FlatTrees run() {
    Overlay whole;
    Tensors carry = settled_leaves(kOp, arguments_);
    Tensor going = call_test(carry);
    while (is_concrete(going) && static_cast<bool>(going)) {
      if (steps_left_ && (*steps_left_)-- == 0) {
        fail<IndexError>(kTooManySteps);
      }
      carry = call_body(std::move(carry));
      going = call_test(carry);
    }
    FlatTrees last = check_.finish(is_concrete(going) ? carry : run_recorded(going, carry));
    whole.commit();
    return last;
  }

 private:
  bool detach_replaced() {
    const bool detached = check_.detach_replaced();
    if (detached) {
      tested_.variables = arguments_.variables;
    }
    return detached;
  }

  void refuse_write_in_test(const Cell& cell) const {
    if (check_.holds(cell)) {
      fail<TransformError>(kOp, ": the test writes to ", describe(cell, {&arguments_}),
                           "; only the body may change the carry");
    }
  }

  Tensor call_test(const Tensors& carry) const {
    FlatTrees results;
    const FlatCall call(kOp, test_, arguments_, results);
    const Tensor found = to_predicate(kOp, call(carry)[0]);
    for (const CellValue& each : call.writes()) {
      refuse_write_in_test(*each.cell);
    }
    call.commit();
    return found;
  }

  Tensors call_body(Tensors carry) {
    FlatTrees results;
    const FlatCall call(kOp, body_, arguments_, results);
    Tensors next = call.as_step(std::move(carry));
    check_.check(results, specs_of(next));
    for (const CellValue& each : call.writes()) {
      if (check_.holds(*each.cell)) {
        check_.note_write(*each.cell);
      } else {
        write(each.cell, each.value);
      }
    }
    detach_replaced();
    return next;
  }

  /// The rest of the loop, from a test that cannot be read. The captured Variables that it writes
  /// join the carry.
  Tensors run_recorded(const Tensor& going, const Tensors& carry) {
    const Closure body(kWhileLoop, body_, arguments_, specs_of(carry));
    check_.check(body.results(), body.result_specs());
    if (detach_replaced()) {
      return run_recorded(going, carry);
    }
    const Closure test(kWhileLoop, test_, arguments_, specs_of(carry));
    Cells cells;
    std::unordered_set<CellPointer> seen;
    for (const Closure* closure : {&body, &test}) {
      for (const auto& [cell, spec] : closure->written(arguments_)) {
        if (closure == &test) {
          refuse_write_in_test(*cell);
        }
        if (check_.holds(*cell)) {
          check_.note_write(*cell);
          continue;
        }
        require_steady(kOp, cell, spec, arguments_);
        if (seen.insert(cell).second) {
          cells.push_back(cell);
        }
      }
    }
    // The state is the test, the carry, those Variables and, if there is a limit, the steps left.
    const auto step = [&](Tensors given) {
      const Overlay overlay;
      ListReader state(std::move(given));
      static_cast<void>(state.next());
      Tensors now = state.next(carry.size());
      write_all(cells, state.next(cells.size()));
      Tensors left = state.rest();
      for (Tensor& count : left) {
        count = validated(count, count == 0, kTooManySteps) - 1;
      }
      const Tensors next = body.replay(arguments_, std::move(now));
      const Tensor again = to_predicate(kOp, test.replay(arguments_, next)[0]);
      return joined_lists(Tensors{again}, next, read_all(cells), left);
    };
    Tensors first = joined_lists(Tensors{going}, carry, read_all(cells));
    if (steps_left_) {
      first.push_back(tensor(*steps_left_).to(going.device()));
    }
    // Exported code needs a bound on the memory of a reverse derivative. One more step would fail.
    const bool is_bounded = steps_left_ && is_exporting() && is_differentiating();
    const Tensors last = is_bounded ? record_bounded_loop(step, std::move(first),
                                                          std::min(*steps_left_, INT64_MAX - 1) + 1)
                                    : record_loop(step, std::move(first), {}, {});
    write_all(cells, part(last, 1 + carry.size()));
    return part(last, 1, carry.size());
  }

  FlatFunction test_;
  /// The test's own copy of the arguments.
  FlatTrees& tested_;
  FlatFunction body_;
  const FlatTrees& arguments_;
  CarryCheck check_;
  std::optional<std::int64_t> steps_left_;
};

}  // namespace

Tensor as_bound(Operand bound) {
  const DType dtype = result_type("fori_loop", bound, bound);
  if (!is_integer(dtype)) {
    fail<DTypeError>("fori_loop: its bounds must be integers, not ", dtype);
  }
  if (bound.is_tensor() && bound.tensor().ndim() != 0) {
    fail<ShapeError>("fori_loop: its bounds must be 0-d, not of shape ", bound.tensor().shape());
  }
  return as_tensor("fori_loop", bound, int64, default_device());
}

FlatTrees run_while(FlatFunction test, FlatTrees& tested, FlatFunction body, FlatTrees& carry,
                    const WhileOptions& options) {
  if (options.max_steps.value_or(0) < 0) {
    fail<ValueError>(kOp, ": max_steps must not be negative");
  }
  tested.trees[0].name = carry.trees[0].name = "the carry";
  return WhileLoop(test, tested, body, carry, options).run();
}

}  // namespace tendril::detail
