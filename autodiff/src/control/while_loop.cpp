#include <unordered_set>

#include <tendril/transforms/control_flow.hpp>

#include "../flat_call.hpp"
#include "../trace.hpp"
#include "agreement.hpp"
#include "constructs.hpp"
#include "core/fail.hpp"
#include "core/tracer.hpp"

namespace tendril::detail {
namespace {

constexpr std::string_view kOp = kWhileLoop.transform;

class WhileLoop {
 public:
  WhileLoop(FlatFunction test, Forest& tested, FlatFunction body, Forest& arguments)
      : test_(test), tested_(tested), body_(body), arguments_(arguments), check_(kOp, arguments) {}

  Forest run() {
    Overlay whole;
    Tensors carry = settled_leaves(kOp, arguments_);
    Tensor going = call_test(carry);
    while (is_concrete(going) && static_cast<bool>(going)) {
      carry = call_body(carry);
      going = call_test(carry);
    }
    Forest last = check_.finish(is_concrete(going) ? carry : run_recorded(going, carry));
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
    Forest results;
    const FlatCall call(kOp, test_, arguments_, results);
    const Tensor found = to_predicate(kOp, call(carry)[0]);
    for (const CellValue& each : call.writes()) {
      refuse_write_in_test(*each.cell);
    }
    call.commit();
    return found;
  }

  Tensors call_body(const Tensors& carry) {
    Forest results;
    const FlatCall call(kOp, body_, arguments_, results);
    Tensors next = call(carry);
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
    const Trace body(kWhileLoop, body_, arguments_, specs_of(carry));
    check_.check(body.results(), body.result_specs());
    if (detach_replaced()) {
      return run_recorded(going, carry);
    }
    const Trace test(kWhileLoop, test_, arguments_, specs_of(carry));
    Cells cells;
    std::unordered_set<CellPointer> seen;
    for (const Trace* trace : {&body, &test}) {
      for (const auto& [cell, spec] : trace->written(arguments_)) {
        if (trace == &test) {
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
    const auto step = [&](const Tensors& state) {
      const Overlay overlay;
      write_all(cells, part(state, 1 + carry.size()));
      const Tensors next = body.replay(arguments_, part(state, 1, carry.size()));
      const Tensor again = to_predicate(kOp, test.replay(arguments_, next)[0]);
      return joined_lists(Tensors{again}, next, read_all(cells));
    };
    const Tensors last = repeat(step, joined_lists(Tensors{going}, carry, read_all(cells)));
    write_all(cells, part(last, 1 + carry.size()));
    return part(last, 1, carry.size());
  }

  FlatFunction test_;
  /// The test's own copy of the arguments.
  Forest& tested_;
  FlatFunction body_;
  const Forest& arguments_;
  CarryCheck check_;
};

}  // namespace

Forest repeat_while(FlatFunction test, Forest& tested, FlatFunction body, Forest& carry) {
  tested.trees[0].name = carry.trees[0].name = "the carry";
  return WhileLoop(test, tested, body, carry).run();
}

}  // namespace tendril::detail
