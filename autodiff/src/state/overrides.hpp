#pragma once

#include <string_view>

#include <tendril/backend/interpreter.hpp>
#include <tendril/transforms/hooks.hpp>

// Note [Overrides]. A hook's name is looked up when it fires, among the `with_hooks` scopes that
// are then open, so a recording does not depend on the scopes around it. But a tape or a program
// runs after the scopes inside it have closed. Each therefore keeps those, for the calls that may
// reach a hook, and opens them again.

namespace tendril::detail {

/// The callback that this thread's scopes give a name, or null.
const HookCallback* find_override(std::string_view name);

/// Hides this thread's scopes until the end of its own.
class NoOverrides {
 public:
  NoOverrides();
  NoOverrides(const NoOverrides&) = delete;
  NoOverrides& operator=(const NoOverrides&) = delete;
  ~NoOverrides();

 private:
  const HookScope* previous_;
};

/// Whether a primitive stands for other code, as a hook, a custom rule or a loop does.
inline bool may_reach_hooks(const backend::Primitive& primitive) {
  return primitive.kernel == nullptr && primitive.shortcut == nullptr;
}

/// The callbacks of the open scopes that began after `level` did, or null.
HookOverrides overrides_inside(const Interpreter& level);

}  // namespace tendril::detail
