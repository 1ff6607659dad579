#include "interpreters/scoped_call.hpp"

#include "base/fail.hpp"
#include "program/composite.hpp"
#include "state/overrides.hpp"

namespace tendril::detail {
namespace {

using backend::Attributes;
using backend::Call;

struct ScopedCall {
  std::string to_string() const {
    return concatenate(primitive->name, "(", attributes.get().to_string(), ")");
  }

  Call inner(const Call& outer) const { return {*primitive, outer.inputs, attributes.get()}; }

  const backend::Primitive* primitive;
  OwnedAttributes attributes;
  HookOverrides overrides;
};

constexpr CompositeRules kScopedRules{
    .traits =
        [](Attributes attributes) {
          const ScopedCall& scoped = *shared_in<ScopedCall>(attributes);
          return traits_of(*scoped.primitive, scoped.attributes.get());
        },
    .dependents =
        [](Attributes attributes, const Marks& inputs, Flow flow, Marks& outputs) {
          const ScopedCall& scoped = *shared_in<ScopedCall>(attributes);
          if (const CompositeRules* rules = scoped.primitive->composite;
              rules != nullptr && rules->dependents != nullptr) {
            rules->dependents(scoped.attributes.get(), inputs, flow, outputs);
          }
        },
    .pruned =
        [](Attributes attributes, const Marks& wanted, Effects effects) {
          ScopedCall scoped = *shared_in<ScopedCall>(attributes);
          if (const CompositeRules* rules = scoped.primitive->composite;
              rules != nullptr && rules->pruned != nullptr) {
            scoped.attributes = rules->pruned(scoped.attributes.get(), wanted, effects);
          }
          return OwnedAttributes(sharing(std::move(scoped)));
        },
};

/// It has no derivative or batching rule, so every transform sees the inner call, with the scope
/// open.
constexpr backend::Primitive kScopedCall{
    .name = "with_hooks",
    .infer =
        [](const Call& call, std::span<backend::Spec> outputs) {
          const Call inner = shared_in<ScopedCall>(call.attributes)->inner(call);
          inner.primitive.infer(inner, outputs);
        },
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          const ScopedCall& scoped = *shared_in<ScopedCall>(call.attributes);
          const HookScope scope(scoped.overrides);
          backend::dispatch(scoped.inner(call), outputs);
        },
    .composite = &kScopedRules,
};

}  // namespace

Program::Step step_with_overrides(const Interpreter& recorder, const Call& call) {
  HookOverrides overrides = may_reach_hooks(call.primitive) ? overrides_inside(recorder) : nullptr;
  OwnedAttributes attributes(call.attributes);
  if (overrides == nullptr) {
    return {&call.primitive, std::move(attributes), {}, {}};
  }
  const ScopedCall scoped{&call.primitive, std::move(attributes), std::move(overrides)};
  return {&kScopedCall, OwnedAttributes(sharing(scoped)), {}, {}};
}

}  // namespace tendril::detail
