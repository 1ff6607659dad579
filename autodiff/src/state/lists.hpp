#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include <tendril/detail/flat_trees.hpp>

// Cutting lists of tensors into their parts, and joining them again.

namespace tendril::detail {

/// One bool for each entry of a list.
using Marks = std::vector<bool>;

/// The elements of `list` from `begin`: `count` of them, or all.
template <class T, class Allocator>
std::vector<T, Allocator> part(const std::vector<T, Allocator>& list, std::size_t begin,
                               std::optional<std::size_t> count = std::nullopt) {
  const auto first = list.begin() + static_cast<std::ptrdiff_t>(begin);
  return {first, count ? first + static_cast<std::ptrdiff_t>(*count) : list.end()};
}

/// Those that are marked. There may be fewer marks than elements.
template <class T, class Allocator>
std::vector<T, Allocator> picked(const std::vector<T, Allocator>& list, const Marks& marks) {
  std::vector<T, Allocator> found;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i]) {
      found.push_back(list[i]);
    }
  }
  return found;
}

/// The elements of a list that is an rvalue are moved.
template <class List, class... Rest>
  requires(std::same_as<std::remove_cvref_t<Rest>, List> && ...)
List joined_lists(List first, Rest&&... rest) {
  const auto append = [&first]<class Next>(Next&& next) {
    if constexpr (std::is_lvalue_reference_v<Next>) {
      first.insert(first.end(), next.begin(), next.end());
    } else {
      std::move(next.begin(), next.end(), std::back_inserter(first));
    }
  };
  (append(std::forward<Rest>(rest)), ...);
  return first;
}

inline bool any_marked(const Marks& marks) { return std::ranges::find(marks, true) != marks.end(); }

/// Which of the tensors are defined.
inline Marks defined_marks(const Tensors& tensors) {
  Marks marks(tensors.size());
  for (std::size_t i = 0; i < marks.size(); ++i) {
    marks[i] = tensors[i].defined();
  }
  return marks;
}

inline Tensors only_defined(Tensors tensors) {
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

/// `tensors` with the defined ones among `others` in their places.
inline Tensors overlaid(Tensors tensors, Tensors others) {
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (others[i].defined()) {
      tensors[i] = std::move(others[i]);
    }
  }
  return tensors;
}

/// Takes a list apart from the front.
class ListReader {
 public:
  explicit ListReader(Tensors list) : list_(std::move(list)) {}

  Tensor next() { return std::move(list_[position_++]); }

  Tensors next(std::size_t count) {
    Tensors found;
    found.reserve(count);
    while (found.size() < count) {
      found.push_back(next());
    }
    return found;
  }

  /// One tensor for each mark: the next where it is set, and otherwise an undefined one.
  Tensors next(const Marks& marks) {
    Tensors found(marks.size());
    for (std::size_t i = 0; i < marks.size(); ++i) {
      if (marks[i]) {
        found[i] = next();
      }
    }
    return found;
  }

  Tensors rest() { return next(list_.size() - position_); }

 private:
  Tensors list_;
  std::size_t position_ = 0;
};

}  // namespace tendril::detail
