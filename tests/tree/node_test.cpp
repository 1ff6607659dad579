// Making types into trees: reflection, TENDRIL_FIELDS, Node and Static.

#include <array>
#include <cstddef>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_set>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree.hpp>

#include "support/catch.hpp"
#include "tree/toy_leaf.hpp"

namespace tendril::testing {
namespace {

/// Types from a library that cannot be edited.
class Scaled {
 public:
  Scaled(Toy value, std::string unit) : value_(std::move(value)), unit_(std::move(unit)) {}
  Toy value() const { return value_; }
  const std::string& unit() const { return unit_; }

 private:
  Toy value_;
  std::string unit_;
};

template <class T>
struct Bag {
  std::vector<T> items;
  int surplus = 0;
};

template <class T>
struct Variable {
  std::shared_ptr<T> cell;
};

struct Handle {
  std::shared_ptr<int> number;
};

class Seconds {
 public:
  explicit Seconds(int count) : count_(count) {}
  bool operator==(const Seconds&) const = default;

 private:
  int count_;
};

}  // namespace
}  // namespace tendril::testing

namespace tendril::tree {

template <>
struct Node<testing::Scaled> {
  static constexpr std::array<std::string_view, 1> names{"value"};

  static auto children(const testing::Scaled& node) { return std::tuple(node.value()); }
  static const std::string& data(const testing::Scaled& node) { return node.unit(); }
  static testing::Scaled rebuild(const std::string& unit, testing::Toy value) {
    return {std::move(value), unit};
  }
};

template <class T>
struct Node<testing::Bag<T>> {
  static const std::vector<T>& children(const testing::Bag<T>& bag) { return bag.items; }
  static int data(const testing::Bag<T>& bag) { return bag.surplus; }
  static testing::Bag<T> rebuild(int surplus, std::size_t count, auto next) {
    testing::Bag<T> bag;
    for (int i = 0; i < static_cast<int>(count) + surplus; ++i) {
      bag.items.push_back(next());
    }
    return bag;
  }
};

template <class T>
struct Node<testing::Variable<T>> {
  static constexpr std::string_view names[] = {""};

  static const void* identity(const testing::Variable<T>& node) { return node.cell.get(); }
  static auto children(const testing::Variable<T>& node) { return std::tie(*node.cell); }
  static testing::Variable<T> rebuild(T value) { return {std::make_shared<T>(std::move(value))}; }
};

template <>
struct Node<testing::Handle> {
  static constexpr bool is_leaf = true;

  static const void* identity(const testing::Handle& leaf) { return leaf.number.get(); }
};

template <>
struct Node<testing::Seconds> {
  static constexpr bool is_static = true;
};

}  // namespace tendril::tree

namespace tendril::testing {
namespace {

template <class T>
tree::Structure structure_of(const T& tree) {
  return tree::flatten<Toy>(tree).definition;
}

TEST_CASE("a record Node gives names, children by value and static data") {
  const auto [leaves, definition] = tree::flatten(Scaled(Toy(1), "m"));
  CHECK(definition.to_string() == R"(Scaled<"m">{value: *})");
  CHECK(tree::unflatten(definition, leaves).unit() == "m");
  CHECK(definition != structure_of(Scaled(Toy(1), "s")));

  const Scaled sum = tree::map(add, Scaled(Toy(1), "m"), Scaled(Toy(2), "s"));
  CHECK(tree::equal(sum, Scaled(Toy(3), "m")));
  CHECK_FALSE(tree::equal(sum, Scaled(Toy(3), "s")));
}

TEST_CASE("a range Node is rebuilt child by child, and may not miscount") {
  const Bag<int> numbers =
      tree::map([](const Toy& toy) { return toy.value(); }, Bag<Toy>{{Toy(4)}});
  CHECK(numbers.items == std::vector{4});

  for (const int surplus : {1, -1}) {
    const Bag<Toy> bag{{Toy(1)}, surplus};
    const auto flat = tree::flatten(bag);
    const std::string_view message = "Node::rebuild of Bag must call next() exactly once";
    check_throws<TreeError>([&] { return tree::unflatten(flat.definition, flat.leaves); },
                            {message});
    check_throws<TreeError>([&] { return tree::map(twice, bag); }, {message});
  }
}

TEST_CASE("a Node with an identity is one input, unless a policy asks for each occurrence") {
  const Variable<Toy> weight{std::make_shared<Toy>(1)};
  const std::map<std::string, Variable<Toy>> model{{"input", weight}, {"output", weight}};
  CHECK(tree::paths(model) == Paths{"input"});
  CHECK(tree::paths<Variable<Toy>>(model) == Paths{"input", "output"});

  const auto doubled = tree::map(twice, model);
  CHECK(doubled.at("input").cell == doubled.at("output").cell);
  CHECK(doubled.at("input").cell->value() == 2);
  CHECK(weight.cell->value() == 1);
}

TEST_CASE("a declared leaf with an identity flattens once") {
  const Handle handle{std::make_shared<int>(1)};
  const auto [leaves, definition] = tree::flatten(std::pair(handle, handle));
  REQUIRE(leaves.size() == 1);
  const Handle other{std::make_shared<int>(2)};
  CHECK(tree::unflatten(definition, {other}).second.number == other.number);
}

class Counted {
 public:
  explicit Counted(int calls) : calls(calls) {}

