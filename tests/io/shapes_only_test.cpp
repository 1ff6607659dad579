// Models that are built without values, and the memory that loading takes.

#include <map>
#include <string>

#include <tendril/nn.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Tensors = std::map<std::string, Tensor>;

struct Small {
  nn::Linear linear;
  nn::BatchNorm norm;
  nn::Dropout dropout;

  Tensor operator()(const Tensor& x) const { return dropout(norm(linear(x))); }
};

Small make_small() {
  const Rngs rngs(0);
  return {{2, 3, rngs}, nn::BatchNorm(3), {0.5, rngs}};
}

TEST_CASE("a model of shapes takes no memory, and is an error to use until it is loaded") {
  const metrics::PeakMemory peak;
  const nn::Linear huge = nn::shapes_only([] { return nn::Linear(1 << 20, 1 << 20, Rngs(0)); });
  CHECK(huge.weight.value().shape() == Shape{1 << 20, 1 << 20});
  CHECK(peak.bytes() < 1 << 16);
  CHECK(nn::summary(huge).find("4 TiB") != std::string::npos);

  const Folder folder;
  Small model = nn::shapes_only(make_small);
  const Tensor x = random::normal(random::key(0), {4, 2});
  const auto loss = [&](const Small& small) { return sum(small(x)); };
  const auto check_refused = [](const auto& use) {
    check_throws<TransformError>(use, {"nn::shapes_only", "load_into"});
  };
  check_refused([&] { return model(x); });
  check_refused([&] { return model.norm(ones({4, 3})); });
  check_refused([&] { return jit(loss)(model); });
  check_refused([&] { return jit([&] { return loss(model); })(); });
  check_refused([&] { return grad(loss)(model); });
  check_refused([&] { io::save(folder / "a.npz", model); });

  const Small whole = make_small();
  CHECK(tree::equal(model.dropout, whole.dropout));
  io::save(folder / "a.npz", whole);
  io::load_into(folder / "a.npz", model);
  expect_close(model(x), whole(x));
}

TEST_CASE("layers have values again after shapes_only has thrown") {
  CHECK_THROWS_AS(nn::shapes_only([] { return nn::Linear(0, 1, Rngs(0)); }), ValueError);
  expect_values(nn::RMSNorm(1).scale.value(), {1}, {1});
}

TEST_CASE("loading into a model of shapes never holds a second copy of a weight") {
  struct Model {
    nn::Embedding table;
    nn::Linear linear;
    nn::Conv conv;
    Param head = tied(table.weight);
  };
  const DType stored = GENERATE(float32, bfloat16);
  const DType dtype = GENERATE(float32, bfloat16);
  const auto values = [&](const Shape& shape) {
    return random::normal(random::key(0), shape).astype(stored);
  };
  // Each size is a little below one for which the memory pool rounds nothing up.
  const Tensor table = values({2047, 1024});
  const Tensors entries{{"table.weight", table},
                        {"head", table},
                        {"linear.weight", values({1024, 2047})},
                        {"conv.weight", values({4, 511, 32, 32})}};
  const Folder folder;
  const std::string path = folder / (stored == dtype ? "a.npz" : "a.safetensors");
  io::save(path, entries);

  const metrics::PeakMemory peak;
  Model model = nn::shapes_only([&] {
    const Rngs rngs(0);
    return Model{{2047, 1024, rngs, {.dtype = dtype}},
                 {2047, 1024, rngs, {.bias = false, .dtype = dtype}},
                 {511, 4, {32, 32}, rngs, {.bias = false, .dtype = dtype}}};
  });
  io::load_into(path, model, {.convert_dtypes = true, .layout = io::Layout::torch});
  CHECK(10 * peak.bytes() < table.size() * 3 * 11 * itemsize(dtype));
  CHECK(tree::equal(model.head.value(), table.astype(dtype)));
  CHECK(tree::equal(model.linear.weight.value(),
                    transpose(entries.at("linear.weight")).astype(dtype)));
  CHECK(tree::equal(model.conv.weight.value(),
                    transpose(entries.at("conv.weight"), {2, 3, 1, 0}).astype(dtype)));
}

TEST_CASE("a fault in the last block of an entry leaves the tree as it was") {
  struct Model {
    Param first{zeros({2, 100'000}, float16)};
    Param second = tied(first);
  };
  const Folder folder;
  const Tensor good = ones({2, 100'000});
  const Model model;
  const auto load = [&](const Tensors& entries) {
    io::save(folder / "a.safetensors", entries);
    return io::load_into(folder / "a.safetensors", model, {.convert_dtypes = true});
  };
  check_throws<TreeError>([&] { return load({{"first", good.at(-1, -1).set(1e6)}}); },
                          {"do not fit"});
  check_throws<TreeError>(
      [&] { return load({{"first", good}, {"second", good.at(-1, -1).set(2)}}); }, {"differ"});
  CHECK_FALSE(any(model.first.value() != 0));
}

TEST_CASE("conversion keeps the elements of column-major, big-endian and complex entries") {
  const std::string path = fixture(GENERATE("big_endian_fortran.npz", "with_complex.npz"));
  const Tensors stored = io::load(path);
  Tensors wide = tree::map([](const Tensor& x) { return zeros(x.shape(), complex128); }, stored);
  io::load_into(path, wide, {.convert_dtypes = true});
  for (const auto& [name, value] : stored) {
    CHECK(tree::equal(wide.at(name), value.astype(complex128)));
  }
}

}  // namespace
}  // namespace tendril::testing
