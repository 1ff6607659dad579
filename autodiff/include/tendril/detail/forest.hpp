#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/ops/creation.hpp>
#include <tendril/tree.hpp>

// The untyped form in which trees and functions reach the compiled transforms.

namespace tendril::detail {

using Tensors = std::vector<Tensor>;

/// The type that a `T` has once it is flattened and rebuilt.
template <class T>
using Rebuilt = tree::detail::Rebound<tree::detail::Owned<T>, tree::DeclaredLeaves>;

/// Several trees, such as the arguments of a call, with their leaves in one list.
struct Forest {
  /// The `argument` of a tree that is not one.
  static constexpr int kResult = -1;

  struct Tree {
    tree::Structure structure;
    std::size_t first_leaf;
    int argument;
    /// It was a C++ number, which takes the dtype of what it is compared with.
    bool weak;
  };

  Forest();
  Forest(const Forest& other);
  Forest(Forest&& other) noexcept;
  Forest& operator=(const Forest& other);
  Forest& operator=(Forest&& other) noexcept;
  ~Forest();

  template <class T>
  void add(const T& value, int argument = kResult) {
    auto flat = tree::flatten<Tensor>(value);
    append(std::move(flat.definition), std::move(flat.leaves), argument);
  }

  /// As `add`, but a number becomes a 0-d tensor instead of static data.
  template <class T>
  void add_lifted(const T& value, int argument = kResult) {
    if constexpr (Number<T>) {
      add(tensor(value), argument);
      trees.back().weak = true;
    } else {
      add(value, argument);
    }
  }

  /// Tree number `i`, which must be a `T`, made with its share of `from`.
  template <class T>
  T rebuild(std::size_t i, const Tensors& from) const {
    const Tree& entry = trees[i];
    return tree::detail::build<T, tree::DeclaredLeaves, const Tensor&>(
        entry.structure, from.data() + entry.first_leaf, entry.structure.size());
  }

  template <class T>
  T rebuild(std::size_t i = 0) const {
    return rebuild<T>(i, leaves);
  }

  void append(tree::Structure&& structure, Tensors&& new_leaves, int argument);

  std::vector<Tree> trees;
  Tensors leaves;
};

/// A forest of results.
template <class... T>
Forest forest_of(const T&... results) {
  Forest forest;
  (forest.add(results), ...);
  return forest;
}

template <class Signature>
class FunctionRef;

/// A reference to a callable.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <std::invocable<Parameters...> F>
  FunctionRef(const F& function)
      : function_(std::addressof(function)),
        call_([](const void* erased, Parameters... arguments) -> Result {
          return (*static_cast<const F*>(erased))(std::forward<Parameters>(arguments)...);
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(function_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Parameters...);
};

/// The user's function, from its traced arguments' leaves to its results.
using FlatFunction = FunctionRef<Forest(const Tensors&)>;

/// Throws TransformError unless `after` is still the trees of `before` with the leaves `traced`.
void require_unchanged(std::string_view op, const Forest& before, const Tensors& traced,
                       const Forest& after);

}  // namespace tendril::detail
