#include "interpreters/tape.hpp"

#include <algorithm>

#include <tendril/nan_check.hpp>

#include "core/unwrapped.hpp"
#include "interpreters/differentiator.hpp"
#include "ops/structural_zeros.hpp"
#include "program/composite.hpp"

namespace tendril::detail {
namespace {

using backend::Call;

constexpr std::size_t kFirstCapacity = 128;

constexpr bool has_bit(std::uint32_t bits, std::size_t position) {
  return ((bits >> std::min<std::size_t>(position, 31)) & 1) != 0;
}

/// Gives each sum of cotangents that was kept in float32 the dtype of its value.
void narrow(std::span<Tensor> cotangents, const TapeSlot* slots) {
  for (Tensor& cotangent : cotangents) {
    if (const DType dtype = slots++->dtype; cotangent.defined() && cotangent.dtype() != dtype) {
      cotangent = cotangent.astype(dtype);
    }
  }
}

}  // namespace

class ReverseInterpreter final : public Differentiator {
 public:
  ReverseInterpreter(const TracerKind& kind, Tape& tape) : Differentiator(kind), tape_(tape) {}

  std::int32_t fresh_index() const override {
    return static_cast<std::int32_t>(tape_.slots_.size());
  }

  bool runs_rules_later() const override { return true; }

  /// Gives a value a slot, and replaces it by a tracer if it is floating.
  [[gnu::always_inline]] void trace(Tensor& value, bool keep) {
    const std::int32_t slot = fresh_index();
    add_slot(value, slot, keep);
    if (has_derivative(header_of(value).dtype)) {
      value = make_tracer(*this, std::move(value), slot);
    }
  }

