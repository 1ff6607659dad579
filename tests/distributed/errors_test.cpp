// The last rank is the odd one, so with three ranks one of them is a bystander that must throw too.

#include <cstdint>
#include <cstdlib>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "distributed/ranks.hpp"
#include "support/catch.hpp"

using namespace td::testing;
using td::dist::WorldError;

namespace {

struct Net {
  std::vector<td::Tensor> layers{td::ones({2, 3}), td::ones({3})};
  std::optional<td::Tensor> gain{};
  td::Param bias{td::ones({1})};
  td::Param other{td::ones({1})};
  int depth = 2;
};

bool is_odd_rank() { return td::dist::World().rank() == td::dist::World().size() - 1; }

std::string odd_rank() { return "rank " + std::to_string(td::dist::World().size() - 1); }

void check_in_step() {
  const td::dist::World world;
  CHECK(world.all_sum(world.rank()).item<double>() == sum_of_ranks());
}

void check_all_throw(const std::function<void()>& action,
                     std::initializer_list<std::string_view> parts) {
  check_throws<WorldError>(action, parts);
  check_in_step();
}

/// Checks every collective on a Net that `change` has changed on the odd rank.
void check_differs(const std::function<void(Net&)>& change, const std::string& path,
                   const std::string& usual, const std::string& odd) {
  const td::dist::World world;
  Net net;
  if (is_odd_rank()) {
    change(net);
  }
  const std::string text = ": the ranks' trees differ at " + path + ": rank 0 has " + usual +
                           ", and " + odd_rank() + " has " + odd + ";";
  check_all_throw([&] { net = world.all_sum(net); }, {"all_sum" + text});
  check_all_throw([&] { net = world.all_mean(net); }, {"all_mean" + text});
  check_all_throw([&] { net = world.broadcast(net); }, {"broadcast" + text});
  check_all_throw([&] { net = world.all_gather(net); }, {"all_gather" + text});
}

}  // namespace

TEST_CASE("a root that is no rank and an undefined leaf are errors") {
  const td::dist::World world;
  for (const std::int64_t root :
       {std::int64_t{-1}, std::int64_t{world.size()}, std::int64_t{1} << 32}) {
    check_throws<td::ValueError>([&] { return world.broadcast(td::ones({2}), root); },
                                 {"broadcast: there is no rank " + std::to_string(root)});
  }
  Net net;
  net.layers[1] = td::Tensor();
  check_throws<td::ValueError>([&] { return world.all_sum(net); }, {"all_sum: layers.1"});
  check_throws<td::ValueError>([&] { return world.all_gather(td::Tensor()); }, {"all_gather"});
  check_in_step();
}

TEST_CASE("trees that differ are an error that names the place", "[.ranks]") {
  check_differs([](Net& net) { net.layers[0] = td::ones({3, 2}); }, "layers.0", "float32 [2, 3]",
                "float32 [3, 2]");
  check_differs([](Net& net) { net.layers[1] = td::ones({3}, td::int32); }, "layers.1",
                "float32 [3]", "int32 [3]");
  check_differs([](Net& net) { net.layers.pop_back(); }, "layers.1", "float32 [3]", "nothing");
  check_differs([](Net& net) { net.gain = td::ones({}); }, "gain", "nothing", "float32 []");
  check_differs([](Net& net) { net.bias.reset(); }, "bias", "float32 [1]",
                "a Variable without a value");
  check_differs([](Net& net) { net.other = td::tied(net.bias); }, "other", "float32 [1]",
                "the same Variable as bias");
  check_differs([](Net& net) { net.depth = 3; }, "depth", "the static value 2",
                "the static value 3");
}

TEST_CASE("keys, their order and the sharing of objects are compared", "[.ranks]") {
  const td::dist::World world;
  const td::Tensor one = td::ones({});
  const auto check = [&](const auto& usual, const auto& odd, std::string_view text) {
    check_all_throw([&] { static_cast<void>(world.all_sum(is_odd_rank() ? odd : usual)); }, {text});
  };
  check(td::State{{"a\n\t", one}}, td::State{{"b", one}}, "differ at a\\n\\t: rank 0 has float32");
  check(td::State{{"a", one}, {"b", one}}, td::State{{"b", one}, {"a", one}},
        "different orders: rank 0 has a where " + odd_rank() + " has b");
  const auto shared = std::make_shared<td::Tensor>(one);
  check(std::pair(shared, std::make_shared<td::Tensor>(one)), std::pair(shared, shared),
        odd_rank() + " has the same object as 0");
}

