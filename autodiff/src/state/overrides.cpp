#include "state/overrides.hpp"

#include <algorithm>

#include "base/fail.hpp"

namespace tendril::detail {
namespace {

constinit thread_local const HookScope* innermost = nullptr;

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

}  // namespace tendril::detail
