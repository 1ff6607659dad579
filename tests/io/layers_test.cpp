// Layers in files: their design, and PyTorch's layout.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <tendril/nn.hpp>
#include <tendril/tendril.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Tensors = std::map<std::string, Tensor>;

/// Checks that the file of one layer is refused by another, which stays as it was.
template <class Layer>
void check_refused(const Layer& saved, Layer layer, std::string_view cause) {
  const Folder folder;
  io::save(folder / "a.safetensors", saved);
  const Layer before = tree::map(std::identity(), layer);
  check_throws<TreeError>([&] { return io::load_into(folder / "a.safetensors", layer); }, {cause});
  CHECK(tree::equal(layer, before));
}

/// The layers of the module in scripts/write_torch_fixture.py.
struct Classifier {
  nn::Embedding embedding;
  nn::Conv line;
  nn::Conv image;
  nn::BatchNorm batch_norm;
  nn::LayerNorm layer_norm;
  nn::RMSNorm rms_norm;
  nn::Sequential<nn::Linear, nn::Activation, nn::Dropout, nn::Sequential<nn::Linear>> head;

  Tensor operator()(const Tensor& ids) const {
    const Tensor x = batch_norm(image(line(embedding(ids))));
    return head(rms_norm(layer_norm(x)));
  }
};

Classifier make_classifier() {
  const Rngs rngs(0);
  Classifier model{
      {5, 2, rngs},
      {2, 2, {2}, rngs},
      {2, 4, {2, 3}, rngs, {.groups = 2}},
      nn::BatchNorm(4),
      nn::LayerNorm(4),
      nn::RMSNorm(4),
      nn::Sequential{nn::Linear(4, 4, rngs), nn::Activation(relu), nn::Dropout(0.5, rngs),
                     nn::Sequential<nn::Linear>{{4, 3, rngs, {.bias = false}}}}};
  nn::eval(model);
  return model;
}

TEST_CASE("a layer is not given a parameter that it was made without") {
  const Rngs rngs(0);
  check_refused(nn::Linear(2, 3, rngs), nn::Linear(2, 3, rngs, {.bias = false}), "\"bias\"");
  check_refused(nn::Conv(1, 1, {2}, rngs), nn::Conv(1, 1, {2}, rngs, {.bias = false}), "\"bias\"");
  check_refused(nn::RMSNorm(2), nn::RMSNorm(2, {.scale = false}), "\"scale\"");

  const nn::Linear layer(2, 3, rngs, {.bias = false});
  const State biased = state(nn::Linear(2, 3, rngs));
  check_throws<TreeError>([&] { update(layer, biased); }, {"update", "\"bias\""});
  check_throws<TreeError>([&] { return merge(std::get<0>(split(layer)), biased); }, {"\"bias\""});
  CHECK_FALSE(layer.bias.has_value());
}

TEST_CASE("parameters that were popped are loaded or updated again") {
  const Folder folder;
  const nn::LayerNorm layer(2);
  io::save(folder / "a.npz", layer);
  update(layer, pop(layer, of_kind<Param>));
  expect_values(layer.scale.value(), {2}, {1, 1});
  const State popped = pop(layer, of_kind<Param>);
  CHECK(merge(std::get<0>(split(layer)), popped).bias.has_value());
  io::load_into(folder / "a.npz", layer);
  expect_values(layer.scale.value(), {2}, {1, 1});
}

TEST_CASE("a file with other settings than a layer's is refused") {
  const Rngs rngs(0);
  const auto conv = [&](const nn::ConvOptions& options) {
    return nn::Conv(1, 1, {2, 2}, rngs, options);
  };
  using Attention = nn::MultiHeadAttention;
  check_refused(Attention(4, 2, rngs), Attention(4, 2, rngs, {.causal = true}), "\"causal\"");
  check_refused(Attention(8, 4, rngs), Attention(8, 2, rngs), "\"cache.heads\"");
  check_refused(nn::GatedAttention(8, 4, rngs), nn::GatedAttention(8, 2, rngs), "\"heads\"");
  check_refused(nn::Dropout(0.5, rngs), nn::Dropout(0.1, rngs), R"("0.5", the tree "0.1")");
  check_refused(nn::Dropout(0.5, rngs, {.shared_axes = 1}), nn::Dropout(0.5, rngs), "shared_axes");
  check_refused(nn::LayerNorm(2, {.eps = 1e-3}), nn::LayerNorm(2), "\"eps\"");
  check_refused(nn::BatchNorm(2, {.momentum = 0.5}), nn::BatchNorm(2), "\"momentum\"");
  check_refused(conv({.stride = 2}), conv({}), "\"stride\"");
  check_refused(conv({.dilation = {1, 2}}), conv({}), "\"dilation\"");
  check_refused(conv({.padding = Padding::same()}), conv({.padding = 1}), "\"padding\"");

  const Folder folder;
  io::save(folder / "a.npz", conv({.stride = {2, 2}, .padding = {{1, 1}, {1, 1}}}));
  nn::Conv respelled = conv({.stride = 2, .padding = 1});
  CHECK_NOTHROW(io::load_into(folder / "a.npz", respelled));
}

