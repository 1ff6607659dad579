#pragma once

// The shape and static data of a tree, in a form that code with no templates can use.
//
// What the type fixes is in a constant graph of NodeType. The rest is on an encoding, in the order
// of the walk, so a vector of plain structs takes one word however long it is:
//   a node with an identity   kNoIdentity or kFirstVisit, then the node; or kRepeat + n
//   static data               its value
//   a record                  its children, its data
//   a range                   its data, its size, then each key and child
//   a choice                  its index, its child

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/tree/memory.hpp>
#include <tendril/tree/traverse.hpp>

namespace tendril::tree {

namespace detail {

/// A type of static data. An empty value takes no word, a scalar is one, and any other is in a box
/// whose index is the word.
struct ValueType {
  enum Storage { kNothing, kWord, kBox };

  Storage storage;
  bool (*append)(std::string& out, const void* stored, std::string_view quote);
  bool (*equal)(const void* a, const void* b);
  std::size_t (*hash)(const void* value);
};

struct NodeType {
  Kind kind;
  bool holds_leaf;
  bool shared;
  bool optional;
  std::string_view name;
  std::size_t child_count;
  const NodeType* const* children;
  const std::string_view* names;
  /// Static data itself, or that of a record or a range.
  const ValueType* data;
  const ValueType* key;
};

struct Box {
  std::shared_ptr<const void> value;
  const ValueType* type;
};

struct Encoding {
  std::vector<std::uint64_t, Allocator<std::uint64_t>> words;
  std::vector<Box, Allocator<Box>> boxes;
};

struct StructureAccess;

}  // namespace detail

/// All of a tree but its leaves: its type, shape, sharing and static data. `Definition` adds the
/// static type. A default or moved-from one describes no tree, and throws if asked about one.
class Structure {
 public:
  Structure() = default;
  Structure(const Structure&) = default;
  Structure& operator=(const Structure&) = default;
  Structure(Structure&& other) noexcept
      : root_(std::exchange(other.root_, nullptr)),
        size_(std::exchange(other.size_, 0)),
        encoding_(std::move(other.encoding_)) {}
  Structure& operator=(Structure&& other) noexcept {
    if (this != &other) {
      root_ = std::exchange(other.root_, nullptr);
      size_ = std::exchange(other.size_, 0);
      encoding_ = std::move(other.encoding_);
    }
    return *this;
  }

  // The members that read the encoding back are templates only so that they are compiled on demand.

  /// The number of leaves.
  std::size_t size() const noexcept { return size_; }

  /// The dotted path of one leaf, empty for a bare leaf. It takes time linear in the tree's size.
  template <class Position = std::size_t>
  std::string path(std::size_t leaf) const;

  /// The paths of all leaves.
  template <class Position = std::size_t>
  std::vector<std::string> paths() const;

  /// Such as `Net{layers: [Layer{w: *, b: *}], gain: none, depth: 3}`.
  template <class Position = std::size_t>
  std::string to_string() const;

  /// Equal for equal structures.
  std::size_t hash() const {
    auto hash = static_cast<std::uint64_t>(reinterpret_cast<std::uintptr_t>(root_));
    const auto mix = [&hash](std::uint64_t word) {
      hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
      hash ^= hash >> 32U;
    };
    for (const std::uint64_t word : encoding_.words) {
      mix(word);
    }
    for (const detail::Box& box : encoding_.boxes) {
      mix(box.type->hash(box.value.get()));
    }
    return hash;
  }

  /// Whether the types, shapes, sharing and static data are the same.
  bool operator==(const Structure& other) const {
    if (root_ != other.root_ || encoding_.words != other.encoding_.words) {
      return false;
    }
    for (std::size_t i = 0; i < encoding_.boxes.size(); ++i) {
      const void* mine = encoding_.boxes[i].value.get();
      const void* theirs = other.encoding_.boxes[i].value.get();
      if (mine != theirs && !encoding_.boxes[i].type->equal(mine, theirs)) {
        return false;
      }
    }
    return true;
  }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                                      const Structure& structure) {
    return stream << structure.to_string();
  }

 private:
  friend detail::StructureAccess;

  const detail::NodeType* root_ = nullptr;
  std::size_t size_ = 0;
  detail::Encoding encoding_;
};

namespace detail {

struct StructureAccess {
  static Encoding& encoding(Structure& structure) { return structure.encoding_; }
  static const Encoding& encoding(const Structure& structure) { return structure.encoding_; }

  static Structure empty_in(const Memory& memory) {
    Structure structure;
    const Allocator<Box> allocator(memory);
    structure.encoding_ = {decltype(Encoding::words)(allocator),
                           decltype(Encoding::boxes)(allocator)};
    return structure;
  }

  static void finish(Structure& structure, const NodeType& root, std::size_t size) {
    structure.root_ = &root;
    structure.size_ = size;
  }

  static const NodeType& root(std::string_view op, const Structure& structure) {
    if (structure.root_ == nullptr) {
      fail({op, ": the definition is default-constructed or moved from; get one from flatten"});
    }
    return *structure.root_;
  }
};

}  // namespace detail

}  // namespace tendril::tree

template <>
struct std::hash<tendril::tree::Structure> {
  std::size_t operator()(const tendril::tree::Structure& structure) const {
    return structure.hash();
  }
};
