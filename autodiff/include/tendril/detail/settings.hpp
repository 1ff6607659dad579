#pragma once

#include <functional>
#include <optional>

#include <tendril/state/flag.hpp>
#include <tendril/state/variable.hpp>
#include <tendril/tree.hpp>

// How `jit` learns of a change to a plain member of a captured layer. The namespace keeps the rest
// of `detail` out of the argument-dependent lookup for a layer.

namespace tendril::detail::settings {

using detail::watch_of;

template <class K>
const Watch& watch_of(const Variable<K>& variable) {
  return VariableAccess::handle(variable).watch();
}

template <std::copyable Setting>
Setting watched_value(const Setting& setting) {
  return setting;
}

/// What an optional part holds is watched when it is used.
template <std::copyable Part>
bool watched_value(const std::optional<Part>& part) {
  return part.has_value();
}

/// Tells the recording under way that it relies on `members` of a layer. `neighbour` is a Variable
/// or a Flag of the same layer, and tells whether they still exist.
template <class Neighbour, std::copyable... Member>
void rely_on(const Neighbour& neighbour, const Member&... members) {
  watch_of(neighbour).require([... recorded = watched_value(members), ... current = &members] {
    return (tree::detail::same_value(recorded, watched_value(*current)) && ...);
  });
}

/// Like `Watch::require`, for the Lifetime at `object`.
void require_while_alive(const void* object, std::function<bool()> condition);

/// Returns once no condition of `object` is being asked, and none is asked afterwards.
void end_life(const void* object) noexcept;

/// Takes the place of a neighbour in a layer that has none. It is the last member, so that it goes
/// first, and it is empty, so that `TENDRIL_FIELDS` need not list it.
template <class Layer>
struct Lifetime {
  Lifetime() = default;
  Lifetime(const Lifetime&) = default;
  Lifetime& operator=(const Lifetime&) = default;
  ~Lifetime() { end_life(this); }
};

/// The base of a layer whose `list_settings` calls `rely_on`. The layer calls `watch_settings` when
/// it runs. A copy calls it for its original, since a transform runs only a copy of its argument.
template <class Layer>
class Watched {
 protected:
  void watch_settings() const {
    if (Watch::is_recording()) {
      static_cast<const Layer&>(*this).list_settings();
    }
  }

 private:
  friend Layer;

  Watched() = default;
  Watched(const Watched& original) { original.watch_settings(); }
  Watched(Watched&&) noexcept = default;
  ~Watched() = default;

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): there is nothing to assign.
  Watched& operator=(const Watched& original) {
    original.watch_settings();
    return *this;
  }
  Watched& operator=(Watched&&) noexcept = default;
};

}  // namespace tendril::detail::settings
