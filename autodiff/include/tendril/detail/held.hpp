#pragma once

#include <type_traits>
#include <utility>

namespace tendril::detail {

/// While it exists, a copy that this thread makes of a Flag follows the original's value.
class FollowFlags {
 public:
  FollowFlags();
  FollowFlags(const FollowFlags&) = delete;
  FollowFlags& operator=(const FollowFlags&) = delete;
  ~FollowFlags();

 private:
  bool previous_;
};

/// A transformed function's copy of a callable, which is const even if the callable is not. The
/// copy of a model shares its Variables, and follows its Flags, so that `eval` reaches it.
template <class F>
struct Held {
  explicit Held(F&& given) : Held(std::forward<F>(given), FollowFlags()) {}

  Held(const Held& other)
    requires std::is_copy_constructible_v<std::decay_t<F>>
      : Held(std::as_const(other.function), FollowFlags()) {}

  Held(Held&& other) noexcept(std::is_nothrow_move_constructible_v<std::decay_t<F>>)
      : Held(std::move(other.function), FollowFlags()) {}

  mutable std::decay_t<F> function;

 private:
  template <class Source>
  Held(Source&& source, const FollowFlags& /*scope*/) : function(std::forward<Source>(source)) {}
};

}  // namespace tendril::detail
