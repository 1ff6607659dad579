#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/settable.hpp>
#include <tendril/interop/raw_array.hpp>
#include <tendril/tree.hpp>

// Turning the raw arrays of a tree into tensors, and its tensors into raw arrays.

namespace tendril::detail {

using tree::detail::List;

template <class T>
concept HasConstantDtype = std::is_same_v<decltype(RawArray<T>::dtype), const DType>;

template <class T>
concept OwnsElements = requires { requires RawArray<T>::owns_elements; };

/// A raw array without its type.
struct RawSource {
  RawView view;
  DType dtype;
  bool has_constant_dtype;
};

template <class T>
RawSource source_of(const T& raw) {
  if constexpr (HasConstantDtype<T>) {
    return {RawArray<T>::view(raw), RawArray<T>::dtype, true};
  } else {
    return {RawArray<T>::view(raw), RawArray<T>::dtype(raw), false};
  }
}

/// A tensor that does not depend on the source: a copy, unless its view has an owner.
Tensor independent_tensor(std::string_view op, RawSource source);

template <class Source>
Tensor take_raw(std::string_view op, Source&& raw) {
  using T = std::remove_cvref_t<Source>;
  if constexpr (std::is_same_v<Source, T> && OwnsElements<T>) {
    auto kept = std::make_shared<const T>(std::forward<Source>(raw));
    RawSource source = source_of(*kept);
    if (source.view.owner == nullptr) {
      source.view.owner = std::move(kept);
    }
    return independent_tensor(op, std::move(source));
  } else {
    return independent_tensor(op, source_of(raw));
  }
}

/// The time during which tensors may read raw arrays in place.
class BorrowScope {
 public:
  BorrowScope() = default;
  BorrowScope(const BorrowScope&) = delete;
  BorrowScope& operator=(const BorrowScope&) = delete;

  /// Calls `end`. If that fails again, a tensor would be left dangling, so the program terminates.
  ~BorrowScope();

  Tensor borrow(std::string_view op, RawSource source);

  /// Gives each borrowed storage that is still in use a copy of its memory.
  void end();

 private:
  std::vector<Tensor> storages_;
};

/// A tensor's values on the CPU and in `dtype`. Throws if the conversion would lose more than
/// floating-point precision, or precision that the `given` dtype of a call's raw arrays has.
Tensor exactly_converted(std::string_view op, std::string_view path, const Tensor& tensor,
                         std::optional<DType> dtype, std::optional<DType> given);

/// Throws `error` again, with the op and the path in front.
[[noreturn]] void throw_at(std::string_view op, std::string_view path, const ShapeError& error);

struct RawAndDeclaredLeaves {
  template <class T>
  static constexpr bool is_leaf = Raw<T> || tree::DeclaredLeaves::is_leaf<T>;
};

template <class... T>
auto select_raw(List<T...>)
    -> decltype((List<>() | ... | std::conditional_t<Raw<T>, List<T>, List<>>()));

template <class... T>
auto select_tensor(List<T...>) -> std::bool_constant<(std::is_same_v<T, Tensor> || ...)>;

/// The raw types in these trees, in the order of a walk.
///
/// Whether a `std::vector<float>` is raw depends on what a file includes. So every function that
/// asks takes this list as a template argument, and files that differ get different functions.
template <class... T>
using RawTypes = decltype((List<>() | ... |
                           detail::select_raw(tree::detail::Reachable<T, RawAndDeclaredLeaves>())));

template <class T, class Policy = RawAndDeclaredLeaves>
concept HoldsTensor = !std::is_void_v<T> &&
                      decltype(detail::select_tensor(tree::detail::Reachable<T, Policy>()))::value;

/// What becomes of a part of a tree that cannot be looked into.
enum class Opaque { refused, carried };

template <class T, Opaque kOpaque>
concept Carried =
    kOpaque == Opaque::carried && tree::detail::classify<T>() == tree::detail::Kind::kOpaque;

/// Also stops at handles with no raw array inside, so that they go on sharing their object.
template <class Found, Opaque kOpaque>
struct WrappedLeaves {
  template <class T>
  static constexpr bool is_leaf = [] {
    if constexpr (RawAndDeclaredLeaves::is_leaf<T>) {
      return true;
    } else if constexpr (tree::detail::HasIdentity<T>) {
      return RawTypes<T>::size == 0;
    } else {
      return Carried<T, kOpaque>;
    }
  }();
};

/// Where opaque parts are carried, so are Variables, which go on sharing their cells.
template <Opaque kOpaque>
struct UnwrappedLeaves {
  template <class T>
  static constexpr bool is_leaf = tree::DeclaredLeaves::is_leaf<T> || Carried<T, kOpaque> ||
                                  (kOpaque == Opaque::carried && Settable<T>);
};

/// The type that `map` gives for `Change` of each leaf.
template <class T, class Policy, class Change>
using Changed = tree::detail::Rebound<tree::detail::Owned<T>, Policy, Change>;

struct RawToTensor {
  template <class Leaf>
  using Result = std::conditional_t<Raw<Leaf>, Tensor, std::remove_cvref_t<Leaf>>;
};

template <class Made>
struct TensorTo {
  template <class Leaf>
  using Result = std::conditional_t<std::is_same_v<std::remove_cvref_t<Leaf>, Tensor>, Made,
                                    std::remove_cvref_t<Leaf>>;
};

/// The tree with `wrap` of each raw array in its place.
template <class Found, Opaque kOpaque, class Wrap, class T>
auto wrap_tree(std::string_view op, const Wrap& wrap, T&& source) {
  using Policy = WrappedLeaves<Found, kOpaque>;
  constexpr bool kWrapsAll = RawTypes<Changed<T, Policy, RawToTensor>>::size == 0;
  static_assert(kWrapsAll,
                "a raw array is a field of a struct that is not a template on its type, so it "
                "cannot become a Tensor. Make the struct a template, as in template <class Array> "
                "struct Layer { Array w; }, or wrap the field in Static to pass it unchanged");
  if constexpr (kWrapsAll) {
    const auto change = [&]<class Leaf>(Leaf&& leaf) -> RawToTensor::Result<Leaf> {
      if constexpr (Raw<Leaf>) {
        return wrap(std::forward<Leaf>(leaf));
      } else {
        return std::forward<Leaf>(leaf);
      }
    };
    return tree::detail::map_trees<Policy, false>(op, change, std::forward<T>(source));
  } else {
    return std::forward<T>(source);
  }
}

template <class T>
constexpr std::optional<DType> constant_dtype() {
  if constexpr (HasConstantDtype<T>) {
    return RawArray<T>::dtype;
  } else {
    return std::nullopt;
  }
}

/// The position of the raw type that results come back as: the first of the widest floating ones,
/// or else the first. One whose dtype only its value knows is as wide as need be, if it comes
/// first.
template <class... T>
constexpr std::size_t leading_position(List<T...> /*types*/) {
  std::size_t leading = 0;
  std::size_t position = 0;
  std::int64_t widest = 0;
  for (const std::optional<DType> dtype : {constant_dtype<T>()...}) {
    const DType taken = dtype.value_or(widest == 0 ? float64 : bool_);
    if (has_derivative(taken) && itemsize(taken) > widest) {
      widest = itemsize(taken);
      leading = position;
    }
    ++position;
  }
  return leading;
}

template <class Types>
using LeadingType = tree::detail::TypeAt<detail::leading_position(Types()), Types>;

/// The dtype of results, given that of the arrays so far and of the next: one that holds all the
/// floating ones, or else the first.
inline DType leading_dtype(DType so_far, DType next) {
  if (!has_derivative(next)) {
    return so_far;
  }
  return has_derivative(so_far) ? result_type(so_far, next) : next;
}

/// Makes tensors into the type `R` that the caller named.
template <class R>
struct NamedTarget {
  static_assert(
      requires(const Tensor& tensor) { RawArray<R>::make(tensor); },
      "a tensor cannot become this type. Name a number or an array that owns its elements, "
      "include its header from <tendril/interop/>, or give its RawArray a make");

