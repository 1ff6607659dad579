#pragma once

#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/detail/hook_site.hpp>

namespace tendril {

namespace detail {
struct TokenAccess;
}

/// Hooks that wait to be fired, with their values. It is a value and a tree, so it may pass into
/// and out of transforms.
class Token {
 public:
  /// Of the hooks, oldest first. One without a name has an empty one.
  std::vector<std::string> names() const;

 private:
  struct Entry {
    Static<std::shared_ptr<const detail::HookSite>> site;
    detail::Tensors leaves;
  };

  friend detail::TokenAccess;

  std::vector<Entry> hooks_;

  TENDRIL_FIELDS(hooks_)
};

/// Such as "Token[loss, (unnamed)]".
std::string to_string(const Token& token);
std::ostream& operator<<(std::ostream& stream, const Token& token);

namespace detail {

struct TokenAccess {
  static Token extended(Token token, PendingHook hook);
  static void fire_all(const Token& token);
};

}  // namespace detail

/// A token without hooks.
inline Token create_token() { return {}; }

/// `token` with one more hook, and `value`. Nothing fires until the token is attached.
template <tree::Tree T, detail::NotAName Callback>
std::pair<Token, T> hook_token(Token token, T value, std::string_view name, Callback callback) {
  detail::PendingHook hook = detail::make_hook(
      "hook_token", value, name, detail::make_callback<detail::Rebuilt<T>>(std::move(callback)));
  return {detail::TokenAccess::extended(std::move(token), std::move(hook)), std::move(value)};
}

template <tree::Tree T, detail::NotAName Callback>
std::pair<Token, T> hook_token(Token token, T value, Callback callback) {
  return tendril::hook_token(std::move(token), std::move(value), {}, std::move(callback));
}

template <tree::Tree T>
std::pair<Token, T> hook_token(Token token, T value, std::string_view name) {
  detail::PendingHook hook = detail::make_hook("hook_token", value, name, {});
  return {detail::TokenAccess::extended(std::move(token), std::move(hook)), std::move(value)};
}

/// Fires each of the token's hooks once, oldest first, and returns `value`.
template <std::move_constructible T>
T attach_token(const Token& token, T value) {
  detail::TokenAccess::fire_all(token);
  return value;
}

}  // namespace tendril
