// Trees into files and back.

#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/io.hpp>

#include "io/checkpoint.hpp"
#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/deferred_device.hpp"

namespace tendril::testing {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;
using Tensors = std::map<std::string, Tensor>;

struct Layer {
  Tensor w, b;
};

struct Net {
  std::vector<Layer> layers;
  std::optional<Tensor> gain;
  int depth;
};

Layer layer_of(int value) { return {full({2, 3}, value, float32), full({3}, -value, float32)}; }
Net net_of(int value) { return {{layer_of(value), layer_of(value + 1)}, tensor(value), value}; }

/// Cannot be copied or rebuilt, and has a member that is not listed.
class Optimizer {
 public:
  explicit Optimizer(int value) : step(value) {
    moments[0] = tensor(value);
    moments[1] = tensor(-value);
  }
  Optimizer(const Optimizer&) = delete;

  Tensor moments[2];
  long step;
  const int id = 1;
  long unlisted = 0;
  TENDRIL_FIELDS(moments, step, id)
};

/// Keeps a value that depends on its child, and refuses a negative one.
class Doubled {
 public:
  explicit Doubled(std::shared_ptr<Tensor> value)
      : value_(std::move(value)), twice_(2 * value_->item<int>()) {
    if (twice_ < 0) {
      throw std::domain_error("negative");
    }
  }

  const std::shared_ptr<Tensor>& value() const { return value_; }
  int twice() const { return twice_; }

 private:
  std::shared_ptr<Tensor> value_;
  int twice_;
};

}  // namespace
}  // namespace tendril::testing

template <>
struct tendril::tree::Node<tendril::testing::Doubled> {
  static auto children(const testing::Doubled& node) { return std::tuple(node.value()); }
  static auto rebuild(std::shared_ptr<Tensor> value) { return testing::Doubled(std::move(value)); }
};

