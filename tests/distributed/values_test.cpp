#include <cstdint>
#include <cstdlib>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <dlfcn.h>

#include "distributed/ranks.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"
#include "support/expect.hpp"
#include "support/same_bits.hpp"

using namespace td::testing;

namespace {

std::vector<td::DType> all_dtypes() {
  return {td::bool_,  td::int8,   td::int16,   td::int32,    td::int64,   td::uint8,  td::uint16,
          td::uint32, td::uint64, td::float16, td::bfloat16, td::float32, td::float64};
}

/// Small whole numbers, which every dtype but bool holds exactly.
td::Tensor sample(int rank, td::DType dtype) {
  return (td::tensor({{0, 1, 2}, {3, 0, 5}}) * (rank + 1) + rank % 2).astype(dtype);
}

td::Tensor stacked_samples(int size, td::DType dtype) {
  std::vector<td::Tensor> samples;
  samples.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    samples.push_back(sample(rank, dtype));
  }
  return td::stack(samples, 0);
}

std::int64_t messages_sent() { return td::metrics::metric("dist::message_bytes").samples; }

struct Record {
  std::map<std::string, td::Tensor> by_name;
  std::optional<td::Tensor> absent;
  int depth;
};

struct Model {
  td::Param weight;
  td::Param head;
  td::Param bias;
  td::BatchStat steps;
  td::Rngs rngs;
};

Model model_of(int rank) {
  const td::Param weight{td::full({2}, rank, td::float32)};
  return {weight, td::tied(weight), {}, td::tensor(7 + 2 * rank), td::Rngs(rank)};
}

}  // namespace

TEST_CASE("the world has the size that mpirun was given, and loads MPI only for several") {
  const td::dist::World world;
  const char* launched = std::getenv("TENDRIL_TEST_RANKS");
  CHECK(std::to_string(world.size()) == (launched != nullptr ? launched : "1"));
  CHECK(world.local_rank() == world.rank());
  CHECK((dlsym(RTLD_DEFAULT, "MPI_Init") != nullptr) == (world.size() > 1));
  expect_same_bits(world.all_gather(world.rank()), td::arange(world.size()).astype(td::int32));
}

TEST_CASE("each collective takes a tree of every dtype") {
  const td::dist::World world;
  const int root = world.size() - 1;
  std::vector<td::Tensor> own;
  for (const td::DType dtype : all_dtypes()) {
    own.push_back(sample(world.rank(), dtype));
  }
  const std::vector<td::Tensor> sums = world.all_sum(own);
  const std::vector<td::Tensor> means = world.all_mean(own);
  const std::vector<td::Tensor> roots = world.broadcast(own, root);
  const std::vector<td::Tensor> gathered = world.all_gather(own);
  for (std::size_t i = 0; i < own.size(); ++i) {
    const td::DType dtype = own[i].dtype();
    CAPTURE(dtype);
    const td::Tensor all = stacked_samples(world.size(), dtype);
    expect_same_bits(sums[i], td::sum(all, 0).astype(dtype == td::bool_ ? td::int64 : dtype));
    expect_close(means[i], td::mean(all, 0));
    expect_same_bits(roots[i], sample(root, dtype));
    expect_same_bits(gathered[i], all);
  }
}

TEST_CASE("integers wrap and keep all their digits, and half types accumulate in float32") {
  const td::dist::World world;
  const int size = world.size();
  const auto [bytes, large] = world.all_sum(
      std::pair(td::full({100}, 100, td::int8), td::tensor(-(std::int64_t{1} << 60) - 1)));
  CHECK(bytes.to_vector<std::int8_t>() == std::vector(100, static_cast<std::int8_t>(100 * size)));
  CHECK(large.item<std::int64_t>() == size * (-(std::int64_t{1} << 60) - 1));

  CHECK(world.all_mean(td::full({}, 60000, td::float16)).item<double>() == 60000);
  // In bfloat16, 256 + 1 is 256 and 256 + 2 is exact.
  const td::Tensor addend = td::full({}, world.rank() == 0 ? 256 : 1, td::bfloat16);
  CHECK(world.all_sum(addend).item<double>() == (size == 3 ? 258 : 256));
}

TEST_CASE("views, empty tensors, numbers and static data go through") {
  const td::dist::World world;
  const td::Tensor all = rows_for_ranks(0, {3, 4});
  const auto view = [](const td::Tensor& t) {
    return td::transpose(t)[td::slice(td::none, td::none, -2)];
  };
  const Record own{{{"view", view(all[world.rank()])},
                    {"empty", td::zeros({0, 2})},
                    {"repeated", td::broadcast_to(td::tensor(1.0), {5})}},
                   {},
                   3};
  const Record total = world.all_sum(own);
  expect_close(total.by_name.at("view"), view(td::sum(all, 0)), 1e-14);
  expect_values(total.by_name.at("empty"), {0, 2}, {});
  expect_close(total.by_name.at("repeated"), td::full({5}, world.size(), td::float64));
  CHECK_FALSE(total.absent.has_value());
  CHECK(total.depth == 3);

  const Record gathered = world.all_gather(own);
  expect_same_bits(gathered.by_name.at("view"), td::vmap(view)(all));
  expect_values(gathered.by_name.at("empty"), {world.size(), 0, 2}, {});
  expect_same_bits(world.broadcast(own).by_name.at("view"), view(all[0]));

  CHECK(world.all_sum(0.5 * world.rank()).item<double>() == sum_of_ranks() / 2);
  CHECK(world.all_sum(std::vector<td::Tensor>()).empty());
}

