#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <tendril/tree.hpp>

namespace tendril::testing {

/// A leaf as awkward as a tensor: reference-counted, with no default constructor, and with an `==`
/// that gives another leaf. A moved-from one reads as `kMoved`.
class Toy {
 public:
  static constexpr int kMoved = -1;

  explicit Toy(int value) : value_(std::make_shared<int>(value)) {}

  int value() const { return value_ ? *value_ : kMoved; }
  long owners() const { return value_.use_count(); }

  Toy operator==(const Toy& other) const { return Toy(value() == other.value() ? 1 : 0); }

 private:
  std::shared_ptr<int> value_;
};

inline Toy add(const Toy& a, const Toy& b) { return Toy(a.value() + b.value()); }
inline Toy twice(const Toy& toy) { return Toy(2 * toy.value()); }

struct Layer {
  Toy w, b;
};

inline Layer layer(int w, int b) { return {Toy(w), Toy(b)}; }

}  // namespace tendril::testing

template <>
struct tendril::tree::Node<tendril::testing::Toy> {
  static constexpr bool is_leaf = true;
  static constexpr std::string_view name = "tensor";

  static bool equal(const testing::Toy& a, const testing::Toy& b) { return a.value() == b.value(); }
};

namespace tendril::testing {

using Values = std::vector<int>;
using Paths = std::vector<std::string>;

template <class T>
Values values_of(const T& tree) {
  Values values;
  tree::for_each([&](const Toy& toy) { values.push_back(toy.value()); }, tree);
  return values;
}

}  // namespace tendril::testing
