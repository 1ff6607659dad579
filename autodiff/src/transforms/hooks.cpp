// A hook is a call of a primitive that has an effect and no output. Each transform passes it down
// with its own tracers unwrapped, and the callback runs where the chain ends.

#include <cstdlib>
#include <iostream>

#include <cxxabi.h>

#include "interpreters/differentiator.hpp"
#include "ops/family.hpp"
#include "state/leaves.hpp"
#include "state/overrides.hpp"

namespace tendril::detail {
namespace {

/// Compares by identity, and prints as the hook's name.
struct Site {
  std::shared_ptr<const HookSite> site;

  std::size_t hash() const { return std::hash<const HookSite*>()(site.get()); }
  bool operator==(const Site&) const = default;

  friend std::ostream& operator<<(std::ostream& stream, const Site& hook) {
    return stream << '"' << hook.site->name << '"';
  }
};

struct HookAttributes {
  Site name;
  bool operator==(const HookAttributes&) const = default;
};

std::string type_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free);
  return name != nullptr ? name.get() : type.name();
}

void run_callback(const Call& call, std::span<Tensor> /*outputs*/) {
  const HookSite& site = *call.attributes.as<HookAttributes>().name.site;
  const HookCallback* replacement = find_override(site.name);
  if (replacement != nullptr && *replacement->type != *site.type) {
    fail<TransformError>("with_hooks: the callback for \"", site.name, "\" takes ",
                         type_name(*replacement->type), ", but that hook gives ",
                         type_name(*site.type), "; change the callback's parameter");
  }
  const HookCallback& callback = replacement != nullptr ? *replacement : site.callback;
  if (callback.call == nullptr) {
    return;
  }
  Tensors leaves;
  leaves.reserve(call.inputs.size());
  for (const Input& input : call.inputs) {
    leaves.push_back(*input);
  }
  const ChainScope untraced(nullptr);
  const ScopedValue committed(thread_state().overlay, nullptr);
  const NoOverrides defaults;
  callback.call(callback.function.get(), site.structure, leaves);
}

void dispatch_on(const Primitive& primitive, const Tensors& tensors, backend::Attributes attributes,
                 std::span<Tensor> outputs) {
  const std::vector<Input> inputs(tensors.begin(), tensors.end());
  dispatch({primitive, inputs, attributes}, outputs);
}

void batch_every_leaf(Batch& rule) {
  Tensors leaves(rule.call().inputs.size());
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    leaves[i] = rule.batched_input(i);
  }
  dispatch_on(rule.call().primitive, leaves, rule.call().attributes, rule.outputs());
}

void infer_like_inputs(const Call& call, std::span<Spec> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = backend::spec_of(call[i]);
  }
}

constexpr Primitive kHook{
    .name = "hook",
    .infer = infer_like_inputs,
    .definition = run_callback,
    .batch = batch_every_leaf,
    .piecewise_constant = true,
    .has_effects = true,
};

void hook_cotangents(Backward& rule) {
  Tensors cotangents(rule.output_count());
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    cotangents[i] =
        rule.cotangent(i).defined() ? rule.cotangent(i) : backend::zeros(rule.output_spec(i));
  }
  dispatch_on(kHook, cotangents, rule.attributes(), {});
  for (std::size_t i = 0; i < cotangents.size(); ++i) {
    if (rule.needs(i) && rule.cotangent(i).defined()) {
      rule.add_cotangent(i, std::move(rule.cotangent(i)));
    }
  }
}

/// The identity. It has no effect of its own, so a recomputation keeps it.
constexpr Primitive kHookGrad{
    .name = "hook_grad",
    .infer = infer_like_inputs,
    .definition =
        [](const Call& call, std::span<Tensor> outputs) {
          for (std::size_t i = 0; i < outputs.size(); ++i) {
            outputs[i] = call[i];
          }
        },
    .jvp =
        [](Forward& rule) {
          for (std::size_t i = 0; i < rule.output_count(); ++i) {
            rule.set_tangent(i, rule.tangent(i));
          }
        },
    .vjp = hook_cotangents,
    .batch = batch_every_leaf,
    .reverse_has_effects = true,
    .kind = PrimitiveKind::identity,
};

void print_tree(void* label, const tree::Structure& structure, const Tensors& leaves) {
  const std::string& given = *static_cast<const std::string*>(label);
  std::string text = given.empty() ? "" : given + ": ";
  const auto append = [&](const Tensor& leaf) {
    const std::string value = to_string(leaf);
    // The lines of a matrix are aligned with its first.
    if (value.find('\n') != std::string::npos && !text.empty()) {
      text.back() = '\n';
    }
    text.append(value).append("\n");
  };
  const std::vector<std::string> paths = structure.paths();
  if (paths.size() == 1 && paths[0].empty()) {
    append(leaves[0]);
  } else {
    text.append(structure.to_string()).append("\n");
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      text.append("  ").append(paths[i]).append(": ");
      append(leaves[i]);
    }
  }
  std::cout << text << std::flush;
}

}  // namespace

void throw_null_callback() { fail<ValueError>("hook: the callback is a null pointer"); }

PendingHook pending_hook(std::string_view op, HookSite site, Tensors leaves) {
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    if (!leaves[i].defined()) {
      const std::string path = site.structure.path(i);
      throw_undefined_tensor(path.empty() ? std::string(op) : concatenate(op, " at ", path));
    }
  }
  site.arguments = ArgumentScope::keep_all();
  return {std::make_shared<const HookSite>(std::move(site)), std::move(leaves)};
}

bool may_fire(std::string_view name) {
  for (const Interpreter* level = thread_state().chain; level != nullptr; level = level->parent()) {
    if (level->sees_every_call()) {
      return true;
    }
  }
  return find_override(name) != nullptr;
}

void fire(const PendingHook& hook) {
  dispatch_on(kHook, hook.leaves, HookAttributes{{hook.site}}, {});
}

Tensors fire_in_reverse(const PendingHook& hook) {
  if (hook.leaves.empty() || !may_differentiate()) {
    return hook.leaves;
  }
  Tensors outputs(hook.leaves.size());
  dispatch_on(kHookGrad, hook.leaves, HookAttributes{{hook.site}}, outputs);
  return outputs;
}

HookCallback printer(std::string_view label) {
  return {.function = std::make_shared<std::string>(label), .call = print_tree};
}

}  // namespace tendril::detail
