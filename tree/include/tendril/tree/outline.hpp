#pragma once

// A Structure read back node by node, to name its leaves, print it and find where two differ.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/tree/structure.hpp>

namespace tendril::tree {

namespace detail {

/// Every node of a `Structure`, which must outlive it, in the order of the walk.
/// A template only so that programs that do not use it do not compile it.
template <class Position = std::size_t>
class Outline {
 public:
  struct Value {
    const ValueType* type = nullptr;
    const void* stored = nullptr;

    /// `other` has the same type.
    bool equals(const Value& other) const {
      if (stored == other.stored || stored == nullptr || other.stored == nullptr) {
        return stored == other.stored;
      }
      return type->storage == ValueType::kWord
                 ? *static_cast<const std::uint64_t*>(stored) ==
                       *static_cast<const std::uint64_t*>(other.stored)
                 : type->equal(stored, other.stored);
    }
  };

  struct Item {
    const NodeType* type;
    Position parent;
    /// The position among the parent's children.
    std::size_t index;
    Value key;
    Value data = {};
    /// The size of a range or the index of a choice.
    std::size_t count = 0;
    /// Where the node was first reached: here, unless it repeats a shared one.
    Position first = 0;
    /// One past the last descendant.
    Position end = 0;
  };

  Outline(std::string_view op, const Structure& structure)
      : encoding_(StructureAccess::encoding(structure)) {
    read({&StructureAccess::root(op, structure), 0, 0, {}});
  }

  const Item& operator[](Position at) const { return items_[at]; }
  bool repeats(Position at) const { return items_[at].first != at; }

  std::vector<Position> leaves() const {
    std::vector<Position> found;
    for (Position at = 0; at < items_.size(); ++at) {
      if (items_[at].type->kind == Kind::kLeaf && !repeats(at)) {
        found.push_back(at);
      }
    }
    return found;
  }

  std::string path(Position at) const {
    if (at == 0) {
      return {};
    }
    const Item& item = items_[at];
    std::string text = path(item.parent);
    const std::string part = step(at, "");
    if (!part.empty() || item.key.type != nullptr) {
      append_text(text, text.empty() ? "" : ".");
      append_text(text, part);
    }
    return text;
  }

  /// The name, key or position that leads from a node's parent to it.
  std::string step(Position at, std::string_view quote) const {
    const Item& item = items_[at];
    const NodeType& parent = *items_[item.parent].type;
    std::string text;
    if (parent.names != nullptr) {
      text = parent.names[item.index];
    } else if (!parent.optional && parent.kind != Kind::kChoice && !append(text, item.key, quote)) {
      append_number(text, item.index);
    }
    return text;
  }

  Label label(Position at) const {
    const Item& item = items_[items_[at].first];
    const NodeType& type = *item.type;
    if (type.kind == Kind::kChoice) {
      return {type.name, Label::kChoice, type.children[item.count]->name, item.count};
    }
    if (type.kind == Kind::kRange) {
      const Label::Form form = type.optional ? Label::kOptional : Label::kSequence;
      return {type.name, form, type.children[0]->name, item.count};
    }
    if (type.kind == Kind::kRecord && type.names == nullptr) {
      return {type.name, Label::kSequence, {}, type.child_count};
    }
    return {type.name, Label::kSingle, {}, 0};
  }

  std::vector<std::string> keys(Position at) const {
    std::vector<std::string> found;
    for (Position child = at + 1; child < items_[at].end; child = items_[child].end) {
      found.push_back(step(child, "\""));
    }
    return found;
  }

  void print(std::string& out, Position at) const {
    const Item& item = items_[at];
    const NodeType& type = *item.type;
    if (repeats(at)) {
      out += join({"<same as ", path(item.first), ">"});
    } else if (type.kind == Kind::kLeaf) {
      out += '*';
    } else if (type.kind == Kind::kStatic) {
      if (!append(out, item.data, "\"")) {
        out += "<static>";
      }
    } else if (type.optional && item.count == 0) {
      out += "none";
    } else if (type.optional || type.kind == Kind::kChoice) {
      print(out, at + 1);
    } else {
      print_children(out, at);
    }
  }

 private:
  static bool append(std::string& out, const Value& value, std::string_view quote) {
    return value.stored != nullptr && value.type->append(out, value.stored, quote);
  }

  void print_children(std::string& out, Position at) const {
    const Item& item = items_[at];
    const NodeType& type = *item.type;
    const bool labelled = type.names != nullptr || type.key != nullptr;
    const std::string_view brackets = labelled ? "{}" : type.kind == Kind::kRange ? "[]" : "()";
    if (type.names != nullptr) {
      out += type.name;
    }
    if (std::string data; append(data, item.data, "\"")) {
      out += join({"<", data, ">"});
    }
    out += brackets[0];
    for (Position child = at + 1; child < item.end; child = items_[child].end) {
      const std::string name = labelled ? step(child, "\"") : std::string();
      out += join({child == at + 1 ? "" : ", ", name, name.empty() ? "" : ": "});
      print(out, child);
    }
    out += brackets[1];
  }

  Value read_value(const ValueType* type) {
    if (type == nullptr || type->storage == ValueType::kNothing) {
      return {type, nullptr};
    }
    const std::uint64_t& word = encoding_.words[next_word_++];
    return {type, type->storage == ValueType::kWord ? &word : encoding_.boxes[word].value.get()};
  }