TEST_CASE("keep_settings loads the state alone, and modes are never loaded") {
  const Folder folder;
  const Rngs rngs(0);
  auto saved = std::pair(nn::Dropout(0.5, rngs), nn::MultiHeadAttention(2, 1, rngs));
  nn::start_decoding(saved, {.max_length = 2});
  io::save(folder / "a.npz", saved);
  auto model = std::pair(nn::Dropout(0.1, rngs), nn::MultiHeadAttention(2, 1, rngs));
  nn::eval(model);
  io::load_into(folder / "a.npz", model, {.keep_settings = true});
  CHECK(tree::equal(state(model), state(saved)));
  CHECK(model.first.rate.value() == 0.1);
  CHECK_FALSE(model.first.training);
  CHECK_FALSE(model.second.cache.decoding);
}

TEST_CASE("layers that are loaded with Layout::torch compute what PyTorch's do") {
  Classifier model = make_classifier();
  const io::LoadReport report =
      io::load_into(fixture("torch_classifier.safetensors"), model,
                    {.memory_map = GENERATE(false, true), .layout = io::Layout::torch});
  CHECK((report.missing.empty() && report.extra.empty()));
  const Tensors example = io::load(fixture("torch_example.safetensors"));
  expect_close(model(example.at("ids")), example.at("logits"), 1e-5);
}

TEST_CASE("a file of PyTorch's needs a layout only where it could be read both ways") {
  const std::string file = fixture("torch_classifier.safetensors");
  Classifier model = make_classifier();
  check_throws<TreeError>([&] { return io::load_into(file, model); }, {".layout"});

  const auto load_part = [&](const char* name, auto& part) {
    return io::load_into(file, part,
                         {.allow_missing = true, .allow_extra = true, .rename = {{name, ""}}});
  };
  nn::Linear square(4, 4, Rngs(0));
  check_throws<TreeError>([&] { return load_part("head.0", square); }, {"format=pt", ".layout"});
  check_throws<TreeError>([&] { return load_part("line", model.line); }, {"format=pt", ".layout"});
  check_throws<TreeError>([&] { return load_part("layer_norm", model.layer_norm); },
                          {"PyTorch's name", ".layout"});
  CHECK(load_part("embedding", model.embedding).missing.empty());
  Tensors plain{{"weight", zeros({4, 4})}};
  load_part("head.0", plain);
  CHECK(tree::equal(plain.at("weight"), io::load(file).at("head.0.weight")));
}

TEST_CASE("a file that Tendril saved is marked, whatever its format says") {
  const Folder folder;
  const std::string path = folder / GENERATE("a.safetensors", "a.npz");
  const nn::Linear saved(2, 2, Rngs(1));
  io::save(path, saved, {.metadata = {{"format", "pt"}}});
  const nn::Linear layer(2, 2, Rngs(0));
  io::load_into(path, layer);
  CHECK(tree::equal(layer, saved));
}

TEST_CASE("what is shared may be stored under any of its names, or under all if they agree") {
  struct Model {
    Param embedding{zeros({2})};
    Param head = tied(embedding);
    std::shared_ptr<nn::RMSNorm> first = std::make_shared<nn::RMSNorm>(1);
    std::shared_ptr<nn::RMSNorm> second = first;
  };
  const Folder folder;
  const Tensor table = tensor({1.F, 2.F});
  const Tensor scale = tensor({3.F});
  const auto load = [&](const Tensors& entries, io::Layout layout = io::Layout::tendril) {
    io::save(folder / "a.safetensors", entries);
    Model model;
    io::load_into(folder / "a.safetensors", model, {.layout = layout});
    CHECK((model.head.is_same(model.embedding) && model.first == model.second));
    expect_values(concat({model.embedding.value(), model.first->scale.value()}), {3}, {1, 2, 3});
  };
  load({{"head", table}, {"second.scale", scale}});
  load({{"head", table}, {"second.weight", scale}}, io::Layout::torch);
  load({{"embedding", table}, {"head", table}, {"first.scale", scale}, {"second.scale", scale}});
  check_throws<TreeError>(
      [&] { load({{"embedding", table}, {"head", -table}, {"first.scale", scale}}); },
      {R"("embedding" and "head")", "differ"});
  check_throws<TreeError>(
      [&] { load({{"head", table}, {"first.scale", scale}, {"second.scale", -scale}}); },
      {"second.scale", "differ"});
}

}  // namespace
}  // namespace tendril::testing
