// The layers whose tensors PyTorch packs or names apart, and saving in its layout.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <tendril/nn.hpp>

#include "io/files.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"

namespace tendril::testing {
namespace {

using Tensors = std::map<std::string, Tensor>;

constexpr io::Layout kTorch = io::Layout::torch;

/// The layers of the module `Reader` in scripts/write_torch_fixture.py.
struct Reader {
  nn::Embedding embedding;
  nn::Sequential<nn::Conv, nn::GroupNorm, nn::BatchNorm, nn::Dropout> stem;
  nn::MultiHeadAttention attention;
  nn::MultiHeadAttention cross;
  nn::GRUCell gru;
  nn::LSTMCell lstm;
  nn::Embedding head;

  Tensor operator()(const Tensor& ids, const Tensor& context) const {
    const Tensor x = cross(attention(stem(embedding(ids))), context);
    const Tensor y = scan(gru, gru.initial_state({2}), swapaxes(x, 0, 1)).second;
    return head.attend(scan(lstm, lstm.initial_state({2}), y).first.hidden);
  }
};

Reader make_reader() {
  const Rngs rngs(0);
  Reader model{{5, 4, rngs},
               decltype(Reader::stem){{4, 4, {2}, rngs}, {2, 4}, nn::BatchNorm(4), {0.5, rngs}},
               {4, 2, rngs, {.dropout = 0.1}},
               {4, 2, rngs, {.context_features = 3}},
               {4, 4, rngs},
               {4, 4, rngs},
               {5, 4, rngs}};
  model.head.weight = tied(model.embedding.weight);
  nn::eval(model);
  return model;
}

const Tensor& example(const std::string& name) {
  static const Tensors all = io::load(fixture("torch_reader_example.safetensors"));
  return all.at(name);
}

TEST_CASE("attention and recurrent cells from PyTorch compute what they did there") {
  const Folder folder;
  Reader model = nn::shapes_only(make_reader);
  io::load_into(fixture("torch_reader.safetensors"), model,
                {.memory_map = GENERATE(false, true), .layout = kTorch});
  expect_close(model(example("ids"), example("context")), example("logits"), 1e-5);

  // The cells keep their second biases through a file of Tendril's layout too.
  io::save(folder / "a.npz", model);
  Reader again = make_reader();
  io::load_into(folder / "a.npz", again);
  expect_close(again(example("ids"), example("context")), example("logits"), 1e-5);
}

TEST_CASE("saving with Layout::torch gives back PyTorch's state_dict, and marks the file") {
  const Folder folder;
  const std::string path = folder / GENERATE("a.safetensors", "a.npz");
  Reader model = make_reader();
  io::load_into(fixture("torch_reader.safetensors"), model, {.layout = kTorch});
  const State weights = state(model, of_kind<Param>);
  nn::start_decoding(model, {.max_length = 2});
  io::save(path, model, {.layout = kTorch});
  CHECK(tree::equal(io::load(path), io::load(fixture("torch_reader.safetensors"))));

  Reader again = make_reader();
  io::load_into(path, again);
  CHECK(tree::equal(state(again, of_kind<Param>), weights));
}

TEST_CASE("the layers of PyTorch's LSTM and GRU go to a container of cells, or to one cell") {
  const Rngs rngs(0);
  struct Stacks {
    std::vector<nn::LSTMCell> lstm;
    nn::GRUCell gru;
  } stacks{{{3, 2, rngs}, {2, 2, rngs}}, {2, 2, rngs, {.bias = false}}};
  io::load_into(fixture("torch_stacks.safetensors"), stacks, {.layout = kTorch});
  Tensor x = example("context");
  for (const nn::LSTMCell& cell : stacks.lstm) {
    x = scan(cell, cell.initial_state({3}), x).second;
  }
  expect_close(scan(stacks.gru, stacks.gru.initial_state({3}), x).second, example("stacked"), 1e-5);
}

TEST_CASE("a cell with one bias is saved with a second of zeros, under names of one's choice") {
  const Folder folder;
  const nn::GRUCell cell(1, 2, Rngs(0), {.bias_init = nn::init::ones()});
  const auto as_layer = [](const std::string& name) { return name + "_l0"; };
  io::save(folder / "a.safetensors", cell, {.rename = as_layer, .layout = kTorch});
  CHECK(tree::equal(io::load(folder / "a.safetensors"),
                    Tensors{{"weight_ih_l0", transpose(cell.input.weight.value())},
                            {"weight_hh_l0", transpose(cell.recurrent.weight.value())},
                            {"bias_ih_l0", ones({6})},
                            {"bias_hh_l0", zeros({6})}}));
  CHECK(io::load_metadata(folder / "a.safetensors").at("format") == "pt");

  const auto to_one = [](const std::string& /*name*/) { return "w"; };
  check_throws<TreeError>([&] { io::save(folder / "b.npz", cell, {.rename = to_one}); },
                          {"both", "\"w\""});
}

TEST_CASE("a layer behind two shared pointers is saved for PyTorch under both names") {
  const Folder folder;
  const auto layer = std::make_shared<nn::MultiHeadAttention>(2, 1, Rngs(0));
  io::save(folder / "a.npz", std::pair(layer, layer), {.layout = kTorch});
  const Tensors entries = io::load(folder / "a.npz");
  CHECK(entries.size() == 8);
  CHECK(tree::equal(entries.at("1.in_proj_weight")[slice(2, 4)],
                    transpose(layer->key.weight.value())));

  const auto other = std::make_shared<nn::MultiHeadAttention>(2, 1, Rngs(1));
  auto both = std::pair(other, other);
  io::load_into(folder / "a.npz", both);
  CHECK(tree::equal(*other, *layer));
}

TEST_CASE("Hugging Face's names for attention, and BERT's for a norm, need no rename") {
  const Folder folder;
  io::save(folder / "a.npz", Tensors{{"0.q_proj.weight", full({1, 1}, 1.0)},
                                     {"0.k_proj.weight", full({1, 1}, 2.0)},
                                     {"0.v_proj.weight", full({1, 1}, 3.0)},
                                     {"0.o_proj.weight", full({1, 1}, 4.0)},
                                     {"1.gamma", full({1}, 5.0)},
                                     {"1.beta", full({1}, 6.0)}});
  auto model = std::pair(nn::MultiHeadAttention(1, 1, Rngs(0), {.bias = false}), nn::LayerNorm(1));
  io::load_into(folder / "a.npz", model, {.layout = kTorch});
  expect_values(ravel(state(model)).first, {6}, {1, 2, 3, 4, 5, 6});
}

TEST_CASE("a packed weight or a second bias that does not fit changes nothing") {
  const Folder folder;
  const Tensors good = io::load(fixture("torch_reader.safetensors"));
  const auto check_refused = [&](const std::string& name, const Tensor& value, const char* cause) {
    Tensors entries = good;
    entries[name] = value;
    io::save(folder / "a.npz", entries);
    Reader model = make_reader();
    check_throws<TreeError>(
        [&] { return io::load_into(folder / "a.npz", model, {.layout = kTorch}); }, {cause});
    CHECK(tree::equal(model, make_reader()));
  };
  check_refused("attention.in_proj_weight", ones({11, 4}), "3 equal parts");
  check_refused("attention.in_proj_weight", ones({9, 4}), "attention.query.weight");
  check_refused("attention.q_proj.weight", ones({4, 4}), "differ");
  check_refused("attention.bias_k", ones({1, 1, 4}), "extra");
  check_refused("gru.bias_hh", ones({1}), "gru.recurrent.bias");
  check_refused("gru.bias_hh", ones({12}, float64), "convert_dtypes");
}

TEST_CASE("a file with PyTorch's names and no format is met with the advice to pass a layout") {
  nn::LSTMCell cell(4, 4, Rngs(0));
  check_throws<TreeError>(
      [&] {
        return io::load_into(fixture("torch_reader.safetensors"), cell, {.rename = {{"lstm", ""}}});
      },
      {"Layout::torch"});
}

}  // namespace
TEST_CASE("A stack of Linear layers is refused in PyTorch's layout") {
  const Folder folder;
  nn::Linear stacked(4, 4, Rngs(0), {.bias = false});
  stacked.weight.set(ones({4, 4, 4}));
  const std::string path = folder / "stack.safetensors";
  check_throws<TreeError>([&] { io::save(path, stacked, {.layout = kTorch}); }, {"no stacks"});
  io::save(path, stacked);
  check_throws<TreeError>([&] { return io::load_into(path, stacked, {.layout = kTorch}); },
                          {"[4, 4, 4]", "no stacks"});
}

}  // namespace tendril::testing