  void process(const Call& call, std::span<Tensor> outputs) override {
    if (pass_constant(call, outputs)) {
      return;
    }
    if (call.primitive.vjp == nullptr) {
      expand_definition(*this, "reverse", call, outputs);
      return;
    }
    if (std::max(tape_.slots_.size(), tape_.sizes_.size()) > INT32_MAX / 2) {
      fail<TransformError>(kind().transform, ": the function runs too many ops for one tape");
    }
    if (call.primitive.linearize != nullptr) [[unlikely]] {
      linearize(call, outputs);
      return;
    }
    const std::int32_t first_slot = fresh_index();
    backend::Residuals residuals;
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      if (own_tracer(*this, call[i]) != nullptr) {
        const backend::Residuals& one = call.primitive.residuals[std::min<std::size_t>(i, 2)];
        residuals = {residuals.inputs | one.inputs, residuals.outputs | one.outputs};
      }
    }
    // Residuals are taken first, which keeps the op from writing over them.
    add_inputs(call, residuals.inputs);
    backend::dispatch(Unwrapped(*this, call, true).call(), outputs);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      trace(outputs[i], has_bit(residuals.outputs, i));
    }
    if (may_reach_hooks(call.primitive)) [[unlikely]] {
      note_other_code(call);
    }
    tape_.selects_ |= call.primitive.selects;
    tape_.has_effects_ |= call.primitive.has_effects | call.primitive.reverse_has_effects;
    tape_.entries_.emplace_back(call, first_slot, outputs.size());
  }

 private:
  [[gnu::noinline]] void linearize(const Call& call, std::span<Tensor> outputs) {
    const std::int32_t first_slot = fresh_index();
    add_inputs(call, 0);
    const Unwrapped unwrapped(*this, call, true);
    const Call inner = unwrapped.call();
    Linearize rule{inner, Marks(call.inputs.size())};
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      rule.needs[i] = own_tracer(*this, call[i]) != nullptr;
    }
    if (!call.primitive.linearize(rule)) {
      tape_.slots_.resize(first_slot);
      expand_definition(*this, "reverse", call, outputs);
      return;
    }
    for (const Tensor& residual : rule.residuals) {
      add_slot(residual, TapeSlot::kConstant, true);
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = std::move(rule.outputs[i]);
      if (rule.active[i]) {
        trace(outputs[i], false);
      } else {
        add_slot(outputs[i], fresh_index(), false);
      }
    }
    note_other_code(call);
    const Call kept{call.primitive, call.inputs, rule.attributes.get()};
    tape_.entries_.emplace_back(kept, first_slot, outputs.size()).input_count +=
        static_cast<std::int32_t>(rule.residuals.size());
  }

  /// For a primitive that stands for other code.
  [[gnu::noinline]] void note_other_code(const Call& call) {
    const Traits traits = traits_of(call.primitive, call.attributes);
    tape_.selects_ |= traits.selects;
    tape_.has_effects_ |= traits.reverse_has_effects | traits.runs_user_code;
    if (HookOverrides overrides = overrides_inside(*this)) {
      tape_.overrides_.insert_or_assign(tape_.entries_.size(), std::move(overrides));
    }
  }

  [[gnu::always_inline]] void add_inputs(const Call& call, std::uint32_t kept) {
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      const TracerHeader* tracer = own_tracer(*this, call[i]);
      add_slot(tracer != nullptr ? tracer->value : call[i],
               tracer != nullptr ? tracer->index : TapeSlot::kConstant, has_bit(kept, i));
    }
  }

  [[gnu::always_inline]] void add_slot(const Tensor& value, std::int32_t source, bool keep) {
    const Header& header = header_of(value);
    TapeSlot& slot = tape_.slots_.emplace_back();
    slot.source = source;
    slot.shape = place_sizes(sizes_of(header));
    slot.rank = header.rank;
    slot.dtype = header.dtype;
    slot.device = header.device;
    if (keep) {
      slot.residual = value;
    }
    if (working_dtype(header.dtype) != header.dtype && source != TapeSlot::kConstant) [[unlikely]] {
      count_use(slot);
    }
  }

  void count_use(TapeSlot& slot) {
    tape_.has_half_types_ = true;
    if (TapeSlot& source = tape_.slots_[slot.source]; &source != &slot) {
      slot.uses = source.uses = std::min<std::uint8_t>(source.uses + 1, TapeSlot::kManyUses);
    }
  }

  /// Where `shape` starts in the tape's sizes. Neighbouring slots mostly share theirs.
  [[gnu::always_inline]] std::uint32_t place_sizes(Sizes shape) {
    Tape::List<std::int64_t>& sizes = tape_.sizes_;
    if (sizes.size() < shape.size() || !same_sizes(Sizes(sizes).last(shape.size()), shape)) {
      for (const std::int64_t size : shape) {
        sizes.push_back(size);
      }
    }
    return static_cast<std::uint32_t>(sizes.size() - shape.size());
  }

  Tape& tape_;
};

Tensors Tape::record(const TracerKind& kind, LeafFunction function, const Tensors& primals) {
  entries_.reserve(kFirstCapacity / 2);
  slots_.reserve(kFirstCapacity);
  sizes_.reserve(2 * kFirstCapacity);
  ReverseInterpreter interpreter(kind, *this);
  tag_ = interpreter.tag();
  primal_count_ = primals.size();
  Tensors traced;
  traced.reserve(primals.size());
  for (const Tensor& primal : primals) {
    interpreter.trace(traced.emplace_back(primal), false);
    has_constant_primal_ |= !is_tracer(primal);
  }
  const ChainScope scope(&interpreter);
  Tensors results = function(std::move(traced));
  for (Tensor& result : results) {
    const TracerHeader* tracer = own_tracer(interpreter, result);
    results_.push_back(tracer != nullptr ? tracer->index : TapeSlot::kConstant);
    if (tracer != nullptr) {
      result = tracer->value;
    }
  }
  return results;
}

inline void Tape::run_rule(std::size_t position, backend::Backward& rule) const {
  try {
    if (const auto kept = overrides_.find(position); kept != overrides_.end()) [[unlikely]] {
      const HookScope scope(kept->second);
      rule.primitive().vjp(rule);
    } else {
      rule.primitive().vjp(rule);
    }
  } catch (const NanError& error) {
    fail<NanError>(error.what(), "; in the backward pass of ", rule.primitive().name);
  }
}

