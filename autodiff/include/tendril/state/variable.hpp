#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/cell_handle.hpp>

namespace tendril {

/// A kind is any empty class that can be derived from. One derived from another counts as both.
template <class K>
concept VariableKind = std::is_empty_v<K> && !std::is_final_v<K>;

namespace kinds {

/// What `grad` differentiates and optimizers update.
struct Param {};
/// Running statistics, such as those of batch normalisation.
struct BatchStat {};
/// What a model keeps between calls, such as keys and values.
struct Cache {};
/// A value from inside a model, kept to be looked at.
struct Intermediate {};
/// The key or the count of a random stream.
struct RngState {};

}  // namespace kinds

struct VariableOptions {
  /// Labels for `with_tag`.
  std::vector<std::string> tags{};
};

namespace detail {
struct VariableAccess;
}  // namespace detail

/// A handle to a cell that holds one tensor, and the only mutable thing in Tendril. A copy shares
/// the cell, and assignment changes which cell the handle refers to. Threads may read and write a
/// cell at once. A write inside a transform reaches the cell when the transform succeeds.
template <VariableKind K>
class Variable {
 public:
  using Kind = K;

  /// A cell that has no value yet.
  Variable() : Variable(detail::vacancy()) {}

  /// A new cell. Throws ValueError for an undefined tensor.
  Variable(Tensor value, VariableOptions options = {})
      : handle_(detail::kind_instance<K>, std::move(value), {.tags = std::move(options.tags)}) {}

  /// It would leave the other handles of the cell behind.
  Variable& operator=(const Tensor& value) = delete;  // Write variable.set(value).

  /// Throws ValueError if the cell has no value.
  Tensor value() const { return handle_.value(); }

  /// The new value may have any shape, dtype and device.
  void set(Tensor value) const { handle_.set(std::move(value)); }

  bool has_value() const { return !detail::is_vacancy(handle_.content()); }

  /// Leaves the cell without a value.
  void reset() const { handle_.set(detail::vacancy()); }

  std::vector<std::string> tags() const { return handle_.traits().tags; }

  /// Whether this is the part of a gradient that stands for a cell which was not differentiated.
  /// It holds zeros, and optimizers skip it. So it is with what `tree::map` makes of such a cell
  /// and others, as long as that is all zeros; inside a transform, only an optimizer can tell.
  bool is_frozen() const { return handle_.is_frozen(); }

  /// Whether the two share a cell.
  bool is_same(const Variable& other) const { return handle_.cell() == other.handle_.cell(); }

 private:
  friend detail::VariableAccess;

  explicit Variable(detail::CellHandle handle) : handle_(std::move(handle)) {}

  detail::CellHandle handle_;
};

/// A Variable of each built-in kind. A Param is a weight, which `grad` differentiates.
using Param = Variable<kinds::Param>;
using BatchStat = Variable<kinds::BatchStat>;
using Cache = Variable<kinds::Cache>;
using Intermediate = Variable<kinds::Intermediate>;
using RngState = Variable<kinds::RngState>;

namespace detail {

struct VariableAccess {
  template <class K>
  static const CellHandle& handle(const Variable<K>& variable) {
    return variable.handle_;
  }

  template <class K>
  static Variable<K> adopt(CellHandle handle) {
    return Variable<K>(std::move(handle));
  }
};

template <class T>
inline constexpr bool is_variable = false;

template <class K>
inline constexpr bool is_variable<Variable<K>> = true;

}  // namespace detail

/// Another handle to the cell, which may from now on appear at several places of one model. Without
/// this a Param that appears twice is an error, since copying a layer is an easy mistake.
template <VariableKind K>
[[nodiscard]] Variable<K> tied(const Variable<K>& variable) {
  detail::VariableAccess::handle(variable).tie();
  return variable;
}

/// To a tree, a Variable is an optional tensor that can be shared. It is rebuilt as a fresh cell.
template <VariableKind K>
struct tree::Node<Variable<K>> {
  static constexpr std::string_view name = tree::detail::name_of<K>;
  static constexpr bool is_optional = true;

  struct Content {
    Tensor tensor;

    const Tensor* begin() const { return &tensor; }
    std::size_t size() const { return tendril::detail::is_vacancy(tensor) ? 0 : 1; }
  };

  static Content children(const Variable<K>& variable) { return {handle(variable).content()}; }
  static const void* identity(const Variable<K>& variable) { return handle(variable).cell().get(); }
  static void set(const Variable<K>& variable, const Tensor& value) { variable.set(value); }

  static bool was_popped(const Variable<K>& variable) {
    return tendril::detail::is_popped(handle(variable).content());
  }

  static tendril::detail::CellTraits data(const Variable<K>& variable) {
    return handle(variable).traits();
  }

  template <std::same_as<Variable<K>>... Others>
  static tendril::detail::CellTraits merge_data(const Variable<K>& first, const Others&... others) {
    tendril::detail::CellTraits traits = data(first);
    (traits.merge_marks(data(others)), ...);
    return traits;
  }

  static Variable<K> rebuild(const tendril::detail::CellTraits& traits, std::size_t count,
                             auto next) {
    return tendril::detail::VariableAccess::adopt<K>(
        {tendril::detail::kind_instance<K>, count == 0 ? tendril::detail::vacancy() : next(),
         traits});
  }

 private:
  static const tendril::detail::CellHandle& handle(const Variable<K>& variable) {
    return tendril::detail::VariableAccess::handle(variable);
  }
};

}  // namespace tendril
