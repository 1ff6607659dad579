// The reference is always one process that holds every rank's input as a row, and uses plain ops.

#include <functional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "distributed/ranks.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

using namespace td::testing;

namespace {

using Function = std::function<td::Tensor(const td::Tensor&)>;

constexpr double kTolerance = 1e-11;

struct Collective {
  std::string name;
  Function on_own;
  /// From all ranks' rows to what each of them gets.
  Function on_rows;

  /// A loss that differs between ranks and is not linear on either side of the collective.
  td::Tensor own_loss(const td::Tensor& x) const {
    return td::sum(td::sin(on_own(x * x) * x + td::dist::World().rank()));
  }

  td::Tensor losses(const td::Tensor& rows) const {
    std::vector<td::Tensor> each;
    each.reserve(rows.shape()[0]);
    for (int rank = 0; rank < rows.shape()[0]; ++rank) {
      each.push_back(td::sum(td::sin(on_rows(rows * rows) * rows[rank] + rank)));
    }
    return td::stack(each, 0);
  }
};

/// Calls `check(own_loss, losses, total_loss)` for each collective.
void for_each_collective(const std::function<void(Function, Function, Function)>& check) {
  const td::dist::World world;
  const int root = world.size() - 1;
  const std::vector<Collective> collectives{
      {"all_sum", [&](const td::Tensor& x) { return world.all_sum(x); },
       [](const td::Tensor& rows) { return td::sum(rows, 0); }},
      {"all_mean", [&](const td::Tensor& x) { return world.all_mean(x); },
       [](const td::Tensor& rows) { return td::mean(rows, 0); }},
      {"broadcast", [&](const td::Tensor& x) { return world.broadcast(x, root); },
       [&](const td::Tensor& rows) { return rows[root]; }},
      {"all_gather", [&](const td::Tensor& x) { return world.all_gather(x); },
       [](const td::Tensor& rows) { return rows; }},
  };
  for (const Collective& collective : collectives) {
    CAPTURE(collective.name);
    check([&](const td::Tensor& x) { return collective.own_loss(x); },
          [&](const td::Tensor& rows) { return collective.losses(rows); },
          [&](const td::Tensor& rows) { return td::sum(collective.losses(rows)); });
  }
}

void expect_own_row(const td::Tensor& actual, const td::Tensor& rows) {
  expect_close(actual, rows[td::dist::World().rank()], kTolerance);
}

td::Tensor own_row(const td::Tensor& rows) { return rows[td::dist::World().rank()]; }

Function squared_gradient(const Function& f) {
  return [f](const td::Tensor& x) { return td::sum(td::square(td::grad(f)(x))); };
}

}  // namespace

TEST_CASE("a gradient is that of the sum of all ranks' losses, to any order") {
  const td::Tensor rows = rows_for_ranks(0, {2, 3});
  const td::Tensor directions = rows_for_ranks(1, {2, 3});
  for_each_collective([&](const Function& own, const Function& /*each*/, const Function& total) {
    expect_own_row(td::grad(own)(own_row(rows)), td::grad(total)(rows));
    expect_own_row(td::grad(squared_gradient(own))(own_row(rows)),
                   td::grad(squared_gradient(total))(rows));
    expect_own_row(td::jvp(td::grad(own), own_row(rows), own_row(directions)).second,
                   td::jvp(td::grad(total), rows, directions).second);
  });
}

TEST_CASE("jvp moves all ranks' inputs at once") {
  const td::Tensor rows = rows_for_ranks(2, {4});
  const td::Tensor directions = rows_for_ranks(3, {4});
  for_each_collective([&](const Function& own, const Function& each, const Function& /*total*/) {
    const auto [value, tangent] = td::jvp(own, own_row(rows), own_row(directions));
    const auto [values, tangents] = td::jvp(each, rows, directions);
    expect_own_row(value, values);
    expect_own_row(tangent, tangents);
  });
}

