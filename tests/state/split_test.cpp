#include <map>
#include <memory>
#include <string>
#include <vector>

#include <tendril/interop/vector.hpp>
#include <tendril/io.hpp>
#include <tendril/transforms.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

using Paths = std::vector<std::string>;

struct Model {
  Param w{tensor({1.f, 2.f}), {.tags = {"decay"}}};
  BatchStat mean{tensor(3.f)};
  Param again = tied(w);
  Tensor plain = tensor(4.f);
  Intermediate seen;
  std::shared_ptr<Cache> first = std::make_shared<Cache>(tensor(5.f));
  std::shared_ptr<Cache> second = first;
  int depth = 7;
};

void check_sharing(const Model& model) {
  CHECK(model.w.is_same(model.again));
  CHECK(model.first == model.second);
}

struct Link {
  Param w{tensor(1.f)};
  std::shared_ptr<Link> next;
};

/// Has a Node of its own, so it cannot be opened in place.
struct Sealed {
  Param w;
  Tensor plain;
};

}  // namespace
}  // namespace tendril::testing

template <>
struct tendril::tree::Node<tendril::testing::Sealed> {
  static auto children(const testing::Sealed& node) { return std::tuple(node.w, node.plain); }
  static testing::Sealed rebuild(Param w, Tensor plain) { return {std::move(w), std::move(plain)}; }
};

