#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "cuda/interface.hpp"
#include "executable/fused_group.hpp"
#include "executable/loans.hpp"
#include "executable/schedule.hpp"

namespace tendril::detail {

/// A schedule with all that a run would otherwise work out: where each value is, and when it dies.
class Plan {
 public:
  /// `program` is simplified, and outlives the plan.
  Plan(const Program& program, std::vector<Unit> units);

  /// `lender` may be null.
  Tensors run(Tensors inputs, Lender* lender) const;
  std::string to_string() const;

 private:
  /// Where a run finds a value. The inputs are the first slots.
  struct Source {
    enum Table : std::uint8_t { kConstants, kSlots };

    std::int32_t index = 0;
    Table table = kSlots;
    /// Whether this is the last read, so that the tensor may be moved or written over.
    bool is_donated = false;
  };

  /// One unit, ready to run.
  struct Action {
    /// One of these is null.
    const Program::Step* step = nullptr;
    std::unique_ptr<const FusedGroup> group{};

    /// Whether the step's inputs give its result's shape. A fusible step's may not.
    bool is_inferable = true;
    std::vector<Source> inputs{};
    /// The outputs go to consecutive slots.
    std::size_t first_slot = 0;
    std::size_t output_count = 0;
    /// The slots that nothing later reads.
    std::vector<std::int32_t> releases{};
    /// The inputs of the program that it may write over even if they are only on loan.
    std::vector<std::int32_t> borrows{};
    /// Whether a later failure must undo it.
    bool needs_undo = false;
  };

  /// By value, while the plan is made.
  struct Lives {
    /// The last unit that makes or reads it.
    std::vector<std::size_t> last;
    std::vector<Source> sources;
  };

  void add_action(std::size_t unit, Lives& lives);
  void plan_loans();
  void run_action(const Action& action, std::span<const backend::Input> inputs,
                  std::span<Tensor> outputs) const;
  void run_actions(Tensors& slots, Loans* loans) const;
  /// The same, as a graph if it can be one.
  void run_held(Tensors& slots, Loans* loans) const;
  void run_step(const Action& action, std::span<const backend::Input> inputs,
                std::span<Tensor> outputs) const;

  const Program& program_;
  std::vector<Unit> units_;
  /// One for each unit.
  std::vector<Action> actions_;
  Tensors constants_;
  std::vector<Source> results_;
  std::vector<std::int32_t> unread_inputs_;
  std::size_t slot_count_;
  std::size_t most_inputs_ = 0;
  /// The first GPU that the program uses, and its graphs there. Null if it uses none.
  Device gpu_;
  std::unique_ptr<gpu::Replay> replay_;
};

}  // namespace tendril::detail
