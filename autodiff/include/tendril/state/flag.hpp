#pragma once

#include <concepts>
#include <string_view>

#include <tendril/detail/watch.hpp>
#include <tendril/io/members.hpp>
#include <tendril/tree/node.hpp>

namespace tendril {

/// A bool, such as a layer's `training`, whose changes `jit` notices even when its function only
/// captures it. To a tree it is static data.
class Flag {
 public:
  Flag() = default;

  template <std::same_as<bool> Bool>
  Flag(Bool value) : value_(value) {}

  Flag(const Flag& other) : value_(other) {}

  Flag& operator=(const Flag& other) {
    value_ = other;
    watch_.assign(value_ ? 1 : 0);
    return *this;
  }

  operator bool() const {
    watch_.use(value_ ? 1 : 0);
    return value_;
  }

 private:
  bool value_ = false;
  detail::Watch watch_;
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
