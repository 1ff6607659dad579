#include <memory>
#include <vector>

#include <tendril/tree.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

struct Adapter : kinds::Param {};
struct Momentum {};

struct Pair {
  Param first, second;
};

bool matches(const Filter& filter, std::string_view path, const detail::Kind* kind,
             const std::vector<std::string>& tags = {}) {
  return filter(Candidate(path, ones({2}), kind, tags));
}

}  // namespace

TEST_CASE("copies of a Variable share its cell, and assignment changes the cell") {
  Param a{tensor(1.f)};
  const Param b = a;
  b.set(tensor({2.f, 3.f}));
  expect_values(a.value(), {2}, {2, 3});
  CHECK(a.is_same(b));

  a = Param{tensor(4.f)};
  CHECK_FALSE(a.is_same(b));
  expect_values(b.value(), {2}, {2, 3});
  STATIC_REQUIRE_FALSE(std::is_assignable_v<Param&, Tensor>);
}

TEST_CASE("a Variable without a value holds no leaf, and reading it is an error") {
  const Intermediate seen;
  CHECK_FALSE(seen.has_value());
  CHECK(tree::leaves(seen).empty());
  check_throws<ValueError>([&] { return seen.value(); }, {"Intermediate", "no value"});
  seen.set(ones({1}));
  CHECK(tree::leaves(seen).size() == 1);
  seen.reset();
  CHECK_FALSE(tree::map([](const Tensor& t) { return t; }, seen).has_value());
}

TEST_CASE("an undefined tensor and a moved-from Variable are errors") {
  Param a{tensor(1.f)};
  CHECK_THROWS_AS(Param{Tensor()}, Error);
  CHECK_THROWS_AS(a.set(Tensor()), Error);
  const Param b = std::move(a);
  // NOLINTNEXTLINE(bugprone-use-after-move): that is what is tested.
  check_throws<ValueError>([&] { return a.value(); }, {"moved from"});
  expect_values(b.value(), {}, {1});
}

TEST_CASE("map visits a shared cell once and returns fresh cells, shared alike") {
  const Param w{tensor(1.f), {.tags = {"decay"}}};
  const Pair pair{w, tied(w)};
  CHECK(tree::paths(pair) == std::vector<std::string>{"first"});
  int visits = 0;
  const Pair doubled = tree::map([&](const Tensor& t) { return t * (2 + visits++); }, pair);
  CHECK(visits == 1);
  CHECK(doubled.first.is_same(doubled.second));
  CHECK_FALSE(doubled.first.is_same(w));
  CHECK(doubled.second.tags() == std::vector<std::string>{"decay"});
  expect_values(doubled.second.value(), {}, {2});
  expect_values(w.value(), {}, {1});
}

TEST_CASE("filters choose by kind, path, tag and predicate, and combine") {
  const detail::Kind* param = &detail::kind_instance<kinds::Param>;
  const detail::Kind* adapter = &detail::kind_instance<Adapter>;
  const detail::Kind* momentum = &detail::kind_instance<Momentum>;
  CHECK(matches(of_kind<Param>, "", param));
  CHECK(matches(of_kind<Param>, "", adapter));
  CHECK_FALSE(matches(of_kind<Adapter>, "", param));
  CHECK_FALSE(matches(of_kind<Param>, "", nullptr));
  CHECK(matches(of_kind<Variable<Momentum>>, "", momentum));
  CHECK(matches(plain_tensors, "", nullptr));
  CHECK_FALSE(matches(plain_tensors, "", param));

  CHECK(matches(at_path("layers.*.w"), "layers.3.w", param));
  CHECK(matches(at_path("layers"), "layers.3.w", param));
  CHECK_FALSE(matches(at_path("layer"), "layers.3.w", param));
  CHECK(matches(path_contains("bias"), "a.bias", param));
  CHECK_FALSE(matches(path_contains("bias"), "a.unbiased", param));
  CHECK(matches(with_tag("b"), "", param, {"a", "b"}));
  CHECK_FALSE(matches(with_tag("c"), "", param, {"a", "b"}));

  const Filter vectors = [](const Candidate& each) { return each.value().ndim() == 1; };
  CHECK(matches(vectors && !of_kind<Adapter>, "", param));
  CHECK_FALSE(matches(all_of(vectors, of_kind<Param>, nothing), "", param));
  CHECK(matches(any_of(nothing, at_path("x")), "x", nullptr));
  CHECK_FALSE(matches(nothing || !everything, "x", nullptr));
}

}  // namespace tendril::testing
