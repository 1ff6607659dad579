#include "overrides.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace tendril::detail {
namespace {

using backend::Call;
using backend::Primitive;

constinit thread_local const HookScope* innermost = nullptr;

/// The primitive of one call that opens a scope around another. It has no rules, so every transform
/// sees the inner call, with the scope open.
struct ScopedCall : Primitive {
  const Primitive* inner;
  OwnedAttributes attributes;
  HookOverrides overrides;
};

/// Keeps the primitive alive as long as a program refers to it.
struct ScopedAttributes {
  std::shared_ptr<const ScopedCall> with_hooks;
  bool operator==(const ScopedAttributes&) const = default;
};

Call inner_call(const Call& call) {
  const auto& scoped = static_cast<const ScopedCall&>(call.primitive);
  return {*scoped.inner, call.inputs, scoped.attributes.get()};
}

void infer_scoped(const Call& call, std::span<backend::Spec> outputs) {
  const Call inner = inner_call(call);
  inner.primitive.infer(inner, outputs);
}

void run_scoped(const Call& call, std::span<Tensor> outputs) {
  open_kept_overrides(call, [&](const Call& inner) { backend::dispatch(inner, outputs); });
}

std::uint64_t head_tag() {
  const Interpreter* head = current_interpreter();
  return head == nullptr ? 0 : head->tag();
}

}  // namespace

HookOverrides checked_overrides(std::vector<HookOverride> overrides) {
  for (const HookOverride& one : overrides) {
    if (one.name.empty()) {
      fail<ValueError>("with_hooks: a name is empty; only a hook with a name can be overridden");
    }
    if (std::ranges::count(overrides, one.name, &HookOverride::name) > 1) {
      fail<ValueError>("with_hooks: there are two callbacks for \"", one.name,
                       "\"; give one that does the work of both");
    }
  }
  return std::make_shared<const std::vector<HookOverride>>(std::move(overrides));
}

HookScope::HookScope(const HookOverrides& given)
    : overrides(given), outer(std::exchange(innermost, this)), opened_under(head_tag()) {}

HookScope::~HookScope() { innermost = outer; }

NoOverrides::NoOverrides() : previous_(std::exchange(innermost, nullptr)) {}

NoOverrides::~NoOverrides() { innermost = previous_; }

const HookCallback* find_override(std::string_view name) {
  for (const HookScope* scope = innermost; scope != nullptr; scope = scope->outer) {
    const auto found = std::ranges::find(*scope->overrides, name, &HookOverride::name);
    if (found != scope->overrides->end()) {
      return &found->callback;
    }
  }
  return nullptr;
}

HookOverrides overrides_inside(const Interpreter& level) {
  HookOverrides all;
  // Tags grow with time, so a scope inside the level began under it or under a later one.
  for (const HookScope* scope = innermost; scope != nullptr && scope->opened_under >= level.tag();
       scope = scope->outer) {
    if (all == nullptr) {
      all = scope->overrides;
    } else {
      auto joined = std::make_shared<std::vector<HookOverride>>(*all);
      joined->insert(joined->end(), scope->overrides->begin(), scope->overrides->end());
      all = std::move(joined);
    }
  }
  return all;
}

bool open_kept_overrides(const Call& call, FunctionRef<void(const Call&)> run) {
  if (call.primitive.infer != infer_scoped) {
    return false;
  }
  const HookScope scope(static_cast<const ScopedCall&>(call.primitive).overrides);
  run(inner_call(call));
  return true;
}

KeptCall keep_with_overrides(const Interpreter& recorder, const Call& call) {
  const Primitive& inner = call.primitive;
  HookOverrides overrides = may_reach_hooks(inner) ? overrides_inside(recorder) : nullptr;
  if (overrides == nullptr) {
    return {&inner, OwnedAttributes(call.attributes)};
  }
  const Primitive outer{.name = inner.name,
                        .infer = infer_scoped,
                        .definition = run_scoped,
                        .has_effects = inner.has_effects,
                        .reverse_has_effects = inner.reverse_has_effects,
                        .selects = inner.selects};
  const ScopedAttributes kept{std::make_shared<const ScopedCall>(
      ScopedCall{outer, &inner, OwnedAttributes(call.attributes), std::move(overrides)})};
  return {kept.with_hooks.get(), OwnedAttributes(kept)};
}

}  // namespace tendril::detail
