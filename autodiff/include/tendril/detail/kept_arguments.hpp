#pragma once

#include <memory>
#include <vector>

namespace tendril::detail {

/// The arguments that a transform has rebuilt for its function. A custom rule or a hook may point
/// into them, as through `this`, and runs after the function has returned. So it keeps them alive.
class ArgumentScope {
 public:
  using Kept = std::vector<std::shared_ptr<const void>>;

  explicit ArgumentScope(std::shared_ptr<const void> arguments);
  ArgumentScope(const ArgumentScope&) = delete;
  ArgumentScope& operator=(const ArgumentScope&) = delete;
  ~ArgumentScope();

  /// Those of every transformed function that this thread is in.
  static Kept keep_all();

 private:
  std::shared_ptr<const void> arguments_;
  const ArgumentScope* outer_;
};

}  // namespace tendril::detail