TEST_CASE("a model comes back in fresh cells that are shared alike") {
  const td::dist::World world;
  const Model own = model_of(world.rank());
  const int root = world.size() - 1;
  const Model copy = world.broadcast(own, root);
  CHECK(td::tree::equal(copy, model_of(root)));
  CHECK(copy.head.is_same(copy.weight));
  CHECK_FALSE(copy.weight.is_same(own.weight));
  CHECK(td::tree::equal(own, model_of(world.rank())));

  const Model ensemble = world.all_gather(own);
  CHECK(ensemble.weight.value().shape() == td::Shape{world.size(), 2});
  CHECK_FALSE(ensemble.bias.has_value());
}

TEST_CASE("the mean of a model keeps the dtypes of its cells and its own random streams") {
  const td::dist::World world;
  const Model mean = world.all_mean(model_of(world.rank()));
  expect_close(mean.head.value(), td::full({2}, sum_of_ranks() / world.size(), td::float32));
  expect_same_bits(mean.steps.value(), td::tensor(6 + world.size()));
  CHECK_FALSE(mean.bias.has_value());
  CHECK(td::tree::equal(mean.rngs, td::Rngs(world.rank())));

  // The means are 0, 1.5 and 1.67.
  const td::BatchStat count{td::tensor(std::vector{0, 3, 2}.at(world.rank()))};
  expect_same_bits(world.all_mean(count).value(), td::tensor(world.size() == 1 ? 0 : 2));
}

TEST_CASE("the frozen part of a gradient is not sent, and stays frozen") {
  const td::dist::World world;
  const std::pair<td::Param, td::Param> model{td::ones({1000}), td::ones({2})};
  const auto loss = [&](const auto& m) {
    return (td::sum(m.first.value()) + td::sum(m.second.value())) * world.rank();
  };
  const auto own = td::grad(loss, td::at_path("1"))(model);
  td::metrics::reset();
  const auto total = world.all_sum(own);
  CHECK(td::metrics::metric("dist::message_bytes").total == (world.size() > 1 ? 8 : 0));
  CHECK(total.first.is_frozen());
  expect_close(total.second.value(), td::full({2}, sum_of_ranks(), td::float32));
}

TEST_CASE("many leaves travel in one message") {
  const td::dist::World world;
  const std::vector<td::Tensor> leaves(500, td::ones({10}));
  const std::int64_t before = messages_sent();
  expect_close(world.all_sum(leaves)[499], td::full({10}, world.size(), td::float32));
  expect_close(world.broadcast(leaves)[499], leaves[0]);
  expect_close(world.all_gather(leaves)[499], td::ones({world.size(), 10}));
  CHECK(messages_sent() - before == (world.size() > 1 ? 3 : 0));
}

TEST_CASE("a leaf that spans several messages arrives whole") {
  const td::dist::World world;
  const auto tree_of = [](int rank) {
    return std::vector{td::full({3}, rank, td::int8), td::arange(1'200'001) + rank,
                       td::full({5}, rank, td::int16)};
  };
  const std::vector<td::Tensor> own = tree_of(world.rank());
  std::vector<td::Tensor> total = tree_of(0);
  for (int rank = 1; rank < world.size(); ++rank) {
    total = td::tree::map(td::add, total, tree_of(rank));
  }
  const std::int64_t before = messages_sent();
  CHECK(td::tree::equal(world.all_sum(own), total));
  CHECK(messages_sent() - before == (world.size() > 1 ? 3 : 0));
  CHECK(td::tree::equal(world.broadcast(own, world.size() - 1), tree_of(world.size() - 1)));
  const std::vector<td::Tensor> gathered = world.all_gather(own);
  for (int rank = 0; rank < world.size(); ++rank) {
    const auto row = [&](const td::Tensor& leaf) { return leaf[rank]; };
    CHECK(td::tree::equal(td::tree::map(row, gathered), tree_of(rank)));
  }
}

TEST_CASE("each leaf returns to its own device, which ranks need not share") {
  const td::dist::World world;
  const td::Device device = deferred_device(world.rank() % 2);
  const td::Tensor host = sample(world.rank(), td::float32);
  const td::Tensor all = stacked_samples(world.size(), td::float32);
  // The product is still queued when the collective starts.
  const std::pair own(host.to(device) * td::ones({2, 3}).to(device), host);
  const td::metrics::CounterWatch watch;
  const auto [on_device, on_host] = world.all_sum(own);
  CHECK(watch.changed("fallback::*").empty());
  expect_same_bits(on_device, td::sum(all, 0).to(device));
  expect_same_bits(on_host, td::sum(all, 0));
  expect_same_bits(world.all_gather(own).first, all.to(device));
  expect_same_bits(world.broadcast(own).first, all[0].to(device));

  const auto loss = [&](const td::Tensor& x) { return td::sum(world.broadcast(x)); };
  expect_same_bits(td::grad(loss)(own.first),
                   td::full({2, 3}, world.rank() == 0 ? world.size() : 0, td::float32).to(device));
}

TEST_CASE("threads may make calls at once") {
  const td::dist::World world;
  std::vector<double> totals(2);
  {
    std::vector<std::jthread> threads;
    threads.reserve(totals.size());
    for (double& total : totals) {
      threads.emplace_back([&] {
        for (int i = 0; i < 20; ++i) {
          total += world.all_sum(1).item<double>();
        }
      });
    }
  }
  CHECK(totals == std::vector(2, 20.0 * world.size()));
}
