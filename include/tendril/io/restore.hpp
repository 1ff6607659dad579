#pragma once

// Putting loaded parts into a tree. `tree = map(...)` would not do: it would move the elements of
// containers, cut the tree off from those who share its pointers, and reset unlisted members.

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <tendril/detail/settable.hpp>
#include <tendril/io/collect.hpp>
#include <tendril/tree/map.hpp>

namespace tendril::io::detail {

// These require `parts` to be sorted by name.

/// Null if none has this name.
const Part* find_part(const std::vector<Part>& parts, std::string_view name);

/// Whether one has this name, or one that goes on from it.
bool has_part_under(const std::vector<Part>& parts, const std::string& name);

/// Gives the handles among the parts their tensors.
void set_handles(const std::vector<Part>& parts);

using tendril::detail::HoldsPlainLeaf;

/// Gives the loaded value of a leaf, or the present one if nothing was loaded for it.
struct LoadedValue {
  std::string_view op;
  const std::vector<Part>& parts;

  template <class T>
  T operator()([[maybe_unused]] const std::string& name, const T& present) const {
    if constexpr (RestorableStatic<T>) {
      return has_part_under(parts, name) ? T(rebuilt(name, present.value())) : present;
    } else if constexpr (std::is_same_v<T, Tensor> || RestorableField<T>) {
      const Part* part = find_part(parts, name);
      return part == nullptr ? present : value_of<T>(*part);
    } else {
      return present;
    }
  }

  template <class T>
  T rebuilt(std::string_view name, const T& held) const {
    tree::detail::WalkOf<InStatic, T> walk(op);
    const tree::detail::Path root;
    return tree::detail::Mapper<InStatic, decltype(walk), const LoadedValue, true>{walk, *this}
        .template map<T>({&root, &name}, held);
  }

  template <class T>
  static T value_of(const Part& part) {
    if constexpr (std::is_same_v<T, Tensor>) {
      return part.tensor;
    } else if constexpr (SavedAsField<T>) {
      return T(value_of<FieldOf<T>>(part));
    } else if constexpr (std::is_same_v<T, std::string>) {
      return part.text;
    } else if constexpr (std::is_same_v<T, Shape>) {
      Shape shape;
      parse_shape(part.text, shape);
      return shape;
    } else {
      T number{};
      parse_number(part.field, part.text, &number);
      return number;
    }
  }
};

/// Whether a `T`'s children are objects that may be assigned to. Other nodes are rebuilt, as only
/// their `Node` knows what depends on their children.
template <class T>
inline constexpr bool kOpensInPlace = std::is_array_v<T> || !tree::detail::Specialised<T>;

template <class T, class Allocator>
inline constexpr bool kOpensInPlace<std::vector<T, Allocator>> = !std::is_same_v<T, bool>;
template <class... T>
inline constexpr bool kOpensInPlace<std::deque<T...>> = true;
template <class... T>
inline constexpr bool kOpensInPlace<std::list<T...>> = true;
template <class T, std::size_t N>
inline constexpr bool kOpensInPlace<std::array<T, N>> = !std::is_const_v<T>;
template <class Key, class T, class... Rest>
inline constexpr bool kOpensInPlace<std::map<Key, T, Rest...>> = !std::is_const_v<T>;
template <class Key, class T, class... Rest>
inline constexpr bool kOpensInPlace<std::unordered_map<Key, T, Rest...>> = !std::is_const_v<T>;
template <class T>
inline constexpr bool kOpensInPlace<std::optional<T>> = !std::is_const_v<T>;
template <class T>
inline constexpr bool kOpensInPlace<std::unique_ptr<T>> = !std::is_const_v<T>;
template <class T>
inline constexpr bool kOpensInPlace<std::shared_ptr<T>> = !std::is_const_v<T>;
template <class... T>
inline constexpr bool kOpensInPlace<std::variant<T...>> = true;
template <class... T>
inline constexpr bool kOpensInPlace<std::pair<T...>> = true;
template <class... T>
inline constexpr bool kOpensInPlace<std::tuple<T...>> = true;

/// Plans every assignment before it makes the first, so an exception leaves the tree as it was.
/// It leaves settable handles alone.
template <class Walk>
class Restorer {
 public:
  Restorer(std::string_view op, const std::vector<Part>& parts) : walk_(op), loaded_{op, parts} {}

