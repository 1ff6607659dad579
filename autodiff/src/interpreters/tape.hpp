#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include <tendril/backend/interpreter.hpp>
#include <tendril/backend/rules.hpp>
#include <tendril/detail/flat_trees.hpp>

#include "base/pool.hpp"
#include "core/owned_attributes.hpp"
#include "interpreters/optimism.hpp"
#include "state/leaves.hpp"
#include "state/overrides.hpp"

namespace tendril::detail {

/// For the rule that runs in the place of a primitive in reverse mode, and keeps what its `vjp`
/// needs.
struct Linearize {
  const backend::Call& call;
  /// The inputs that are differentiated.
  Marks needs;

  // The rule sets the rest.
  Tensors outputs{};
  /// The outputs that depend on those inputs.
  Marks active{};
  /// `vjp` gets these as further inputs after the call's own, and with these attributes.
  Tensors residuals{};
  OwnedAttributes attributes{};
};

/// What reverse mode keeps of one call of a function: flat lists, so that neither the backward pass
/// nor destruction recurses. A value is known by the slot where it was made.
class Tape {
 public:
  /// Runs `function` on tracers of the floating `primals`, and returns its results as plain values.
  Tensors record(const TracerKind& kind, LeafFunction function, const Tensors& primals);

  /// The cotangent of each primal, given one for each result. Undefined ones are zero.
  Tensors pull(Tensors cotangents, Seeds seeds = Seeds::given) const&;

  /// The same, freeing each residual once it can no longer be needed.
  Tensors pull(Tensors cotangents, Seeds seeds = Seeds::given) &&;

  /// The same for the reverse rule of a primitive, which leaves structural zeros to its caller. A
  /// cotangent is added to its primal's entry in `totals`, if that is defined, and in its dtype.
  Tensors pull_within_rule(Tensors cotangents, Tensors totals = {}) &&;

  /// The results that depend on a primal.
  Marks active_results() const;

  /// Removes the values that the rules read. A copy of the tape can be given others like them.
  Tensors take_residuals();
  void give_residuals(Tensors residuals);

 private:
  friend class ReverseInterpreter;

  template <class T>
  using List = PooledVector<T>;

  struct Entry {
    Entry(const backend::Call& call, std::int32_t first, std::size_t outputs)
        : primitive(&call.primitive),
          attributes(call.attributes),
          first_slot(first),
          input_count(static_cast<std::int32_t>(call.inputs.size())),
          output_count(static_cast<std::int32_t>(outputs)) {}

    const backend::Primitive* primitive;
    OwnedAttributes attributes;
    std::int32_t first_slot;
    std::int32_t input_count;
    std::int32_t output_count;
  };

  template <class Self>
  static Tensors pull(Self& tape, Tensors cotangents, Seeds seeds);

  template <class Self>
  static Tensors run_rules(Self& tape, Tensors cotangents, Tensors totals = {});

  void run_rule(std::size_t position, backend::Backward& rule) const;

  List<Entry> entries_;
  /// By the position of an entry, if it has any. See Note [Overrides].
  std::map<std::size_t, HookOverrides> overrides_;
  /// The primals, and then the inputs and outputs of each entry.
  List<TapeSlot> slots_;
  List<std::int64_t> sizes_;
  List<std::int32_t> results_;
  /// The slots whose residuals have been taken.
  List<std::size_t> emptied_;
  std::size_t primal_count_ = 0;
  std::uint64_t tag_ = 0;
  bool selects_ = false;
  bool has_effects_ = false;
  bool has_half_types_ = false;
  /// Under jit, that makes it likely that the function assigns to its captures, and so can be
  /// recorded only once.
  bool has_constant_primal_ = false;
};

}  // namespace tendril::detail
