// What map and the other walks hand to their function, and the types that come back.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree.hpp>

#include "support/catch.hpp"
#include "tree/toy_leaf.hpp"

namespace {
std::size_t allocations = 0;
}  // namespace

void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(size == 0 ? 1 : size);
}
void* operator new(std::size_t size) {
  void* memory = operator new(size, std::nothrow);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace tendril::testing {
namespace {

struct Net {
  std::vector<Layer> layers;
  std::optional<Toy> gain;
  int depth = 0;
  std::vector<int> sizes = {};
};

long owners(const Toy& toy) { return toy.owners(); }
int value(const Toy& toy) { return toy.value(); }

TEST_CASE("map takes static data from its first tree, and does not compare it") {
  const Net first{{layer(1, 2)}, Toy(3), 1, {4, 5}};
  const Net second{{layer(10, 20)}, Toy(30), 2, {}};
  const Net sum =
      tree::map([](const auto& a, const auto& b, const auto& c) { return add(add(a, b), c); },
                first, second, second);
  CHECK(values_of(sum) == Values{21, 42, 63});
  CHECK(sum.depth == 1);
  CHECK(sum.sizes == std::vector{4, 5});
}

TEST_CASE("reduce and for_each_with_path walk several trees in step") {
  const auto dot = [](int sum, const Toy& a, const Toy& b) { return sum + a.value() * b.value(); };
  CHECK(tree::reduce(dot, 100, layer(1, 2), layer(3, 4)) == 111);

  std::string seen;
  tree::for_each_with_path(
      [&](const std::string& path, const Toy& a, const Toy& b) {
        seen += path + std::to_string(a.value()) + std::to_string(b.value());
      },
      layer(1, 2), layer(3, 4));
  CHECK(seen == "w13b24");
}

TEST_CASE("for_each allocates nothing, and map only its result") {
  const Net net{{layer(1, 2), layer(3, 4)}, Toy(5)};
  const std::size_t at_start = allocations;
  tree::for_each([](const Toy& /*a*/, const Toy& /*b*/) {}, net, net);
  const std::size_t after_for_each = allocations;
  const Net result = tree::map([](const Toy& a, const Toy& /*b*/) { return a; }, net, net);
  const std::size_t after_map = allocations;
  CHECK(after_for_each == at_start);
  CHECK(after_map == at_start + 1);
}

class Block {
 public:
  explicit Block(int first) : layers_{layer(first, first + 1)} {}

 private:
  std::vector<Layer> layers_;
  TENDRIL_FIELDS(layers_)
};

struct Owner {
  std::tuple<Block, std::optional<Toy>> parts;
  std::map<int, std::variant<Toy>> ordered;
  std::unordered_map<int, std::array<Toy, 1>> unordered;
  std::unique_ptr<Toy> pointer;
};

Owner make_owner() {
  return {{Block(1), Toy(3)}, {{0, Toy(4)}}, {{0, {Toy(5)}}}, std::make_unique<Toy>(6)};
}

TEST_CASE("the leaves of an lvalue are not copied, and those of an rvalue are handed over") {
  Owner owner = make_owner();
  std::vector<long> counts;
  tree::for_each([&](const Toy& toy) { counts.push_back(owners(toy)); }, owner);
  static_cast<void>(tree::map(
      [&](auto& toy) {
        static_assert(std::is_const_v<std::remove_reference_t<decltype(toy)>>);
        counts.push_back(owners(toy));
        return toy;
      },
      owner));
  owner = tree::map(
      [&](Toy toy) {
        counts.push_back(owners(toy));
        return toy;
      },
      std::move(owner));
  CHECK(counts == std::vector<long>(18, 1));
  CHECK(values_of(owner) == Values{1, 2, 3, 4, 5, 6});
}

TEST_CASE("a definition keeps no leaf alive, and unflatten moves only out of an rvalue container") {
  const Owner owner = make_owner();
  auto [leaves, definition] = tree::flatten(owner);
  const auto counts = [&] {
    std::vector<long> found;
    tree::for_each([&](const Toy& toy) { found.push_back(owners(toy)); }, owner);
    return found;
  };
  CHECK(counts() == std::vector<long>(6, 2));

  const Owner copied = tree::unflatten(definition, std::span<Toy>(leaves));
  CHECK(counts() == std::vector<long>(6, 3));
  const Owner moved = tree::unflatten(definition, std::move(leaves));
  CHECK(counts() == std::vector<long>(6, 3));
}

TEST_CASE("unflatten takes any sized range, or a braced list") {
  const auto definition = tree::flatten(layer(0, 0)).definition;
  CHECK(values_of(tree::unflatten(definition, {Toy(1), Toy(2)})) == Values{1, 2});
  CHECK(values_of(tree::unflatten(definition, std::list{Toy(3), Toy(4)})) == Values{3, 4});
}

TEST_CASE("what an rvalue tree only refers to is left as it was") {
  const auto take = [](Toy toy) { return toy; };
  const auto shared = std::make_shared<Toy>(1);
  Layer tied = layer(2, 3);
  auto result = tree::map(take, std::tuple<std::shared_ptr<Toy>, Layer&>(shared, tied));
  static_assert(std::same_as<decltype(result), std::tuple<std::shared_ptr<Toy>, Layer>>);
  CHECK(values_of(result) == Values{1, 2, 3});
  CHECK(values_of(std::tie(shared, tied)) == Values{1, 2, 3});

  const auto [leaves, definition] = tree::flatten(std::forward_as_tuple(tied, "text", twice));
  const auto [again, text, function] = tree::unflatten(definition, leaves);
  CHECK(values_of(again) == Values{2, 3});
  CHECK(std::string(text.data()) == "text");
  CHECK(function == &twice);
}

template <class Leaf>
struct Cell {
  Leaf state;
  std::vector<Cell> inner;
  int width;
};

template <class Leaf, std::size_t N>
struct Stack {
  std::array<Leaf, N> cells;
};

template <class Leaf, class Tag>
class Wrapped {
 public:
  explicit Wrapped(Leaf leaf) : leaf_(std::move(leaf)) {}
  const Leaf& leaf() const { return leaf_; }

 private:
  Leaf leaf_;
  TENDRIL_FIELDS(leaf_)
};

struct NeverDefined;

template <class Leaf>
using Everything =
    std::tuple<std::map<std::string, std::deque<Leaf>>, std::unordered_map<int, std::list<Leaf>>,
               std::pair<std::optional<Leaf>, std::variant<bool, Leaf>>,
               std::unique_ptr<Cell<Leaf>>, std::shared_ptr<const Stack<Leaf, 1>>,
               Wrapped<Leaf, NeverDefined>>;

TEST_CASE("map changes the leaf type through standard containers and class templates") {
  const Everything<Toy> toys(
      std::map<std::string, std::deque<Toy>>{{"a", {Toy(1)}}},
      std::unordered_map<int, std::list<Toy>>{{0, {Toy(2)}}}, std::pair(Toy(3), Toy(4)),
      std::make_unique<Cell<Toy>>(Cell<Toy>{Toy(5), {{Toy(6), {}, 0}}, 9}),
      std::make_shared<Stack<Toy, 1>>(Stack<Toy, 1>{{Toy(7)}}), Wrapped<Toy, NeverDefined>(Toy(8)));

  const auto texts = tree::map([](const Toy& toy) { return std::to_string(toy.value()); }, toys);
  static_assert(std::same_as<decltype(texts), const Everything<std::string>>);
  CHECK(tree::leaves<std::string>(texts) == Paths{"1", "2", "3", "4", "5", "6", "7", "8"});
  CHECK(std::get<3>(texts)->width == 9);
  CHECK(std::get<5>(texts).leaf() == "8");
}

TEST_CASE("trees with different leaf types are walked together") {
  const Cell<Toy> toys{Toy(1), {{Toy(2), {}, 0}}, 0};
  const Cell<double> scales{10, {{100, {}, 0}}, 0};
  const auto scale = [](const Toy& toy, double by) {
    return Toy(toy.value() * static_cast<int>(by));
  };
  CHECK(values_of(tree::map<double>(scale, toys, scales)) == Values{10, 200});
}

struct Convertible {
  int number;

  operator Toy() const { return Toy(number); }
};

TEST_CASE("in a struct that is no template, a result converts to the field's type") {
  const Layer result =
      tree::map([](const Toy& toy) { return Convertible{-2 * toy.value()}; }, layer(1, 2));
  CHECK(values_of(result) == Values{-2, -4});
}

struct Integers {
  template <class T>
  static constexpr bool is_leaf = std::is_same_v<T, int>;
};

TEST_CASE("a leaf policy chooses the leaves, and the rest is carried") {
  const Net net{{layer(1, 2)}, std::nullopt, 3, {4}};
  CHECK(tree::paths<Integers>(net) == Paths{"depth", "sizes.0"});
  CHECK(tree::paths<Layer>(net) == Paths{"layers.0"});

  const auto [leaves, definition] = tree::flatten<Integers>(net);
  CHECK(leaves == std::vector{3, 4});
  const Net changed = tree::unflatten(definition, {30, 40});
  CHECK(changed.depth == 30);
  CHECK(values_of(changed) == Values{1, 2});
  CHECK(tree::map<Integers>([](int n) { return -n; }, net).sizes == std::vector{-4});
  CHECK(tree::map(value, std::vector{Toy(5)}) == std::vector{5});
}

TEST_CASE("a map keeps a comparator that has state, and a long array its elements") {
  using Order = bool (*)(int, int);
  std::map<int, Toy, Order> map(+[](int a, int b) { return a > b; });
  map.emplace(1, 1);
  map.emplace(2, 2);
  CHECK(values_of(tree::map(twice, map)) == Values{4, 2});
  const auto [leaves, definition] = tree::flatten(map);
  CHECK(tree::unflatten(definition, leaves).begin()->first == 2);

  std::array<int, 100> numbers{};
  numbers[99] = 7;
  CHECK(tree::map<int>([](int n) { return n + 1; }, numbers)[99] == 8);
}

}  // namespace
}  // namespace tendril::testing
