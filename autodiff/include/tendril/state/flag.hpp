#pragma once

#include <concepts>
#include <memory>
#include <string_view>

#include <tendril/detail/watch.hpp>
#include <tendril/io/members.hpp>
#include <tendril/tree/node.hpp>

namespace tendril {

class Flag;

namespace detail {
const Watch& watch_of(const Flag& flag);
}  // namespace detail

/// A bool, such as a layer's `training`, whose changes `jit` notices even when its function only
/// captures it. To a tree it is static data.
class Flag {
 public:
  Flag() = default;

  template <std::same_as<bool> Bool>
  Flag(Bool value) : value_(value) {}

  Flag(const Flag& other);
  Flag& operator=(const Flag& other);

  operator bool() const;

 private:
  friend const detail::Watch& detail::watch_of(const Flag& flag);

  /// A Flag that has this one's value, now and after this one has gone.
  std::shared_ptr<const Flag> mirror() const;

  bool value_ = false;
  detail::Watch watch_;
  /// If it is not null, it has the value. See `detail::Held`.
  std::shared_ptr<const Flag> followed_;
  mutable std::shared_ptr<Flag> mirror_;
};

template <>
struct tree::Node<Flag> {
  static constexpr bool is_static = true;
  static constexpr std::string_view name = "flag";

  static bool equal(const Flag& a, const Flag& b) {
    return static_cast<bool>(a) == static_cast<bool>(b);
  }
};

template <>
struct io::detail::AsField<Flag> {
  static bool value(const Flag& flag) { return flag; }
};

}  // namespace tendril
