// expect: holds leaves of another type than the one named

#include <utility>

#include <tendril/tree.hpp>

struct Leaf {
  int value;
};

template <>
struct tendril::tree::Node<Leaf> {
  static constexpr bool is_leaf = true;
};

auto flatten(const std::pair<double, Leaf>& pair) { return tendril::tree::flatten<double>(pair); }
