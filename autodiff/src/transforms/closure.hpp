#pragma once

#include <memory>
#include <unordered_set>
#include <vector>

#include "core/capture_log.hpp"
#include "program/program.hpp"
#include "state/guards.hpp"
#include "state/overlay.hpp"

namespace tendril::detail {

/// A recording of the user's function that includes what it does with Variables. Each one that it
/// reads is an input, and each one that it writes an output.
class Closure {
 public:
  /// Runs `function` once, on tensors that have `specs` in place of the leaves of `arguments`.
  /// `guards`, if given, are filled and finished, and the function's captures are watched.
  Closure(const TracerKind& kind, FlatFunction function, const FlatTrees& arguments,
          const Specs& specs, Guards* guards = nullptr);

  /// Does what the function would for these leaves, and returns those of its results. `arguments`
  /// gives the cells, and may be any flat trees with the structure of the recorded one.
  Tensors replay(const FlatTrees& arguments, Tensors leaves) const;

  /// Whether a replay is right for `arguments` now: the Variables that the function captured still
  /// have their shapes and are not among them, and the tracers that it captured are in reach.
  bool applies(const FlatTrees& arguments) const;

  /// Whether it captured a tracer of a transform that is not active on this thread.
  bool expired() const;

  /// Whether a replay only runs the program, on the arguments' leaves and for those of the results.
  bool is_pure() const { return captures_.empty() && targets_.empty() && escaped_.empty(); }

  /// Takes back what the function assigned to captured Tensors, if no replay is to give them their
  /// values.
  void undo_assignments() const { findings_.undo(); }

  /// Whether the function read a cell that is not among its arguments.
  bool reads(const Cell& cell) const { return read_cells_.contains(&cell); }

  /// The structure of the results, without leaves.
  const FlatTrees& results() const { return results_; }
  FlatTrees& results() { return results_; }
  const Specs& result_specs() const { return result_specs_; }

  /// Each cell that a replay writes, with the spec of what it gets.
  std::vector<std::pair<CellPointer, backend::Spec>> written(const FlatTrees& arguments) const;

  const Program& program() const { return *program_; }

 private:
  /// An input after the arguments: a Variable, or else a tracer of an outer transform.
  struct Capture {
    CellPointer cell;
    Tensor tracer;
  };

  /// A captured cell, or else that of an argument.
  struct Target {
    CellPointer cell;
    std::size_t leaf;

    const CellPointer& in(const FlatTrees& arguments) const {
      return cell ? cell : arguments.variable_at(leaf)->cell;
    }
  };

  /// A cell that a replay reads and writes: its positions among the inputs and the targets.
  struct Update {
    std::size_t input;
    std::size_t target;
  };

  void record(const TracerKind& kind, FlatFunction function, const FlatTrees& arguments,
              const Specs& specs, Guards* guards);
  void find_updates(const FlatTrees& arguments);

  ProgramPointer program_;
  std::vector<Capture> captures_;
  std::vector<Target> targets_;
  /// Those that are read or written, in order of address.
  std::vector<const Cell*> captured_cells_;
  std::unordered_set<const Cell*> read_cells_;
  /// The counts of random streams, and all others.
  std::vector<Update> streams_;
  std::vector<Update> updates_;
  CaptureLog::Findings findings_;
  /// The tracers that the function left in its captures. They are the last outputs.
  Tensors escaped_;
  FlatTrees results_;
  Specs result_specs_;
};

}  // namespace tendril::detail
