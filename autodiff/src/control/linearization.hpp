#pragma once

#include <cstdint>

#include "interpreters/tape.hpp"
#include "program/program.hpp"

namespace tendril::detail {

/// A program in the two parts of reverse mode. The first is a program, which also gives the values
/// that must be stored. The second is the tape of that program, whose rules read those values.
///
///     inputs %0, %1              forward: inputs %0, %1           pull: d0 = d * %1 * %2
///     %2 = exp(%0)        -->             %2 = exp(%0)
///     %3 = multiply(%2, %1)               %3 = multiply(%2, %1)
///     outputs %3                          outputs %3, %2
class Linearization {
 public:
  /// The inputs that `needs` marks get cotangents. Those from `first_kept` on can be given to
  /// `pull` as they are. Those from `first_fixed` on are the same at every run, so what follows
  /// from them alone is computed again and not stored. The result lives as long as `program` does.
  static const Linearization& of(const Program& program, const Marks& needs, std::size_t first_kept,
                                 std::size_t first_fixed);

  /// Its outputs are the program's, and then the stored values.
  const ProgramPointer& forward() const { return forward_; }
  Specs stored_specs() const { return part(forward_->specs_of(forward_->outputs), active_.size()); }

  const Marks& needs() const { return needs_; }

  /// The outputs that have a derivative.
  const Marks& active() const { return active_; }

  /// The inputs that `pull` reads.
  const Marks& kept() const { return kept_; }

  /// For each input, its total with its cotangent added. `residuals` are the kept inputs and then
  /// the stored values. Cotangents and totals are undefined where they are zero.
  Tensors pull(Tensors residuals, Tensors cotangents, const Tensors& totals) const;

 private:
  Linearization(const Program& program, const Marks& needs, std::size_t first_kept,
                std::size_t first_fixed);

  Marks needs_;
  Marks active_;
  Marks kept_;
  ProgramPointer forward_;
  /// From the arguments of `pull` to the tape's residuals.
  ProgramPointer recall_;
  Tape tape_;
};

}  // namespace tendril::detail
