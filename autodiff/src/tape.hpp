#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include <tendril/backend/interpreter.hpp>
#include <tendril/backend/rules.hpp>
#include <tendril/detail/forest.hpp>

#include "core/owned_attributes.hpp"
#include "core/pool.hpp"
#include "hooks/overrides.hpp"
#include "leaves.hpp"
#include "optimism.hpp"

namespace tendril::detail {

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

 private:
  class Recorder;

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
  static Tensors run_rules(Self& tape, Tensors cotangents);

  void run_rule(std::size_t position, backend::Backward& rule) const;

  List<Entry> entries_;
  /// By the position of an entry, if it has any. See Note [Overrides].
  std::map<std::size_t, HookOverrides> overrides_;
  /// The primals, and then the inputs and outputs of each entry.
  List<TapeSlot> slots_;
  List<std::int64_t> sizes_;
  List<std::int32_t> results_;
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
