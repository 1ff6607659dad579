#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <tendril/detail/watch.hpp>
#include <tendril/tensor.hpp>
#include <tendril/tree/traits.hpp>

// A Variable without its type.

namespace tendril::detail {

struct TracerKind;

/// A kind of Variable at run time.
class Kind {
 public:
  virtual std::string_view kind_name() const = 0;

 protected:
  ~Kind() = default;
};

/// Derives from `K` so that a dynamic_cast can ask for `K` or any of its bases.
template <class K>
struct KindOf final : Kind, K {
  std::string_view kind_name() const override { return tree::detail::name_of<K>; }
};

template <class K>
inline constexpr KindOf<K> kind_instance{};

template <class K>
bool is_of_kind(const Kind* kind) {
  return dynamic_cast<const K*>(kind) != nullptr;
}

// Note [Frozen gradients]
// A weight that is left out of a derivative must not decay or coast on its momentum, which it would
// with a gradient of zeros. So its gradient is marked.
//
// A cell from `grad` is `frozen`, and so is one that `tree::map` makes of frozen cells alone. What
// is made of a frozen cell and another, as a sum of gradients is, `may_be_frozen`: it counts as
// frozen if it holds only zeros. A plain tensor has that weaker mark alone, in its header.
// A FlatTrees lists the marked leaves, which carries the mark into and out of transforms.

/// All of a cell but its kind and value. A fresh cell that stands for it gets a copy.
struct CellTraits {
  std::vector<std::string> tags{};
  bool tied = false;
  bool frozen = false;
  bool may_be_frozen = false;

  /// Takes the marks of a cell that is made of this one and `other`.
  void merge_marks(const CellTraits& other) {
    may_be_frozen = may_be_frozen || other.may_be_frozen || frozen != other.frozen;
    frozen = frozen && other.frozen;
  }

  /// A model that is mapped with its gradient keeps its structure, so the weaker mark is not part
  /// of that.
  bool operator==(const CellTraits& other) const {
    return tags == other.tags && tied == other.tied && frozen == other.frozen;
  }
};

/// What a cell without a value holds. It is told by its shape, so transforms carry it as they do
/// any tensor.
Tensor vacancy();
bool is_vacancy(const Tensor& tensor);

/// The vacancy that `pop` leaves, which tells a parameter that waits for its value from one that a
/// layer was made without.
Tensor popped_vacancy();
bool is_popped(const Tensor& tensor);

class CellHandle {
 public:
  CellHandle(const Kind& kind, Tensor value, CellTraits traits);
  explicit CellHandle(std::shared_ptr<Cell> cell) noexcept;

  /// For an argument of a transformed function, in which the cell reads as `leaf`.
  CellHandle(std::shared_ptr<Cell> cell, const Tensor& leaf) noexcept;

  CellHandle(const CellHandle& other);
  CellHandle(CellHandle&& other) noexcept;
  CellHandle& operator=(const CellHandle& other);
  CellHandle& operator=(CellHandle&& other) noexcept;
  ~CellHandle();

  /// Throws ValueError if the handle has been moved from, and TransformError if it is used where
  /// its transform cannot follow. So do the members below.
  const std::shared_ptr<Cell>& cell() const;

  /// As this thread's transforms see it; it may be the vacancy.
  Tensor content() const;
  Tensor value() const;
  void set(Tensor value) const;
  CellTraits traits() const;
  void tie() const;
  bool is_frozen() const;
  const Watch& watch() const;

 private:
  /// The transform that traces the cell for the function that was given this handle, or the one
  /// that it is a copy of.
  struct Tracing {
    std::uint64_t tag = 0;
    const TracerKind* kind = nullptr;
    std::thread::id thread{};
    bool is_copy = false;
  };

  void require_in_reach() const;

  std::shared_ptr<Cell> cell_;
  Tracing tracing_;
  Watch watch_;
};

}  // namespace tendril::detail
