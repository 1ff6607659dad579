// One corpus of trees, each run through every function.

#include <array>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include <tendril/tree.hpp>

#include "support/catch.hpp"
#include "tree/toy_leaf.hpp"

namespace tendril::testing {
namespace {

/// What the functions made of one tree. Its leaves count up from 1.
struct Outcome {
  Values leaves, flattened, visited, rebuilt, moved_through, added;
  Paths paths, defined_paths, mapped_paths;
  std::string text;
  std::size_t size = 0;
  int sum = 0;
  bool rebuilt_is_equal = false;
  bool added_is_equal = false;
  bool keeps_definition = false;
};

Values numbers_in(const std::vector<Toy>& leaves) { return values_of(leaves); }
int accumulate(int sum, const Toy& toy) { return sum + toy.value(); }

struct NotePath {
  Paths& paths;

  Toy operator()(const std::string& path, const Toy& toy) const {
    paths.push_back(path);
    return toy;
  }
};

template <class T>
Outcome run(const T& tree) {
  Outcome outcome;
  const auto [leaves, definition] = tree::flatten<Toy>(tree);
  outcome.flattened = numbers_in(leaves);
  outcome.leaves = numbers_in(tree::leaves<Toy>(tree));
  outcome.visited = values_of(tree);
  outcome.paths = tree::paths(tree);
  outcome.defined_paths = definition.paths();
  outcome.text = definition.to_string();
  outcome.size = definition.size();
  outcome.sum = tree::reduce(accumulate, 0, tree);

  T rebuilt = tree::unflatten(definition, std::span<const Toy>(leaves));
  outcome.rebuilt = values_of(rebuilt);
  outcome.rebuilt_is_equal = tree::equal(rebuilt, tree);

  const T added = tree::map(add, std::move(rebuilt), tree);
  outcome.added = values_of(added);
  outcome.added_is_equal = tree::equal(added, tree);

  auto again = tree::flatten<Toy>(tree::map_with_path(NotePath{outcome.mapped_paths}, tree));
  outcome.keeps_definition =
      again.definition == definition && again.definition.hash() == definition.hash();
  tree::detail::require_same_shape("test", definition, "one", again.definition, "the other");
  outcome.moved_through = values_of(tree::unflatten(again.definition, std::move(again.leaves)));
  return outcome;
}

void check(const Outcome& outcome, const Paths& paths, const std::string& text) {
  INFO(text);
  const int count = static_cast<int>(paths.size());
  Values values;
  Values doubled;
  for (int i = 1; i <= count; ++i) {
    values.push_back(i);
    doubled.push_back(2 * i);
  }
  CHECK(outcome.text == text);
  CHECK(outcome.size == paths.size());
  CHECK(outcome.leaves == values);
  CHECK(outcome.flattened == values);
  CHECK(outcome.visited == values);
  CHECK(outcome.rebuilt == values);
  CHECK(outcome.moved_through == values);
  CHECK(outcome.added == doubled);
  CHECK(outcome.paths == paths);
  CHECK(outcome.defined_paths == paths);
  CHECK(outcome.mapped_paths == paths);
  CHECK(outcome.sum == count * (count + 1) / 2);
  CHECK(outcome.rebuilt_is_equal);
  CHECK(outcome.added_is_equal == paths.empty());
  CHECK(outcome.keeps_definition);
}

struct Net {
  std::vector<Layer> layers;
  std::optional<Toy> gain;
  int depth;
};

TEST_CASE("a bare leaf, and a value with no leaf, are trees") {
  check(run(Toy(1)), {""}, "*");
  check(run(7), {}, "7");
  check(run(std::tuple<>()), {}, "()");
}

TEST_CASE("a struct is walked by field, and empty parts round-trip") {
  check(run(Net{{layer(1, 2), layer(3, 4)}, Toy(5), 2}),
        {"layers.0.w", "layers.0.b", "layers.1.w", "layers.1.b", "gain"},
        "Net{layers: [Layer{w: *, b: *}, Layer{w: *, b: *}], gain: *, depth: 2}");
  check(run(Net{{}, std::nullopt, -1}), {}, "Net{layers: [], gain: none, depth: -1}");
}

TEST_CASE("sequences, pairs and tuples are walked by position") {
  using Sequences = std::tuple<std::array<Toy, 2>, std::deque<Toy>,
                               std::pair<std::list<Toy>, std::array<Toy, 0>>>;
  check(run(Sequences({Toy(1), Toy(2)}, {Toy(3)}, {{Toy(4), Toy(5)}, {}})),
        {"0.0", "0.1", "1.0", "2.0.0", "2.0.1"}, "([*, *], [*], ([*, *], []))");
}

TEST_CASE("maps are walked in key order, unordered ones too") {
  struct Maps {
    std::unordered_map<std::string, Toy> named;
    std::map<int, Toy, std::greater<>> descending;
    std::map<std::pair<int, int>, Toy> unprintable;
  };
  const Maps maps{{{"b", Toy(2)}, {"d", Toy(4)}, {"a", Toy(1)}, {"c", Toy(3)}},
                  {{-1, Toy(6)}, {10, Toy(5)}},
                  {{{4, 4}, Toy(7)}}};
  check(run(maps),
        {"named.a", "named.b", "named.c", "named.d", "descending.10", "descending.-1",
         "unprintable.0"},
        R"(Maps{named: {"a": *, "b": *, "c": *, "d": *}, descending: {10: *, -1: *}, )"
        "unprintable: {0: *}}");
}

TEST_CASE("pointers and variants add nothing to a path, and a struct may hold itself") {
  struct Branch {
    std::variant<std::monostate, Toy, int, Toy> value;
    std::vector<Branch> twigs;
    std::unique_ptr<Branch> next;
    std::shared_ptr<const Toy> bud;
  };
  Branch root{decltype(Branch::value)(std::in_place_index<3>, 1), {}, nullptr, nullptr};
  root.twigs.push_back({9, {}, nullptr, std::make_shared<Toy>(2)});
  root.next = std::make_unique<Branch>(Branch{{}, {}, nullptr, std::make_shared<Toy>(3)});
  root.bud = root.next->bud;
  check(run(root), {"value", "twigs.0.bud", "next.bud"},
        "Branch{value: *, twigs: [Branch{value: 9, twigs: [], next: none, bud: *}], "
        "next: Branch{value: <static>, twigs: [], next: none, bud: *}, bud: <same as next.bud>}");
}

enum class Mode { kTrain, kEvaluate };

TEST_CASE("static data is carried through") {
  struct Settings {
    const std::string name;
    const char* note;
    Mode mode;
    Toy (*activation)(const Toy&);
    std::vector<bool> mask;
    long double scale;
    Static<double> step;
    Static<std::function<int()>> callback;
    Static<Toy> frozen;
    Toy weight;
  };
  const Settings settings{"a name too long for the string's own buffer",
                          "note",
                          Mode::kEvaluate,
                          twice,
                          {true, false},
                          0.25L,
                          0.1,
                          [] { return 1; },
                          Toy(9),
                          Toy(1)};
  check(run(settings), {"weight"},
        R"(Settings{name: "a name too long for the string's own buffer", note: "note", mode: 1, )"
        "activation: <static>, mask: [true, false], scale: 0.25, step: 0.1, callback: <static>, "
        "frozen: <static>, weight: *}");
}

class Encoder {
 public:
  Encoder(int first, const int& width) : stem_(first), width_(width) {}

 private:
  Toy stem_;
  const int& width_;
  TENDRIL_FIELDS(stem_, width_)
};

class Model : public Encoder {
 public:
  explicit Model(const int& depth) : Encoder(1, depth), depth(depth), inner(4, depth) {}

  Toy heads[2][1] = {{Toy(2)}, {Toy(3)}};
  const int depth;
  Encoder inner;
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): each class lists its own.
  TENDRIL_FIELDS(tree::base<Encoder>(this), heads, depth, inner);
};

TEST_CASE("TENDRIL_FIELDS reaches private members, bases, C arrays and references") {
  const int width = 8;
  check(run(Model(width)), {"stem_", "heads.0.0", "heads.1.0", "inner.stem_"},
        "Model{Encoder{stem_: *, width_: 8}, heads: [[*], [*]], depth: 8, "
        "inner: Encoder{stem_: *, width_: 8}}");
}

}  // namespace
}  // namespace tendril::testing
