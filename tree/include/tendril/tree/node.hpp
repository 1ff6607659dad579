#pragma once

namespace tendril::tree {

/// Says how a type takes part in trees. Specialise it, before the type's first use in a tree, in
/// one of five forms. All members are `static`; docs/trees.md has an example of each form.
///
/// A leaf
///   `bool is_leaf = true`
///   `bool equal(const T&, const T&)`     optional; used in place of `==`
/// Static data, which is copied and never looked into
///   `bool is_static = true`
/// A record: a fixed number of children, of any types
///   `children(const T&)`                 a `std::tuple` of references or values
///   `T rebuild(Child...)`
///   `names`                              optional; an array of `std::string_view`, one for each
///                                        child. An empty name adds nothing to the child's path.
/// A range: any number of children, of one type
///   `children(const T&)`                 anything with `begin()` and `size()`
///   `T rebuild(std::size_t count, auto next)`    calls `next()` once for each child, in order
///   `using Key`                          optional; then the elements, and what `next()` returns,
///                                        are pairs of a key and a child
///   `bool is_optional = true`            optional; at most one child, which takes the node's path
/// A choice: one child, of one of several types
///   `std::size_t alternatives`
///   `std::size_t index(const T&)`
///   `alternative<I>(const T&)`
///   `T rebuild<I>(Child)`
///
/// Optional members
///   `std::string_view name`              what messages call the type
///   `data(const T&)`                     static data of a record or a range, which `rebuild` then
///                                        takes as its first argument
///   `merge_data(const T&, const T&...)`  the `data` of a range that `map` makes of these, in place
///                                        of the first one's
///   `has_mark(const T&)`, `with_mark(T)` for a leaf: `map` marks what it makes of a marked leaf
///   `const void* identity(const T&)`     for a copyable handle: what is reached twice is visited
///                                        once and rebuilt shared. Null stands for no identity.
///   `void set(const T&, const Tensor&)`  for a handle of one tensor: `load_into` and `update`
///                                        assign through it, and keep the handle
///   `template <template <class> class Map> using Rebind`    the type that holds `Map<Child>`
///   `children(T&&)`, `alternative<I>(T&&)`    give rvalues, so that leaves can be moved out.
///                                        A record's `data` is read after that.
template <class T>
struct Node {
  using Unspecialised = void;
};

/// The default leaf policy: a type is a leaf if its `Node` says so.
struct DeclaredLeaves {
  template <class T>
  static constexpr bool is_leaf = requires { requires Node<T>::is_leaf; };
};

/// Chooses the leaves of one traversal. A declared leaf that it leaves out is static data.
template <class Policy>
concept LeafPolicy = requires { Policy::template is_leaf<int>; };

}  // namespace tendril::tree
