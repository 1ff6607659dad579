#pragma once

// How the names in a file may differ from the paths of a tree.

#include <initializer_list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace tendril::io {

/// Turns a name in a file into a path in a tree when loading, and the reverse when saving.
class Rename {
 public:
  /// Replaces the leading steps `from` of a dotted name by `to`. Either may be empty.
  struct Rule {
    std::string from;
    std::string to;
  };

  /// Keeps every name.
  Rename() = default;

  /// Applies the first rule that fits, if any.
  Rename(std::initializer_list<Rule> rules);

  /// Calls a copy of `function` with each name.
  template <class Function>
    requires std::is_invocable_r_v<std::string, const Function&, const std::string&>
  Rename(Function function)
      : function_(std::make_shared<Function>(std::move(function))),
        call_([](const void* erased, const std::string& name) -> std::string {
          return (*static_cast<const Function*>(erased))(name);
        }) {}

  std::string operator()(const std::string& name) const;

 private:
  std::shared_ptr<const void> function_;
  std::string (*call_)(const void* function, const std::string& name) = nullptr;
};

/// Whose names and order of axes the layers in a file have.
enum class Layout {
  /// Those of the tree itself.
  tendril,
  /// Those of PyTorch's `state_dict`, such as [out, in] for the weight of a Linear.
  torch,
};

}  // namespace tendril::io