namespace tendril::testing {
namespace {

std::string file_name() { return GENERATE("a.safetensors"s, "a.npz"s); }

TEST_CASE("a tree is saved by its dotted paths, and loaded in place") {
  const Folder folder;
  const std::string path = folder / file_name();
  io::save(path, net_of(5));
  CHECK(tree::paths(io::load(path)) ==
        Names{"gain", "layers.0.b", "layers.0.w", "layers.1.b", "layers.1.w"});

  Net net = net_of(0);
  const Layer* const first = net.layers.data();
  const io::LoadReport report = io::load_into(path, net);
  CHECK(tree::equal(net, net_of(5)));
  CHECK(net.layers.data() == first);
  CHECK((report.missing.empty() && report.extra.empty()));
}

TEST_CASE("several trees are loaded through std::tie") {
  const Folder folder;
  const std::string path = folder / file_name();
  const Net trained = net_of(5);
  const Optimizer used(7);
  const Tensor used_key = random::key(9);
  io::save(path, std::tie(trained, used, used_key));

  Net net = net_of(0);
  Optimizer optimizer(1);
  optimizer.unlisted = 3;
  Tensor key = random::key(0);
  io::load_into(path, std::tie(net, optimizer, key));
  CHECK(tree::equal(net, trained));
  CHECK(tree::equal(key, used_key));
  CHECK(optimizer.moments[1].item<int>() == -7);
  CHECK(optimizer.step == 7);
  CHECK(optimizer.id == 1);
  CHECK(optimizer.unlisted == 3);
}

TEST_CASE("every standard container is loaded") {
  struct Mixed {
    std::unordered_map<int, Tensor> by_number;
    std::variant<int, Tensor> choice;
    std::pair<std::unique_ptr<Tensor>, std::shared_ptr<const Tensor>> pointers;
    std::vector<bool> flags;
    std::optional<Tensor> absent;
  };
  const auto mixed = [](int value) {
    return Mixed{{{10, tensor(value)}, {2, tensor(value + 1)}},
                 tensor(value + 2),
                 {std::make_unique<Tensor>(tensor(value + 3)),
                  std::make_shared<const Tensor>(tensor(value + 4))},
                 {value == 0, value != 0},
                 {}};
  };
  const Folder folder;
  io::save(folder / "a.npz", mixed(5));
  Mixed loaded = mixed(0);
  const std::shared_ptr<const Tensor> constant = loaded.pointers.second;
  io::load_into(folder / "a.npz", loaded);
  CHECK(tree::equal(loaded, mixed(5)));
  CHECK(constant->item<int>() == 4);
}

TEST_CASE("what is shared is saved once and stays shared, and other nodes are rebuilt") {
  struct Tied {
    std::shared_ptr<Tensor> a, again;
    Doubled doubled;
    std::shared_ptr<Tensor> inner;
  };
  const auto a = std::make_shared<Tensor>(tensor(1));
  const auto inner = std::make_shared<Tensor>(tensor(2));
  Tied tied{a, a, Doubled(inner), inner};
  const Folder folder;
  const std::string path = folder / "a.safetensors";
  io::save(path, tied);
  CHECK(tree::paths(io::load(path)) == Names{"a", "doubled.0"});

  io::save(path, Tensors{{"a", tensor(10)}, {"doubled.0", tensor(-1)}});
  check_throws<std::domain_error>([&] { return io::load_into(path, tied); }, {"negative"});
  CHECK(a->item<int>() == 1);

  io::save(path, Tensors{{"a", tensor(10)}, {"doubled.0", tensor(20)}});
  io::load_into(path, tied);
  CHECK(a->item<int>() == 10);
  CHECK((tied.a == a && tied.again == a));
  CHECK(tied.doubled.twice() == 40);
  CHECK(tied.inner == tied.doubled.value());
}

TEST_CASE("the first layout of fields is still read, and is what a save writes") {
  const Folder folder;
  for (const char* name : {"fields_v1.safetensors", "fields_v1.npz"}) {
    Checkpoint checkpoint;
    io::load_into(fixture(name), checkpoint);
    CHECK(tree::equal(checkpoint, trained_checkpoint()));
    io::save(folder / name, checkpoint);
    CHECK(io::load_metadata(folder / name) == io::load_metadata(fixture(name)));
  }
}

TEST_CASE("floating fields come back exactly") {
  using Limits = std::numeric_limits<double>;
  const std::vector numbers{-0.0, 1.0 / 3, Limits::denorm_min(), Limits::max(), std::nan("")};
  const Folder folder;
  io::save(folder / "a.npz", std::pair(numbers, 1.0L / 3));
  std::pair loaded(std::vector(5, 0.0), 0.0L);
  io::load_into(folder / "a.npz", loaded);
  CHECK(tree::equal(loaded, std::pair(numbers, 1.0L / 3)));
}

TEST_CASE("fields are restored where the file has them, even as NumPy's 0-d arrays") {
  Checkpoint checkpoint{.w = ones({2}), .seed = 3, .name = "mine"};
  io::load_into(fixture("numbers.npz"), checkpoint);
  CHECK(tree::equal(checkpoint, Checkpoint{.w = tensor({0.F, 1.F}),
                                           .step = 7,
                                           .seed = 3,
                                           .rate = 0.25,
                                           .done = true,
                                           .name = "mine"}));
}

TEST_CASE("a field that does not fit, and a later layout, are errors") {
  const Folder folder;
  const std::string path = folder / "a.safetensors";
  io::Metadata metadata{{"tendril.field.step", "2.5"},       {"tendril.field.seed", "-1"},
                        {"tendril.field.widths.0", "70000"}, {"tendril.field.widths.2", "1"},
                        {"tendril.field.done", "2"},         {"tendril.field.w", "3"}};
  io::save(path, Tensors{{"rate", ones({2})}}, {.metadata = metadata});
  Checkpoint checkpoint;
  check_throws<TreeError>([&] { return io::load_into(path, checkpoint); },
                          {R"("step": the file has "2.5")", "int32", "\"seed\"", "\"widths.0\"",
                           "\"widths.2\"", "\"done\"", "the tree a tensor", "shape [2]"});

  io::save(path, Tensors{{"w", ones({2})}}, {.metadata = {{"tendril.version", "2"}}});
  check_throws<FileError>([&] { return io::load_into(path, checkpoint); }, {path, "version \"2\""});
  CHECK(io::load(path).size() == 1);
}

TEST_CASE("load_into reports every mismatch at once, and changes nothing") {
  const Folder folder;
  const std::string path = folder / file_name();
  io::save(path, Tensors{{"layers.0.w", ones({3, 2})},
                         {"layers.0.b", ones({3})},
                         {"layers.1.w", ones({2, 3}, float64)},
                         {"depth", tensor(9)},
                         {"head.w", ones({1})},
                         {"head.b", ones({1})}});
  Net net = net_of(0);
  check_throws<TreeError>(
      [&] { return io::load_into(path, net); },
      {"io::load_into", path, R"(rename): "gain", "layers.1.b")", R"(rename): "head.b", "head.w")",
       R"("layers.0.w": the file has shape [3, 2], the tree [2, 3])",
       R"("layers.1.w": the file has dtype float64, the tree float32)"});
  check_throws<TreeError>(
      [&] {
        return io::load_into(path, net,
                             {.allow_missing = true, .allow_extra = true, .convert_dtypes = true});
      },
      {"[3, 2]"});
  CHECK(tree::equal(net, net_of(0)));
}

TEST_CASE("damage in the last tensor leaves the tree unchanged") {
  const Folder folder;
  io::save(folder / "a.npz", std::vector{arange(3), full({9}, 'x', uint8)});
  std::string content = content_of(folder / "a.npz");
  content.at(content.find("xxxxxxxxx")) = 'y';
  std::vector loaded{zeros({3}, int64), zeros({9}, uint8)};
  check_throws<FileError>([&] { return io::load_into(folder.write("a.npz", content), loaded); },
                          {"entry \"1\"", "damaged"});
  CHECK(loaded[0].to_vector<int>() == std::vector{0, 0, 0});
}

TEST_CASE("options allow a partial load, conversion and renaming") {
  const Folder folder;
  const std::string path = folder / file_name();
  io::save(path, Tensors{{"block.b", tensor({0, 1, 2}, bfloat16)},
                         {"blocks", ones({1})},
                         {"scale", tensor(4)}});
  Net net = net_of(1);

  SECTION("by rules, which match whole steps") {
    const io::LoadReport report =
        io::load_into(path, net,
                      {.allow_missing = true,
                       .allow_extra = true,
                       .convert_dtypes = true,
                       .rename = {{"block", "layers.1"}, {"scale", "gain"}}});
    check_counts(net.layers[1].b, float32, {3});
    CHECK(net.gain.value_or(tensor(0)).item<int>() == 4);
    CHECK(tree::equal(net.layers[0], layer_of(1)));
    CHECK(report.missing == Names{"layers.0.b", "layers.0.w", "layers.1.w"});
    CHECK(report.extra == Names{"blocks"});
    CHECK(io::Rename{{"model", ""}, {"", "0"}}("model.w") == "w");
    CHECK(io::Rename{{"model", ""}, {"", "0"}}("models.w") == "0.models.w");
  }
  SECTION("by a function, which must not send two names to one path") {
    const auto to_gain = [](const std::string& name) { return name == "block.b" ? name : "gain"; };
    check_throws<TreeError>([&] { return io::load_into(path, net, {.rename = to_gain}); },
                            {"\"gain\": both", "\"blocks\"", "\"scale\""});
  }
}

TEST_CASE("two parts with one path are an error") {
  std::map<std::string, std::map<std::string, Tensor>> nested{{"a", {{"b.c", ones({1})}}},
                                                              {"a.b", {{"c", ones({1})}}}};
  const Folder folder;
  check_throws<TreeError>([&] { io::save(folder / "a.npz", nested); }, {"\"a.b.c\"", "collide"});
  check_throws<TreeError>([&] { return io::load_into(fixture("stored.npz"), nested); },
                          {"\"a.b.c\"", "collide"});
  CHECK(folder.list().empty());
}

TEST_CASE("tensors are saved from any device, and loaded onto that of the ones they replace") {
  const Folder folder;
  const std::string path = folder / file_name();
  io::save(path, to(layer_of(5), deferred_device(0)));

  Layer layer{zeros({2, 3}).to(deferred_device(1)), Tensor()};
  io::load_into(path, layer, {.memory_map = true});
  CHECK(layer.w.device() == deferred_device(1));
  CHECK(layer.b.device() == cpu);
  CHECK(tree::equal(layer_of(5), layer));
}

}  // namespace
}  // namespace tendril::testing