template <class Self>
Tensors Tape::run_rules(Self& tape, Tensors cotangents, Tensors totals) {
  const ScopedValue pulling(thread_state().pulling_tag, tape.tag_);
  List<Tensor> gathered(tape.slots_.size());
  const Marks has_total = defined_marks(totals);
  std::ranges::move(totals, gathered.begin());
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (tape.results_[i] != TapeSlot::kConstant && cotangents[i].defined()) {
      Tensor& total = gathered[tape.results_[i]];
      total = total.defined() ? total + cotangents[i] : std::move(cotangents[i]);
    }
  }
  for (std::size_t position = tape.entries_.size(); position-- > 0;) {
    const Entry& entry = tape.entries_[position];
    const std::span slots(&tape.slots_[entry.first_slot], entry.input_count + entry.output_count);
    const std::span arrived(&gathered[entry.first_slot + entry.input_count], entry.output_count);
    if (std::ranges::any_of(arrived, [](const Tensor& one) { return one.defined(); })) {
      if (tape.has_half_types_) [[unlikely]] {
        narrow(arrived, &slots[entry.input_count]);
      }
      backend::Backward rule(*entry.primitive, entry.attributes.get(), slots, entry.input_count,
                             tape.sizes_.data(), gathered.data());
      tape.run_rule(position, rule);
      for (Tensor& cotangent : arrived) {
        cotangent = Tensor();
      }
    }
    if constexpr (!std::is_const_v<Self>) {
      for (TapeSlot& slot : slots) {
        slot.residual = Tensor();
      }
      tape.entries_.pop_back();
    }
  }
  for (std::size_t i = 0; tape.has_half_types_ && i < tape.primal_count_; ++i) {
    if (i >= has_total.size() || !has_total[i]) {
      narrow({&gathered[i], 1}, &tape.slots_[i]);
    }
  }
  const auto first = std::make_move_iterator(gathered.begin());
  return {first, first + static_cast<std::ptrdiff_t>(tape.primal_count_)};
}

// See Note [Optimism].
template <class Self>
Tensors Tape::pull(Self& tape, Tensors cotangents, Seeds seeds) {
  const auto run = [&] {
    for (Tensor& seed : cotangents) {
      if (seeds == Seeds::unit && seed.defined()) {
        seed = unit_seed(seed);
      }
    }
    return run_rules(tape, std::move(cotangents));
  };
  if ((!tape.selects_ && seeds == Seeds::given) || is_tracking_zeros()) {
    return run();
  }
  if (OutlookScope::is_optimistic() && !tape.has_constant_primal_) {
    return finished(Outlook::optimistic, run());
  }
  const bool differentiated = may_differentiate();
  if (!differentiated && !tape.has_effects_) {
    Tensors found = run_rules(std::as_const(tape), cotangents);
    if (finish_if_free_of_nan(found)) {
      return found;
    }
  }
  ZeroTracker tracker(differentiated);
  const ChainScope scope(&tracker);
  Tensors found = run();
  for (Tensor& cotangent : found) {
    cotangent = tracker.value_of(cotangent);
  }
  return finished(Outlook::careful, std::move(found));
}

Tensors Tape::pull_within_rule(Tensors cotangents, Tensors totals) && {
  return run_rules(*this, std::move(cotangents), std::move(totals));
}

Marks Tape::active_results() const {
  Marks active;
  for (const std::int32_t slot : results_) {
    active.push_back(slot != TapeSlot::kConstant);
  }
  return active;
}

Tensors Tape::take_residuals() {
  Tensors residuals;
  for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].residual.defined()) {
      residuals.push_back(std::move(slots_[slot].residual));
      emptied_.push_back(slot);
    }
  }
  return residuals;
}

void Tape::give_residuals(Tensors residuals) {
  for (std::size_t i = 0; i < residuals.size(); ++i) {
    slots_[emptied_[i]].residual = std::move(residuals[i]);
  }
}

Tensors Tape::pull(Tensors cotangents, Seeds seeds) const& {
  return pull(*this, std::move(cotangents), seeds);
}

Tensors Tape::pull(Tensors cotangents, Seeds seeds) && {
  return pull(*this, std::move(cotangents), seeds);
}

}  // namespace tendril::detail
