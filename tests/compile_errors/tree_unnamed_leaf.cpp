// expect: this type holds no leaf, so name the leaf type

#include <tendril/tree.hpp>

auto flatten(int number) { return tendril::tree::flatten(number); }
