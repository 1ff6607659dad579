// Trees that differ, share, loop or nest too deeply.

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree.hpp>

#include "support/catch.hpp"
#include "tree/toy_leaf.hpp"

namespace tendril::testing {
namespace {

struct Part {
  std::optional<Toy> b = {};
  std::map<std::string, Toy> named = {};
  std::variant<int, Toy> choice = 0;
  std::vector<std::shared_ptr<Toy>> cells = {};
  std::vector<int> sizes = {};
};

struct Net {
  std::vector<Part> layers;
};

Net net_with(const Part& part) { return {{Part(), part}}; }

void match(const tree::Structure& a, const tree::Structure& b) {
  tree::detail::require_same_shape("jvp", a, "the first", b, "the second");
}

/// Checks that every way of matching two trees tells the same `difference`.
void check_difference(const Net& a, const Net& b, const std::string& difference) {
  const std::string message = ": the trees differ at " + difference;
  check_throws<TreeError>([&] { return tree::map(add, a, b); }, {"tree::map" + message});
  check_throws<TreeError>([&] { tree::for_each(add, a, b); }, {"tree::for_each" + message});
  const auto first = tree::flatten(a).definition;
  const auto second = tree::flatten(b).definition;
  check_throws<TreeError>([&] { match(first, second); }, {"jvp" + message});
  CHECK(first != second);
  CHECK_FALSE(tree::equal(a, b));
}

TEST_CASE("a mismatch names the path and what each tree has there") {
  const Toy toy(1);
  check_difference(net_with({.b = toy}), net_with({}),
                   "layers.1.b: the first has a tensor, the second an empty optional");
  check_difference(net_with({}), Net{{Part()}},
                   "layers: the first has a vector of 2, the second a vector of 1");
  check_difference(Net(), net_with({}),
                   "layers: the first has an empty vector, the second a vector of 2");
  check_difference(net_with({.named = {{"a", toy}}}), net_with({.named = {{"b", toy}}}),
                   R"(layers.1.named: the first has the key "a", the second does not)");
  check_difference(net_with({.named = {{"a", toy}}}), net_with({.named = {{"a", toy}, {"b", toy}}}),
                   R"(layers.1.named: the second has the key "b", the first does not)");
  check_difference(net_with({}), net_with({.choice = toy}),
                   "layers.1.choice: the first has a number (alternative 0), the second a tensor "
                   "(alternative 1)");
  check_difference(net_with({.cells = {nullptr}}), net_with({.cells = {std::make_shared<Toy>(1)}}),
                   "layers.1.cells.0: the first has an empty pointer, the second a tensor");
}

TEST_CASE("a mismatch at the root, or in a later tree, says so") {
  const std::vector<Toy> one{Toy(1)};
  check_throws<TreeError>(
      [&] { tree::for_each([](const auto&...) {}, one, one, std::vector<Toy>()); },
      {"differ at the root: the first has a vector of 1, the third an empty vector"});
}

TEST_CASE("trees that share differently do not match") {
  const auto x = std::make_shared<Toy>(1);
  const auto y = std::make_shared<Toy>(1);
  check_difference(net_with({.cells = {x, x}}), net_with({.cells = {x, y}}),
                   "layers.1.cells.1: the first has a node shared with an earlier place, the "
                   "second a node of its own");
  check_difference(net_with({.cells = {x, y}}), net_with({.cells = {y, y}}),
                   "layers.1.cells.1: the first has a node of its own, the second a node shared");
  check_difference(net_with({.cells = {x, y, x}}), net_with({.cells = {x, y, y}}),
                   "layers.1.cells.2: the first has a node shared with an earlier place, the "
                   "second one shared with another place");
}

TEST_CASE("shapes match whatever the static data, and across types") {
  const auto a = tree::flatten(net_with({.choice = 1, .sizes = {1, 2}})).definition;
  const auto b = tree::flatten(net_with({.choice = 2})).definition;
  CHECK(a != b);
  CHECK_NOTHROW(match(a, b));

  const Layer one = layer(1, 2);
  const auto tied = tree::flatten(std::tie(one)).definition;
  CHECK_NOTHROW(match(tied, tree::flatten(std::tuple(one)).definition));
  check_throws<TreeError>([&] { match(tied, tree::flatten(std::tuple(Toy(1))).definition); },
                          {"differ at 0: the first has a Layer, the second a tensor"});
}

TEST_CASE("a definition refuses a wrong count, a wrong index, and use after a move") {
  auto flat = tree::flatten(layer(1, 2));
  auto& definition = flat.definition;
  CHECK(definition.path(1) == "b");
  check_throws<TreeError>([&] { return definition.path(2); }, {"no leaf 2 in a tree of 2"});
  check_throws<TreeError>([&] { return tree::unflatten(definition, {Toy(1)}); },
                          {"tree::unflatten: the definition takes 2 leaves, but got 1"});
  check_throws<TreeError>([&] { return tree::unflatten(definition, {Toy(1), Toy(2), Toy(3)}); },
                          {"but got 3"});

  const tree::Structure taken = std::move(flat.definition);
  CHECK(taken.size() == 2);
  check_throws<TreeError>([&] { return tree::unflatten(definition, flat.leaves); }, {"moved from"});
  check_throws<TreeError>([] { return tree::Structure().to_string(); }, {"default-constructed"});
}

TEST_CASE("what is reached twice flattens once, and comes back shared but fresh") {
  const auto cell = std::make_shared<Toy>(1);
  const std::vector<std::shared_ptr<Toy>> cells{cell, std::make_shared<Toy>(2), nullptr, cell};
  const auto [leaves, definition] = tree::flatten(cells);
  CHECK(values_of(leaves) == Values{1, 2});

  int calls = 0;
  const auto count = [&](const Toy& toy) {
    ++calls;
    return toy;
  };
  for (const auto& result : {tree::unflatten(definition, leaves), tree::map(count, cells)}) {
    CHECK(result[0] == result[3]);
    CHECK(result[0] != result[1]);
    CHECK(result[0] != cell);
    CHECK(result[2] == nullptr);
  }
  CHECK(calls == 2);
}

TEST_CASE("one leaf in two places is two leaves, and an object is not its first member") {
  const Toy toy(1);
  CHECK(tree::leaves(std::pair(toy, toy)).size() == 2);

  const auto whole = std::make_shared<Layer>(layer(1, 2));
  const std::shared_ptr<Toy> first(whole, &whole->w);
  CHECK(values_of(tree::map(twice, std::pair(whole, first))) == Values{2, 4, 2});
}

struct Ring {
  Toy value;
  std::shared_ptr<Ring> next;
};

TEST_CASE("a cycle is an error that names both ends") {
  const auto second = std::make_shared<Ring>(Ring{Toy(2), nullptr});
  second->next = std::make_shared<Ring>(Ring{Toy(3), second});
  const Ring ring{Toy(1), second};
  const std::string cycle = ": the tree has a cycle: next.next.next leads back to next";
  check_throws<TreeError>([&] { return tree::flatten(ring); }, {"tree::flatten" + cycle});
  check_throws<TreeError>([&] { return tree::map(twice, ring); }, {"tree::map" + cycle});
  check_throws<TreeError>([&] { return tree::paths(ring); }, {"tree::paths" + cycle});
  check_throws<TreeError>([&] { return tree::equal(ring, ring); }, {"tree::equal" + cycle});
  second->next = nullptr;
}

/// Its copy constructor recurses, so a walk must find the depth before it copies.
template <std::size_t kPadding>
class Chain {
 public:
  explicit Chain(std::size_t links) {
    for (Chain* link = this; links > 1; --links) {
      link = &link->next_.emplace_back(1);
    }
  }
  Chain(const Chain&) = default;
  Chain(Chain&&) noexcept = default;
  Chain& operator=(Chain&&) noexcept = default;
  ~Chain() {
    while (!next_.empty()) {
      std::vector<Chain> rest = std::move(next_[0].next_);
      next_ = std::move(rest);
    }
  }