  // The recursion is as deep as that of the flatten that wrote the encoding.
  void read(const Item& item) {
    const Position at = items_.size();
    const NodeType& type = *item.type;
    items_.push_back(item);
    items_[at].first = at;
    const std::size_t visit = type.shared ? encoding_.words[next_word_++] : kNoIdentity;
    if (visit == kFirstVisit) {
      first_visits_.push_back(at);
    }
    if (visit >= kRepeat) {
      items_[at].first = first_visits_[visit - kRepeat];
    } else if (type.kind == Kind::kRange) {
      items_[at].data = read_value(type.data);
      items_[at].count = encoding_.words[next_word_++];
      for (std::size_t i = 0; i < items_[at].count; ++i) {
        read({type.children[0], at, i, read_value(type.key)});
      }
    } else if (type.kind == Kind::kChoice) {
      items_[at].count = encoding_.words[next_word_++];
      read({type.children[items_[at].count], at, 0, {}});
    } else {
      for (std::size_t i = 0; i < type.child_count; ++i) {
        read({type.children[i], at, i, {}});
      }
      items_[at].data = read_value(type.data);
    }
    items_[at].end = items_.size();
  }

  const Encoding& encoding_;
  std::size_t next_word_ = 0;
  std::vector<Item> items_;
  std::vector<Position> first_visits_;
};

template <class Position>
bool same_keys(const Outline<Position>& a, Position in_a, const Outline<Position>& b,
               Position in_b) {
  if (a[in_a].count != b[in_b].count) {
    return false;
  }
  if (a[in_a].type->key != b[in_b].type->key) {
    return a.keys(in_a) == b.keys(in_b);
  }
  for (Position i = in_a + 1, j = in_b + 1; i < a[in_a].end; i = a[i].end, j = b[j].end) {
    if (!a[i].key.equals(b[j].key)) {
      return false;
    }
  }
  return true;
}

inline bool types_correspond(const NodeType& a, const NodeType& b) {
  if (a.kind != b.kind || a.child_count != b.child_count ||
      (a.key == nullptr) != (b.key == nullptr)) {
    return false;
  }
  return a.names == nullptr || b.names == nullptr ||
         std::equal(a.names, a.names + a.child_count, b.names);
}

template <class Position>
void match_outlines(const Comparison& trees, const Outline<Position>& a, Position in_a,
                    const Outline<Position>& b, Position in_b, std::vector<Position>& partners) {
  const NodeType& type = *a[in_a].type;
  if (!type.holds_leaf && !b[in_b].type->holds_leaf) {
    return;
  }
  const bool correspond = types_correspond(type, *b[in_b].type);
  if (correspond && (a.repeats(in_a) || b.repeats(in_b))) {
    if (!a.repeats(in_a) || !b.repeats(in_b) || partners[a[in_a].first] != b[in_b].first) {
      fail_on_sharing(trees, a.path(in_a), a.repeats(in_a), b.repeats(in_b));
    }
    return;
  }
  if (correspond && type.key != nullptr && !detail::same_keys(a, in_a, b, in_b)) {
    detail::fail_on_keys(trees, a.path(in_a), a.keys(in_a), b.keys(in_b));
  }
  if (!correspond || a[in_a].count != b[in_b].count) {
    fail_to_match(trees, a.path(in_a), describe(a.label(in_a)), describe(b.label(in_b)));
  }
  partners[in_a] = in_b;
  for (Position i = in_a + 1, j = in_b + 1; i < a[in_a].end; i = a[i].end, j = b[j].end) {
    detail::match_outlines(trees, a, i, b, j, partners);
  }
}

/// Throws `TreeError`, naming the path, unless the leaves of `a` and `b` correspond one to one.
/// Static data is not compared. The names are as the message has them, such as "the primal".
template <class Position = std::size_t>
void require_same_shape(std::string_view op, const Structure& a, std::string_view a_name,
                        const Structure& b, std::string_view b_name) {
  const Encoding& encoding = StructureAccess::encoding(a);
  if (&StructureAccess::root(op, a) == &StructureAccess::root(op, b) && encoding.boxes.empty() &&
      encoding.words == StructureAccess::encoding(b).words) {
    return;
  }
  const Outline<Position> outline(op, a);
  std::vector<Position> partners(outline[0].end);
  detail::match_outlines<Position>({op, a_name, b_name}, outline, 0, Outline<Position>(op, b), 0,
                                   partners);
}

}  // namespace detail

template <class Position>
std::string Structure::path(std::size_t leaf) const {
  const detail::Outline<Position> outline("tree::Structure::path", *this);
  if (leaf >= size_) {
    detail::fail({"tree::Structure::path: there is no leaf ", std::to_string(leaf),
                  " in a tree of ", std::to_string(size_)});
  }
  return outline.path(outline.leaves()[leaf]);
}

template <class Position>
std::vector<std::string> Structure::paths() const {
  const detail::Outline<Position> outline("tree::Structure::paths", *this);
  std::vector<std::string> result;
  result.reserve(size_);
  for (const Position at : outline.leaves()) {
    result.push_back(outline.path(at));
  }
  return result;
}

template <class Position>
std::string Structure::to_string() const {
  std::string text;
  detail::Outline<Position>("tree::Structure::to_string", *this).print(text, 0);
  return text;
}

}  // namespace tendril::tree
