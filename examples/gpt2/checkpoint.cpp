#include "checkpoint.hpp"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include <tendril/core.hpp>
#include <tendril/io.hpp>

#include "language/fail.hpp"
#include "language/folder.hpp"
#include "language/tokenizer_files.hpp"

namespace gpt2 {

namespace fs = std::filesystem;
using language::fail;
using language::kConfig;
using language::kWeights;

namespace {

using Weights = std::map<std::string, td::Tensor>;

constexpr const char* kVocabulary = "vocab.json";
constexpr const char* kMerges = "merges.txt";

/// For each published tensor, the parameters that lie side by side along its last axis. A Param is
/// a handle, so one table serves to load and to save.
std::map<std::string, std::vector<td::Param>> layout(const Model& model) {
  std::map<std::string, std::vector<td::Param>> table{{"wte.weight", {model.tokens.weight}},
                                                      {"wpe.weight", {model.positions.weight}}};
  const auto norm = [&](const std::string& name, const nn::LayerNorm& layer) {
    table[name + ".weight"] = {layer.scale};
    table[name + ".bias"] = {layer.bias};
  };
  const auto linear = [&](const std::string& name, const auto&... layers) {
    table[name + ".weight"] = {layers.weight...};
    table[name + ".bias"] = {layers.bias...};
  };
  for (std::size_t i = 0; i < model.blocks.size(); ++i) {
    const Block& block = model.blocks[i];
    const nn::MultiHeadAttention& attention = block.attention;
    const std::string name = std::string("h.").append(std::to_string(i));
    norm(name + ".ln_1", block.attention_norm);
    linear(name + ".attn.c_attn", attention.query, attention.key, attention.value);
    linear(name + ".attn.c_proj", attention.out);
    norm(name + ".ln_2", block.perceptron_norm);
    linear(name + ".mlp.c_fc", block.widen);
    linear(name + ".mlp.c_proj", block.narrow);
  }
  norm("ln_f", model.norm);
  return table;
}

/// Files differ in a prefix, and in whether they hold the causal masks and the tied output layer.
Weights read_weights(const fs::path& file) {
  constexpr std::string_view kPrefix = "transformer.";
  Weights weights;
  for (auto& [name, tensor] : td::io::load(file)) {
    if (!name.ends_with(".attn.bias") && !name.ends_with(".attn.masked_bias")) {
      weights[name.substr(name.starts_with(kPrefix) ? kPrefix.size() : 0)] = std::move(tensor);
    }
  }
  if (const auto head = weights.extract("lm_head.weight")) {
    const td::Tensor& table = weights.try_emplace("wte.weight", head.mapped()).first->second;
    if (table.shape() != head.mapped().shape() || td::any(table != head.mapped())) {
      fail(file, ": lm_head.weight differs from wte.weight, but GPT-2 ties them");
    }
  }
  return weights;
}

Model load_model(const Config& config, const fs::path& file) {
  Weights weights = read_weights(file);
  if (config.layers > std::ssize(weights)) {
    fail(file, " has ", weights.size(), " tensors, too few for the ", config.layers, " layers of ",
         kConfig);
  }
  Model model = make_model(config, td::Rngs(0), nn::init::zeros());
  for (const auto& [name, parameters] : layout(model)) {
    const auto entry = weights.extract(name);
    if (!entry) {
      fail(file, " has no tensor ", name, ", so it is not the GPT-2 that ", kConfig, " describes");
    }
    const td::Tensor& whole = entry.mapped();
    td::Shape shape = parameters.front().value().shape();
    shape[-1] *= std::ssize(parameters);
    if (whole.shape() != shape || !td::is_floating(whole.dtype())) {
      fail(file, ": ", name, " is ", whole.dtype(), " ", whole.shape(), ", but ", kConfig,
           " calls for floating-point ", shape);
    }
    const std::vector<td::Tensor> parts = td::split(whole, parameters.size(), -1);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parameters[i].set(td::contiguous(parts[i].astype(td::float32)).to(td::default_device()));
    }
  }
  if (!weights.empty()) {
    fail(file, " has the tensor ", weights.begin()->first, ", for which the model of ", kConfig,
         " has no place");
  }
  nn::eval(model);
  return model;
}

}  // namespace

Checkpoint load_checkpoint(const fs::path& folder) {
  language::require_files(
      folder, {kConfig, kVocabulary, kMerges, kWeights},
      "name a folder with the config.json, vocab.json, merges.txt and model.safetensors of "
      "openai-community/gpt2 or distilbert/distilgpt2");
  const Config config = read_config(folder / kConfig);
  language::Tokenizer tokenizer = language::read_tokenizer(folder / kVocabulary, folder / kMerges);
  if (tokenizer.size() != config.vocabulary) {
    fail(folder / kVocabulary, " has ", tokenizer.size(), " tokens, but ", kConfig, " says ",
         config.vocabulary);
  }
  language::Tokens end_of_text;
  for (const auto& [content, token] : tokenizer.added) {
    end_of_text.push_back(token);
  }
  return {folder, std::move(tokenizer), end_of_text, load_model(config, folder / kWeights)};
}

Weights published_weights(const Model& model) {
  Weights weights;
  for (const auto& [name, parameters] : layout(model)) {
    std::vector<td::Tensor> parts(parameters.size());
    std::ranges::transform(parameters, parts.begin(), [](const auto& p) { return p.value(); });
    weights[name] = parts.size() == 1 ? parts.front() : td::concat(parts, -1);
  }
  return weights;
}

void save_checkpoint(const Checkpoint& checkpoint, const fs::path& folder) {
  language::prepare_folder(folder);
  td::io::save(folder / kWeights, published_weights(checkpoint.model),
               {.metadata = {{"format", "pt"}}});
  language::copy_all_but_weights(checkpoint.folder, folder);
}

}  // namespace gpt2
