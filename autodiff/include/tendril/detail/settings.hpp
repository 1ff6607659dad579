#pragma once

#include <tuple>

#include <tendril/state/flag.hpp>
#include <tendril/state/variable.hpp>
#include <tendril/tree.hpp>

namespace tendril::detail {

template <class K>
const Watch& watch_of(const Variable<K>& variable) {
  return VariableAccess::handle(variable).watch();
}

/// Makes `jit` notice a change of `settings`, which are plain members of a layer. `neighbour` is a
/// Variable or a Flag of the same layer, and tells whether they still exist.
template <class Neighbour, std::copyable... Setting>
void watch_settings(const Neighbour& neighbour, const Setting&... settings) {
  if (Watch::is_recording()) {
    watch_of(neighbour).require([... recorded = settings, ... current = &settings] {
      return (tree::detail::same_value(recorded, *current) && ...);
    });
  }
}

}  // namespace tendril::detail
