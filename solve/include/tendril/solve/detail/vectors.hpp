#pragma once

// Solvers are compiled for 1-D tensors. This turns trees into those, and back.

#include <cmath>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <tendril/solve/driver.hpp>
#include <tendril/solve/options.hpp>

namespace tendril::solve::detail {

using VectorFunction = std::function<Tensor(const Tensor&)>;
using tendril::detail::HoldsVariable;
using tendril::detail::Primal;

/// The floating dtype of at least 32 bits that holds `least` and all floating leaves.
DType working_dtype(const Leaves& leaves, std::optional<DType> least = {});

/// Throws ShapeError in the name of `op` unless `found` has the shape of `wanted`.
void require_shape(std::string_view op, const std::string& path, const Tensor& wanted,
                   const Tensor& found);

/// Throws DTypeError in the name of `op` if there are floating leaves and also others than keys.
void require_one_kind(std::string_view op, const Leaves& leaves);

/// A number becomes a 0-d tensor.
template <class T>
decltype(auto) as_tree(const T& value) {
  if constexpr (Number<T>) {
    return tensor(value);
  } else {
    return value;
  }
}

/// Random keys stay as they are, and so do the integers of a model.
template <class T>
Primal<T> converted(const T& value, DType dtype) {
  tendril::detail::require_differentiable<Primal<T>>();
  return tree::map<Tensor>(
      [dtype](const Tensor& leaf) {
        const bool stays =
            leaf.dtype() == uint32 || (HoldsVariable<T> && !is_floating(leaf.dtype()));
        return stays ? leaf : leaf.astype(dtype);
      },
      as_tree(value));
}

/// The trees that are like `start`, in a dtype that also holds what `function` gives for it.
template <class X>
class Space {
 public:
  template <class T, class F>
  Space(std::string_view op, const T& start, const F& function)
      : op_(op), like_(converted(start, working_dtype(tree::leaves<Tensor>(as_tree(start))))) {
    if constexpr (!HoldsVariable<T>) {
      require_one_kind(op, tree::leaves<Tensor>(as_tree(start)));
    }
    const DType own = working_dtype(tree::leaves<Tensor>(like_));
    const DType dtype =
        working_dtype(tree::leaves<Tensor>(as_tree(function(std::as_const(like_)))), own);
    if (dtype != own) {
      like_ = converted(start, dtype);
    }
    std::tie(start_, unravel_) = ravel(like_);
  }

  const Tensor& start() const { return start_; }
  X tree_of(const Tensor& x) const { return unravel_(x); }

  /// The elements of any tree.
  template <class T>
  Tensor elements_of(const T& value) const {
    return ravel(as_tree(value)).first.astype(start_.dtype());
  }

  /// The same for one that must be like the start.
  template <class T>
  Tensor vector_of(const T& value) const {
    tree::for_each_with_path<Tensor>(
        [&](const std::string& path, const Tensor& wanted, const Tensor& found) {
          require_shape(op_, path, wanted, found);
        },
        like_, as_tree(value));
    return elements_of(value);
  }

  /// `function` must outlive the result, and so must the space.
  template <class F>
  VectorFunction to_elements(F& function) const {
    return [this, &function](const Tensor& x) {
      return elements_of(std::invoke(function, tree_of(x)));
    };
  }

  template <class F>
  VectorFunction to_itself(F& function) const {
    return
        [this, &function](const Tensor& x) { return vector_of(std::invoke(function, tree_of(x))); };
  }

  template <class Lower, class Upper>
  std::optional<Bounds<Tensor, Tensor>> box_of(const Bounds<Lower, Upper>& given) const {
    Bounds<Tensor, Tensor> box{spread(given.lower), spread(given.upper)};
    if constexpr (HoldsVariable<X>) {
      // What a gradient leaves out, such as a frozen Param, must stay where it is.
      const Tensor moves =
          elements_of(grad([](const X& x) { return sum(ravel(x).first); })(like_)) != 0;
      box = {where(moves, box.lower, start_), where(moves, box.upper, start_)};
    }
    return box;
  }

  std::optional<Bounds<Tensor, Tensor>> box_of(std::nullopt_t /*unbounded*/) const {
    return HoldsVariable<X> ? box_of(bounds(-INFINITY, INFINITY)) : std::nullopt;
  }

 private:
  template <class T>
  Tensor spread(const T& bound) const {
    if constexpr (Number<T>) {
      return full_like(start_, bound);
    } else {
      return elements_of(tree::map<Tensor>(
          [&](const Tensor& wanted, const Tensor& own) {
            return wanted.dtype() == uint32
                       ? wanted
                       : broadcast_to(own.astype(start_.dtype()), wanted.shape());
          },
          like_, bound));
    }
  }

  std::string_view op_;
  X like_;
  Tensor start_;
  std::function<X(const Tensor&)> unravel_;
};

}  // namespace tendril::solve::detail