TEST_CASE("vmap sends each example to the same example of the other ranks") {
  const auto over_examples = [](const Function& f) {
    return td::vmap(f, td::in_axes(1), td::out_axes(1));
  };
  for (const int examples : {5, 0}) {
    const td::Tensor rows = rows_for_ranks(4, {examples, 4});
    for_each_collective([&](const Function& own, const Function& each, const Function& total) {
      const td::Tensor gradients = over_examples(td::grad(total))(rows);
      const auto summed = [&](const td::Tensor& xs) { return td::sum(td::vmap(own)(xs)); };
      expect_own_row(td::vmap(own)(own_row(rows)), over_examples(each)(rows));
      expect_own_row(td::vmap(td::grad(own))(own_row(rows)), gradients);
      expect_own_row(td::grad(summed)(own_row(rows)), gradients);
    });
  }
}

TEST_CASE("a recorded collective communicates at every run, and so does its derivative") {
  for_each_collective([&](const Function& own, const Function& each, const Function& total) {
    const auto value = td::jit(own);
    const auto gradient = td::jit(td::grad(own));
    for (const int seed : {5, 6}) {
      const td::Tensor rows = rows_for_ranks(seed, {3});
      expect_own_row(value(own_row(rows)), each(rows));
      expect_own_row(gradient(own_row(rows)), td::grad(total)(rows));
      expect_own_row(td::grad(value)(own_row(rows)), td::grad(total)(rows));
    }
    CHECK(gradient.cache_size() == 1);
  });
}

TEST_CASE("remat and a recorded branch repeat a collective for their derivatives") {
  const td::Tensor rows = rows_for_ranks(7, {3});
  for_each_collective([&](const Function& own, const Function& /*each*/, const Function& total) {
    const auto branch = [&](const td::Tensor& x, const td::Tensor& taken) {
      return td::cond(taken, own, [](const td::Tensor& y) { return td::sum(y); }, x);
    };
    expect_own_row(td::grad(td::remat(own))(own_row(rows)), td::grad(total)(rows));
    expect_own_row(td::jit(td::grad(branch))(own_row(rows), td::tensor(true)),
                   td::grad(total)(rows));
  });
}

TEST_CASE("jit keeps a collective that is unused, repeated or on constants") {
  const td::dist::World world;
  const auto calls = [](const td::dist::World& ranks, const td::Tensor& x) {
    static_cast<void>(ranks.all_sum(td::ones({2})));
    ranks.barrier();
    static_cast<void>(ranks.all_sum(x));
    return ranks.all_sum(x);
  };
  // Only rank 0 records, so a call that it dropped would leave the ranks out of step.
  const auto recorded = td::jit(calls);
  for (const int step : {1, 2}) {
    const td::Tensor x = td::tensor(step);
    CHECK((world.rank() == 0 ? recorded(world, x) : calls(world, x)).item<int>() ==
          step * world.size());
  }
}

TEST_CASE("ranks may use different leaves of a result, beside leaves that have no derivative") {
  const td::dist::World world;
  const auto loss = [&](const std::pair<td::Tensor, td::Tensor>& x) {
    const auto [first, count, second] = world.all_sum(std::tuple(x.first, td::tensor(1), x.second));
    return world.rank() == 0 ? first * count : second;
  };
  const auto [first, second] = td::grad(loss)(std::pair(td::tensor(1.0), td::tensor(1.0)));
  CHECK(first.item<int>() == world.size());
  CHECK(second.item<int>() == world.size() - 1);
}

TEST_CASE("under vmap a leaf without a batch goes along with those that have one") {
  const td::dist::World world;
  const auto both = [&](const td::Tensor& x) {
    const auto [batched, shared] = world.all_sum(std::pair(x, td::tensor(10 * world.rank())));
    return batched + shared;
  };
  expect_values(td::vmap(both)(td::tensor({0, 1})), {2},
                {10 * sum_of_ranks(), 10 * sum_of_ranks() + world.size()});
}
