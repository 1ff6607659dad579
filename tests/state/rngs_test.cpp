#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include <tendril/transforms.hpp>

#include "state/models.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

Tensor draw(int seed, int count) { return random::fold_in(random::key(seed), count); }

bool same(const Tensor& a, const Tensor& b) { return tree::equal(a, b); }

Tensor next_of(const Rngs& rngs) { return rngs.next(); }

}  // namespace

TEST_CASE("a draw folds the count into the key, and an unknown name uses the default stream") {
  const Rngs rngs(3, {{"dropout", 4}});
  CHECK(same(rngs.next(), draw(3, 0)));
  CHECK(same(rngs.next("dropout"), draw(4, 0)));
  CHECK(same(rngs.next("params"), draw(3, 1)));
  CHECK(same(Rngs(rngs).next("dropout"), draw(4, 1)));
  CHECK(same(Rngs(random::key(5)).next(), draw(5, 0)));
  CHECK(tree::paths(state(rngs, of_kind<RngState> && with_tag("dropout"))) ==
        std::vector<std::string>{"dropout.key", "dropout.count"});
  check_throws<ValueError>([] { return Rngs(tensor(1.f)); }, {"uint32", "float32"});
  check_throws<ValueError>([] { return Rngs(0, {{"default", 1}}); }, {"two seeds"});
}

TEST_CASE("a fork takes one draw, and then goes its own way") {
  const Rngs rngs(3);
  const RngStream kept = rngs.fork_stream("dropout");
  CHECK(same(kept.next(), random::fold_in(draw(3, 0), 0)));
  CHECK(kept.tags() == std::vector<std::string>{"default", "dropout"});
  CHECK(same(rngs.fork().next(), random::fold_in(draw(3, 1), 0)));
  CHECK(same(rngs.next(), draw(3, 2)));
}

TEST_CASE("reseed starts streams again, each with a key of its own") {
  const Rngs rngs(3, {{"a", 4}});
  const std::vector layers{rngs.fork_stream("dropout"), rngs.fork_stream("dropout")};
  reseed(std::tie(rngs, layers), "dropout", 9);
  const Tensor second = layers[1].next();
  CHECK(same(layers[0].next(), draw(9, 0)));
  CHECK_FALSE(same(second, draw(9, 0)));
  CHECK(same(rngs.next(), draw(3, 2)));
  reseed(layers, 9);
  CHECK(same(layers[1].next(), second));

  rngs.reseed(6);
  CHECK(same(rngs.next(), draw(6, 0)));
  rngs.reseed("a", 7);
  CHECK(same(rngs.next("a"), draw(7, 0)));
  check_throws<ValueError>([&] { rngs.reseed("b", 1); }, {"reseed", "\"b\""});
}

TEST_CASE("split_rngs gives each example a stream, and puts the stream back one draw on") {
  const Rngs rngs(3);
  const Tensor keys = random::split(draw(3, 0), 2);
  {
    const auto guard = split_rngs(rngs, 2);
    for (const int count : {0, 1}) {
      CHECK(same(vmap(next_of)(rngs),
                 stack({random::fold_in(keys[0], count), random::fold_in(keys[1], count)})));
    }
    check_throws<ShapeError>([&] { return rngs.next(); }, {"[2, 2]", "vmap"});
    const auto inner = split_rngs(rngs, 4);
    CHECK(same(vmap(vmap(next_of))(rngs)(3, 1),
               random::fold_in(random::split(random::fold_in(keys[1], 2), 4)[3], 0)));
  }
  CHECK(same(rngs.next(), draw(3, 1)));
}

TEST_CASE("split_rngs splits only the chosen streams, and undoes it after an exception") {
  const Rngs rngs(3, {{"noise", 4}});
  const auto fail_inside = [&] {
    const auto guard = split_rngs(rngs, 5, with_tag("noise"));
    CHECK(rngs.stream("noise").key().shape() == Shape{5, 2});
    CHECK(same(rngs.next(), draw(3, 0)));
    throw std::runtime_error("stop");
  };
  CHECK_THROWS_AS(fail_inside(), std::runtime_error);
  CHECK(same(rngs.next("noise"), draw(4, 1)));
  check_throws<ValueError>([&] { return split_rngs(rngs, -1); }, {"split_rngs", "-1"});
}

TEST_CASE("each example of vmap draws its own key from a stream that all share") {
  const Rngs rngs(0);
  const auto passed = [](const Rngs& own, const Tensor& /*x*/) { return own.next(); };
  const auto captured = [&](const Tensor& /*x*/) { return rngs.next(); };
  const Tensor xs = zeros({2, 2});
  const std::vector<Tensor> batches{
      vmap(captured)(xs),
      vmap(jit(captured))(xs),
      jit(vmap(captured))(xs),
      vmap(vmap(captured))(xs),
      vmap(passed, in_axes(none, 0))(rngs, xs),
      vmap(passed, in_axes(StateAxes{{everything, none}}, 0))(rngs, xs),
      rngs.next(),
  };
  std::set<std::vector<std::uint32_t>> distinct;
  for (const Tensor& batch : batches) {
    for (const Tensor& key : reshape(batch, {-1, 2})) {
      distinct.insert(key.to_vector<std::uint32_t>());
    }
  }
  CHECK(distinct.size() == 15);
  CHECK(rngs.stream().count().item<int>() == 7);
  CHECK(same(rngs.stream().key(), random::key(0)));
}

TEST_CASE("the streams of a clone are forks") {
  const Rngs rngs(3);
  const Rngs first = clone(rngs);
  const Rngs second = clone(rngs);
  CHECK(same(first.next(), random::fold_in(random::split(draw(3, 0), 1)[0], 0)));
  CHECK(same(second.next(), random::fold_in(random::split(draw(3, 1), 1)[0], 0)));
  CHECK(same(rngs.next(), draw(3, 2)));
}

}  // namespace tendril::testing