  Counted doubled() const { return tree::map(twice, *this); }

  int calls;
  Toy weight{1};
  TENDRIL_FIELDS(weight)
};

class Sequence {
 public:
  std::vector<std::unique_ptr<Toy>> steps;
  TENDRIL_FIELDS(steps)

 private:
  Sequence() = default;
  friend Sequence make_sequence();
};

Sequence make_sequence() {
  Sequence sequence;
  sequence.steps.push_back(std::make_unique<Toy>(1));
  return sequence;
}

struct Biased : Layer {
  Toy gain;
  TENDRIL_FIELDS(w, this->b, gain)
};

TEST_CASE("members that TENDRIL_FIELDS does not list are copied, and not compared") {
  CHECK(Counted(5).doubled().calls == 5);
  const auto [leaves, definition] = tree::flatten(Counted(5));
  CHECK(tree::unflatten(definition, leaves).calls == 5);
  CHECK(definition == structure_of(Counted(6)));
}

TEST_CASE("TENDRIL_FIELDS serves classes that cannot be copied, local ones and inherited members") {
  CHECK(values_of(tree::map(twice, make_sequence())) == Values{2});

  class Local {
   public:
    explicit Local(std::unique_ptr<Toy> toy) : toy_(std::move(toy)) {}

   private:
    std::unique_ptr<Toy> toy_;
    TENDRIL_FIELDS(toy_)
  };
  CHECK(values_of(tree::map(twice, Local(std::make_unique<Toy>(2)))) == Values{4});

  const Biased biased{layer(1, 2), Toy(3)};
  CHECK(tree::paths(biased) == Paths{"w", "b", "gain"});
  CHECK(values_of(tree::map(twice, biased)) == Values{2, 4, 6});
}

TEST_CASE("a reference member is read through") {
  struct View {
    Toy& toy;
    TENDRIL_FIELDS(toy)
  };
  Toy toy(1);
  CHECK(values_of(tree::leaves(View{toy})) == Values{1});
  CHECK(toy.value() == 1);
}

#define EIGHT(p) p##0, p##1, p##2, p##3, p##4, p##5, p##6, p##7
#define SIXTY_FOUR EIGHT(a), EIGHT(b), EIGHT(c), EIGHT(d), EIGHT(e), EIGHT(f), EIGHT(g), EIGHT(h)

struct Widest {
  int SIXTY_FOUR;
};

struct TooWide {
  int SIXTY_FOUR, more;
};

TEST_CASE("an aggregate of 64 fields gives them all, with their names") {
  Widest widest{};
  std::get<63>(tree::detail::fields_of(widest)) = 7;
  CHECK(widest.h7 == 7);
  CHECK(tree::detail::field_names<Widest>[0] == "a0");
  CHECK(tree::detail::field_names<Widest>[63] == "h7");
  CHECK(tree::leaves<int>(widest).back() == 7);
}

struct WithBase : Layer {};
struct WithArray {
  Toy toys[2];
};
struct WithReference {
  const Toy& toy;
};
struct WithBits {
  int low : 4;
};
struct WithUnion {
  union {
    int integer;
    float real;
  };
};
struct Inheriting : Counted {
  Toy more;
};
struct Virtual {
  virtual ~Virtual() = default;
  Toy toy;
  TENDRIL_FIELDS(toy)
};
struct Recursive {
  std::vector<Recursive> inner;
  std::map<double, Static<float>> table;
};
struct RecursiveWithFloat {
  std::unique_ptr<RecursiveWithFloat> next;
  std::optional<std::variant<int, float>> number;
};

static_assert(tree::Tree<int> && tree::Tree<const Layer&> && tree::Tree<Recursive>);
static_assert(tree::Tree<Static<std::function<void()>>> && tree::Tree<Static<WithUnion>>);
static_assert(tree::Tree<Virtual> && tree::Tree<Seconds>);
static_assert(!tree::Tree<std::vector<std::function<void()>>> && !tree::Tree<Toy*>);
static_assert(!tree::Tree<WithBase> && !tree::Tree<WithArray> && !tree::Tree<WithReference>);
static_assert(!tree::Tree<WithBits> && !tree::Tree<WithUnion> && !tree::Tree<TooWide>);
static_assert(!tree::Tree<Inheriting> && !tree::Tree<std::unique_ptr<Virtual>>);
static_assert(!tree::Tree<void> && !tree::Tree<std::ostream&>);
static_assert(tree::detail::holds_bare_float<double>);
static_assert(tree::detail::holds_bare_float<RecursiveWithFloat>);
static_assert(!tree::detail::holds_bare_float<Recursive>);

TEST_CASE("Static converts to and from its value") {
  Static<double> step = 0.5;
  const double doubled = 2 * step;
  CHECK(doubled == 1.0);
  step = 2;
  CHECK(step.value() == 2.0);
  CHECK((step == 2.0 && step == Static(2.0)));

  const Static<std::string> text = "abc";
  CHECK(text->size() == 3);
  const Static<std::function<int(int)>> negate = [](int n) { return -n; };
  CHECK(negate(2) == -2);
}

TEST_CASE("static data is compared by value where it can be, else by identity") {
  const auto same = [](const auto& a, const auto& b) {
    const bool equal = structure_of(a) == structure_of(b);
    CHECK(equal == tree::equal(a, b));
    CHECK((!equal || structure_of(a).hash() == structure_of(b).hash()));
    return equal;
  };
  const double nan = std::numeric_limits<double>::quiet_NaN();
  CHECK(same(nan, nan));
  CHECK_FALSE(same(0.0, -0.0));
  CHECK(same(Seconds(1), Seconds(1)));
  CHECK_FALSE(same(Seconds(1), Seconds(2)));

  const std::string text = "text";
  CHECK(same(text.c_str(), static_cast<const char*>("text")));
  CHECK_FALSE(same(text.c_str(), static_cast<const char*>(nullptr)));

  using Frozen = Static<std::vector<Toy>>;
  CHECK(same(Frozen({Toy(1)}), Frozen({Toy(1)})));
  CHECK_FALSE(same(Frozen({Toy(1)}), Frozen({Toy(2)})));

  using Callback = Static<std::function<Toy(const Toy&)>>;
  const Callback callback = twice;
  CHECK(same(callback, Callback(callback)));
  CHECK_FALSE(same(callback, Callback(twice)));
}

TEST_CASE("definitions print, and are keys that tell types, shapes and static data apart") {
  std::ostringstream stream;
  stream << tree::flatten(layer(1, 2)).definition;
  CHECK(stream.str() == "Layer{w: *, b: *}");

  const std::vector<tree::Structure> distinct{structure_of(1),
                                              structure_of(2),
                                              structure_of(1U),
                                              structure_of(std::string("a")),
                                              structure_of(std::string("b")),
                                              structure_of(std::vector<Toy>()),
                                              structure_of(std::vector{Toy(1)})};
  std::unordered_set<tree::Structure> set(distinct.begin(), distinct.end());
  set.insert(structure_of(std::vector{Toy(2)}));
  CHECK(set.size() == distinct.size());

  std::unordered_set<std::size_t> hashes;
  for (const tree::Structure& structure : distinct) {
    hashes.insert(structure.hash());
  }
  CHECK(hashes.size() == distinct.size());
}

}  // namespace
}  // namespace tendril::testing