  std::optional<DType> dtype = constant_dtype<R>();
  std::optional<DType> given = {};

  static R make(const Tensor& tensor) { return RawArray<R>::make(tensor); }
};

template <Number R>
struct NamedTarget<R> {
  std::optional<DType> dtype = dtype_of<R>;
  std::optional<DType> given = {};

  static R make(const Tensor& tensor) {
    if (tensor.ndim() > 0) {
      throw_shape_does_not_fit(tensor, "a number, which has no axis");
    }
    return tensor.item<R>();
  }
};

/// Makes tensors into the results of a function that was given an `Input`.
template <class Input>
struct FamilyTarget {
  explicit FamilyTarget(std::optional<DType> leading)
      : dtype(HasConstantDtype<Input> ? constant_dtype<Input>() : leading), given(leading) {}

  std::optional<DType> dtype;
  std::optional<DType> given;

  static auto make(const Tensor& tensor) {
    if constexpr (requires { RawArray<Input>::make_result(tensor); }) {
      return RawArray<Input>::make_result(tensor);
    } else {
      return NamedTarget<Input>::make(tensor);
    }
  }
};

/// The tree with a raw array in place of each tensor.
template <Opaque kOpaque, class Target, class T>
auto unwrap_tree(std::string_view op, const Target& target, T&& source) {
  using Policy = UnwrappedLeaves<kOpaque>;
  using Change = TensorTo<decltype(Target::make(std::declval<const Tensor&>()))>;
  using Checked = std::conditional_t<kOpaque == Opaque::carried, UpToSettable<RawAndDeclaredLeaves>,
                                     RawAndDeclaredLeaves>;
  constexpr bool kUnwrapsAll = !HoldsTensor<Changed<T, Policy, Change>, Checked>;
  static_assert(kUnwrapsAll,
                "a Tensor is a field of a struct that is not a template on its type, so it cannot "
                "become a raw array. Make the struct a template, as in template <class Array> "
                "struct Layer { Array w; }, or call the function on as_tensors of its arguments");
  if constexpr (kUnwrapsAll) {
    const auto change = [&]<class Leaf>([[maybe_unused]] const std::string& path, Leaf&& leaf) ->
        typename Change::template Result<Leaf> {
          if constexpr (std::is_same_v<std::remove_cvref_t<Leaf>, Tensor>) {
            const Tensor converted = exactly_converted(op, path, leaf, target.dtype, target.given);
            try {
              return Target::make(converted);
            } catch (const ShapeError& error) {
              throw_at(op, path, error);
            }
          } else {
            return std::forward<Leaf>(leaf);
          }
        };
    return tree::detail::map_trees<Policy, true>(op, change, std::forward<T>(source));
  }
}

}  // namespace tendril::detail