TEST_CASE("calls that differ are an error that names both", "[.ranks]") {
  const td::dist::World world;
  const td::Tensor x = td::ones({2, 2});
  const auto sum = [&](const td::Tensor& t) { return world.all_sum(t); };
  const auto check = [&](const std::function<td::Tensor()>& odd, const std::string& name) {
    check_all_throw([&] { static_cast<void>(is_odd_rank() ? odd() : sum(x)); },
                    {"calls differ: rank 0 is in all_sum, and " + odd_rank() + " in " + name});
  };
  check([&] { return world.all_mean(x); }, "all_mean;");
  check([&] { return world.all_gather(x); }, "all_gather;");
  check([&] { return world.broadcast(x, 1); }, "broadcast from rank 1;");
  check([&] { return td::vmap(sum)(x); }, "all_sum under vmap;");
  check_all_throw([&] { static_cast<void>(world.broadcast(x, is_odd_rank() ? 1 : 0)); },
                  {"in broadcast from rank 0,", "in broadcast from rank 1;"});
}

TEST_CASE("a recorded collective is checked at every run", "[.ranks]") {
  const td::dist::World world;
  const auto sum = td::jit([&](const td::Tensor& x) { return world.all_sum(x); });
  CHECK(td::allclose(sum(td::ones({2})), world.size()));
  check_all_throw([&] { static_cast<void>(sum(td::ones({is_odd_rank() ? 3 : 2}))); },
                  {"rank 0 has float32 [2], and " + odd_rank() + " has float32 [3]"});
}

TEST_CASE("a backward pass that leaves out a call on one rank is an error", "[.ranks]") {
  const td::dist::World world;
  const auto ignores = [&](const td::Tensor& x) {
    const td::Tensor total = world.all_sum(x);
    return is_odd_rank() ? x : total;
  };
  check_all_throw(
      [&] {
        static_cast<void>(td::grad(ignores)(1.0));
        world.barrier();
      },
      {"rank 0 is in the backward pass of all_sum", odd_rank() + " in barrier"});

  const auto chooses = [&](const td::Tensor& x) {
    const td::Tensor first = world.all_sum(x);
    const td::Tensor second = world.all_sum(x * x);
    return is_odd_rank() ? first : second;
  };
  check_all_throw([&] { static_cast<void>(td::grad(chooses)(1.0)); },
                  {odd_rank() + " in the backward pass of all_sum (call ", "use the result"});
}

TEST_CASE("a collective in a branch that only some examples take is an error", "[.ranks]") {
  const td::dist::World world;
  const auto branch = [&](const td::Tensor& x) {
    return td::cond(
        x > 0, [&](const td::Tensor& y) { return world.all_sum(y); },
        [](const td::Tensor& y) { return y; }, x);
  };
  check_throws<td::TransformError>([&] { return td::vmap(branch)(td::tensor({-1.0, 1.0})); },
                                   {"collective"});
  check_in_step();
}

TEST_CASE("the other ranks hear why one could not make its call", "[.ranks]") {
  const td::dist::World world;
  const td::Tensor x = td::ones({2});
  if (is_odd_rank()) {
    CHECK_THROWS_AS(world.broadcast(x, 99), td::ValueError);
    CHECK_THROWS(world.all_sum(td::broadcast_to(td::ones({}), {std::int64_t{1} << 58})));
  } else {
    check_throws<WorldError>([&] { return world.broadcast(x); },
                             {odd_rank() + " failed with: broadcast: there is no rank 99"});
    check_throws<WorldError>([&] { return world.all_sum(x); }, {odd_rank() + " failed with"});
  }
  check_in_step();
}

TEST_CASE("a forked child is not a rank, and its exit leaves the world alone", "[.ranks]") {
  const td::dist::World world;
  const pid_t child = fork();
  if (child == 0) {
    try {
      world.barrier();
    } catch (const WorldError&) {
      std::exit(0);
    }
    std::exit(1);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  check_in_step();
}