 private:
  Toy value_{1};
  std::vector<Chain> next_;
  std::array<char, kPadding> padding_{};
  TENDRIL_FIELDS(value_, next_)
};

TEST_CASE("a deep tree works up to the limit, and is an error beyond it") {
  const Chain<1> deep(300);
  const auto [leaves, definition] = tree::flatten(deep);
  CHECK(tree::equal(tree::unflatten(definition, leaves), deep));
  CHECK(values_of(tree::map(twice, deep)) == Values(300, 2));
  CHECK(definition.path(2) == "next_.0.next_.0.value_");
  CHECK(values_of(Chain<1>(1000)).size() == 1000);
  check_throws<TreeError>([] { return values_of(Chain<1>(1001)); }, {"nested too deeply"});

  const Chain<1> too_deep(200000);
  check_throws<TreeError>([&] { return tree::flatten(too_deep); }, {"nested too deeply"});
  check_throws<TreeError>([&] { return tree::map(twice, too_deep); }, {"nested too deeply"});
  check_throws<TreeError>([&] { return tree::equal(too_deep, too_deep); }, {"nested too deeply"});
}

TEST_CASE("a tree of few but large levels is an error before the stack runs out") {
  const Chain<32768> large(900);
  check_throws<TreeError>([&] { return tree::map(twice, large); }, {"nested too deeply"});
}

struct Unmovable {
  Unmovable() = default;
  // NOLINTNEXTLINE(bugprone-exception-escape,performance-noexcept-move-constructor)
  Unmovable(const Unmovable& /*other*/) { throw std::runtime_error("no copies"); }
};

TEST_CASE("a variant that lost its value is an error") {
  std::vector<std::variant<Toy, Unmovable>> choices{Toy(1)};
  CHECK_THROWS(choices[0].emplace<1>(Unmovable()));
  REQUIRE(choices[0].valueless_by_exception());
  check_throws<TreeError>([&] { return tree::leaves(choices); },
                          {"tree::leaves: the variant at 0 holds no value"});
}

}  // namespace
}  // namespace tendril::testing