namespace tendril::testing {

TEST_CASE("state lists each cell once, under its first path and in the model's order") {
  const Model model;
  const State all = state(model);
  CHECK(tree::paths(all) == Paths{"w", "mean", "plain", "first"});
  CHECK(all.size() == 4);
  expect_values(all.at("first"), {}, {5});
  CHECK_FALSE(all.contains("again"));
  check_throws<TreeError>([&] { return all.at("means"); }, {"means"});
  CHECK(to_string(state(model, of_kind<Param>)) == "w: float32 [2]\n");

  const auto [scalars, params] = state(
      model, [](const Candidate& each) { return each.is_variable() && each.value().ndim() == 0; },
      of_kind<Param> || of_kind<BatchStat>);
  CHECK(tree::paths(scalars) == Paths{"mean", "first"});
  CHECK(tree::paths(params) == Paths{"w"});
}

TEST_CASE("merge gives the split model again, in fresh cells that are shared alike") {
  Model model;
  model.depth = 9;
  const auto [def, params, rest] = split(model, of_kind<Param>, everything);
  CHECK(tree::paths(rest) == Paths{"mean", "plain", "first"});
  const Model copy = merge(def, rest, params);
  CHECK(tree::equal(copy, model));
  check_sharing(copy);
  CHECK_FALSE(copy.w.is_same(model.w));
  CHECK(copy.w.tags() == Paths{"decay"});
  CHECK_FALSE(copy.seen.has_value());
  CHECK(def == std::get<0>(split(copy)));
  CHECK_FALSE(def == std::get<0>(split(Model())));

  expect_values(merge(def, params, rest, State{{"w", tensor(8.f)}}).again.value(), {}, {8});
  check_throws<TreeError>([&, &d = def, &p = params] { return merge(d, p); }, {"merge", "mean"});
  check_throws<TreeError>([&] { return split(model, of_kind<Param>); },
                          {"split", "mean", "BatchStat", "everything"});
  CHECK(split(ones({4}), 2).size() == 2);
}

TEST_CASE("a definition and States pass through a transform") {
  const auto [def, params, rest] = split(Model(), of_kind<Param>, everything);
  const auto loss = [](const State& p, const ModelDefinition<Model>& d, const State& r) {
    const Model model = merge(d, p, r);
    return sum(model.w.value() * model.again.value()) * model.mean.value();
  };
  expect_values(grad(loss)(params, def, rest).at("w"), {2}, {6, 12});
}

TEST_CASE("update sets some cells and plain tensors in place, or nothing at all") {
  Model model;
  const Param held = model.w;
  const Cache* pointee = model.first.get();
  update(model, {{"again", tensor({5.f, 6.f})}, {"plain", tensor(7.f)}, {"seen", tensor(8.f)}},
         State{{"first", tensor(9.f)}});
  expect_values(stack({held.value()[1], model.plain, model.seen.value(), pointee->value()}), {4},
                {6, 7, 8, 9});
  expect_values(model.mean.value(), {}, {3});
  check_sharing(model);

  const State before = state(model);
  const Tensor zero = tensor(0.f);
  const Tensor pair = zeros({2});
  check_throws<TreeError>([&] { update(model, {{"w", pair}, {"plain", zero}, {"x", zero}}); },
                          {"update", "\"x\""});
  check_throws<TreeError>([&] { update(model, {{"w", pair}, {"again", pair + 1}}); },
                          {"\"w\"", "\"again\""});
  check_throws<ValueError>([&] { update(model, {{"w", pair}, {"mean", Tensor()}}); }, {"mean"});
  check_throws<TreeError>([&] { update(std::as_const(model), {{"w", pair}, {"plain", zero}}); },
                          {"plain", "const"});
  CHECK(tree::equal(state(model), before));
}

TEST_CASE("update keeps shapes, but for those of caches, and may change the precision") {
  Model model;
  check_throws<TreeError>([&] { update(model, {{"plain", tensor(0.f)}, {"w", ones({3})}}); },
                          {"update", "[2]", "[3]"});
  check_throws<TreeError>([&] { update(model, {{"plain", ones({1})}}); }, {"plain", "[1]"});
  check_throws<TreeError>([&] { update(model, {{"mean", tensor(1)}}); }, {"mean", "int32"});
  CHECK(tree::equal(state(model), state(Model())));

  update(model, {{"first", ones({3})}, {"w", ones({2}, bfloat16)}});
  CHECK(model.first->value().shape() == Shape{3});
  CHECK(model.w.value().dtype() == bfloat16);
}

TEST_CASE("pop leaves the chosen Variables without a value") {
  const Model model;
  model.seen.set(tensor(1.f));
  const State popped = pop(model, of_kind<Intermediate> || plain_tensors);
  CHECK(tree::paths(popped) == Paths{"seen"});
  CHECK_FALSE(model.seen.has_value());
  CHECK(pop(model, of_kind<Intermediate>).empty());
  update(model, popped);
  expect_values(model.seen.value(), {}, {1});
}

TEST_CASE("a clone shares within itself, and nothing with its source") {
  const Model model;
  const Model copy = clone(model);
  check_sharing(copy);
  copy.w.set(tensor(0.f));
  copy.first->set(tensor(0.f));
  expect_values(model.w.value(), {2}, {1, 2});
  expect_values(model.first->value(), {}, {5});
}

TEST_CASE("an untied Param held twice, a cycle and a repeated path are errors") {
  const std::vector<Counting> copies(2, Counting());
  check_throws<TreeError>([&] { return state(copies); }, {"state", "0.w", "1.w", "tied"});
  const auto link = std::make_shared<Link>();
  link->next = link;
  check_throws<TreeError>([&] { return clone(link); }, {"cycle", "next"});
  link->next.reset();
  const std::map<std::string, State> dotted{{"a", {{"b.c", ones({1})}}},
                                            {"a.b", {{"c", ones({1})}}}};
  check_throws<TreeError>([&] { return state(dotted); }, {"a.b.c"});
}

TEST_CASE("load_into sets Variables in their own cells, and fills those without a value") {
  const Folder folder;
  const std::string file = folder / "model.safetensors";
  Model saved;
  update(saved, {{"w", tensor({6.f, 7.f})}, {"plain", tensor(8.f)}, {"seen", ones({3})}});
  saved.depth = 1;
  io::save(file, saved);
  CHECK(io::load(file).size() == 5);

  Model model;
  const Param held = model.w;
  io::load_into(file, model);
  CHECK(tree::equal(model, saved));
  CHECK(held.is_same(model.w));
  check_sharing(model);

  io::save(file, state(Model()));
  Model fresh;
  CHECK(io::load_into(file, fresh).missing.empty());
  check_throws<TreeError>([&] { return io::load_into(file, model); }, {"missing", "seen"});
  expect_values(held.value(), {2}, {6, 7});
}

TEST_CASE("a node that is rebuilt, and a const model, keep their cells through a load") {
  const Folder folder;
  const std::string file = folder / "model.npz";
  io::save(file, std::pair(Sealed{tensor(1.f), tensor(2.f)}, Param{tensor(3.f)}));
  Sealed sealed{tensor(0.f), tensor(0.f)};
  const Param held = sealed.w;
  const Param fixed{tensor(0.f)};
  io::load_into(file, std::tie(sealed, fixed));
  CHECK(held.is_same(sealed.w));
  expect_values(stack({held.value(), sealed.plain, fixed.value()}), {3}, {1, 2, 3});
}

TEST_CASE("to and ravel take a shared cell once, and keep it shared") {
  const Model model;
  const Model moved = to(model, deferred_device());
  check_sharing(moved);
  CHECK(moved.again.value().device() == deferred_device());
  CHECK(model.w.value().device() == cpu);

  const auto [flat, unravel] = ravel(model);
  expect_values(flat, {5}, {1, 2, 3, 4, 5});
  const Model doubled = unravel(flat * 2);
  check_sharing(doubled);
  expect_values(doubled.again.value(), {2}, {2, 4});
}

TEST_CASE("eager_function loses no write, and returns Variables as they are") {
  const Cache kept;
  std::vector<float> raw{1, 2};
  const auto keep = [](const auto& both) { std::get<0>(both).set(std::get<1>(both)); };
  eager_function(keep)(std::tie(kept, raw));
  raw[0] = 9;
  expect_values(kept.value(), {2}, {1, 2});

  const auto [same, doubled] =
      eager_function([&](const Tensor& x) { return std::pair(kept, x * 2); })(raw);
  CHECK(same.is_same(kept));
  CHECK(doubled == std::vector<float>{18, 4});
}

}  // namespace tendril::testing