  template <class Node>
  void plan(const tree::detail::Path& path, Node& node) {
    using T = std::remove_const_t<Node>;
    using tree::detail::Kind;
    constexpr Kind kKind = tree::detail::kind_of<T, Restored>;
    if constexpr (!HoldsPlainLeaf<T, Saved>) {
      return;
    } else if constexpr (std::is_const_v<Node> && !kIsTie<T>) {
      static_assert(!HoldsPlainLeaf<T>,
                    "io::load_into, update: a const part of the tree holds a tensor, which "
                    "therefore cannot be replaced. Remove the const, or use io::load or merge");
    } else if constexpr (kKind == Kind::kLeaf || !kOpensInPlace<T>) {
      // A node is rebuilt even so, since it may share a pointer with one that changes.
      if (kKind == Kind::kLeaf && !has_part_under(loaded_.parts, to_string(path))) {
        return;
      }
      tree::detail::Mapper<Restored, Walk, LoadedValue, true> mapper{walk_, loaded_};
      defer(node, mapper.template map<T>(path, std::as_const(node)));
    } else if constexpr (tree::detail::HasIdentity<T>) {
      plan_pointee(path, node);
    } else if constexpr (kKind == Kind::kRecord) {
      plan_fields(path, node,
                  std::make_index_sequence<tree::detail::ChildTypes<T, Restored>::size>());
    } else if constexpr (kKind == Kind::kRange) {
      plan_elements(path, node);
    } else {
      tree::detail::with_index<void, std::variant_size_v<T>>(
          node.index(),
          [&]<std::size_t I>(tree::detail::Index<I>) { this->plan(path, std::get<I>(node)); });
    }
  }

  void commit() {
    for (const auto& assignment : assignments_) {
      assignment->run();
    }
  }

 private:
  struct Assignment {
    virtual ~Assignment() = default;
    virtual void run() = 0;
  };

  template <class T>
  struct AssignmentOf final : Assignment {
    AssignmentOf(T& to, T&& from) : target(to), value(std::move(from)) {}
    void run() override { target = std::move(value); }

    T& target;
    T value;
  };

  template <class T>
  void defer(T& target, T value) {
    static_assert(std::is_move_assignable_v<T>,
                  "io::load_into, update: a type with its own tree::Node must be assignable");
    assignments_.push_back(std::make_unique<AssignmentOf<T>>(target, std::move(value)));
  }

  template <class T, std::size_t... I>
  void plan_fields(const tree::detail::Path& path, T& node, std::index_sequence<I...> /*fields*/) {
    using Record = std::remove_const_t<T>;
    using tree::detail::field_path;
    if constexpr (tree::detail::Specialised<Record>) {
      (plan(field_path<Record, I>(path), std::get<I>(node)), ...);
    } else {
      const auto fields = tree::detail::NodeOf<Record>::children(node);
      (plan(field_path<Record, I>(path), tree::detail::get<I>(fields)), ...);
    }
  }

  template <class T>
  void plan_elements(const tree::detail::Path& path, T& node) {
    const auto& range = tree::Node<T>::children(node);
    auto position = range.begin();
    for (std::size_t i = 0; i < range.size(); ++i, ++position) {
      const auto& child = tree::detail::child_in<T>(*position);
      plan(tree::detail::element_path<T>(path, *position, i),
           const_cast<std::remove_cvref_t<decltype(child)>&>(child));
    }
  }

  // It keeps the record that `Mapper` keeps, since a pointer may also be reached in a rebuilt node.
  template <class T>
  void plan_pointee(const tree::detail::Path& path, T& pointer) {
    if (pointer == nullptr) {
      return;
    }
    const auto arrival = walk_.sharing.arrive(
        walk_.op, path, {{pointer.get(), &tree::detail::type_tag<tree::detail::List<T, T>>}});
    if (arrival.repeats) {
      defer(pointer, *static_cast<const T*>(walk_.sharing.result(arrival.number)));
    } else {
      plan_elements(path, pointer);
      walk_.sharing.leave(arrival.number, std::make_shared<T>(pointer));
    }
  }

  Walk walk_;
  LoadedValue loaded_;
  std::vector<std::unique_ptr<Assignment>> assignments_;
};

}  // namespace tendril::io::detail
