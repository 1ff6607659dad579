// Uses trees without the compiled library.

#include <exception>
#include <iostream>
#include <vector>

#include <tendril/tree.hpp>

struct Weight {
  int grams;
};

template <>
struct tendril::tree::Node<Weight> {
  static constexpr bool is_leaf = true;
};

struct Parcel {
  Weight box;
  std::vector<Weight> contents;
};

int main() {
  try {
    const Parcel parcel{.box = {1}, .contents = {{2}, {3}}};
    const Parcel doubled = tendril::tree::map([](Weight w) { return Weight{2 * w.grams}; }, parcel);
    return doubled.contents[1].grams == 6 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
