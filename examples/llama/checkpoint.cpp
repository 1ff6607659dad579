#include "checkpoint.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/nn/lora.hpp>
#include <tendril/nn/quantize.hpp>
#include <tendril/nn/shapes_only.hpp>
#include <tendril/state/split.hpp>

#include "language/folder.hpp"
#include "language/settings.hpp"
#include "language/tokenizer_files.hpp"

namespace llama {

namespace fs = std::filesystem;
using language::fail;
using language::Json;
using language::kConfig;

namespace {

constexpr const char* kTokenizer = "tokenizer.json";
constexpr const char* kEmbedding = "model.embed_tokens.weight";

/// Loads a model part by part, so that each can be quantised before the next is read.
class Loader {
 public:
  /// The tensors are mapped and not read, so they take no memory.
  explicit Loader(fs::path file)
      : file_(std::move(file)), unused_(td::io::load(file_, {.memory_map = true})) {
    std::erase_if(unused_,
                  [](const auto& entry) { return entry.first.ends_with(".rotary_emb.inv_freq"); });
  }

  Model load(const Config& config, std::optional<td::DType> dtype) {
    if (config.layers > std::ssize(unused_)) {
      fail(file_, " has ", unused_.size(), " tensors, too few for the ", config.layers,
           " layers of ", kConfig);
    }
    // A tied table may be stored under either of its names.
    const std::string table =
        config.is_tied && !unused_.contains(kEmbedding) ? "lm_head" : "model.embed_tokens";
    if (!unused_.contains(table + ".weight")) {
      fail(file_, " has no tensor ", kEmbedding, ", so it is not a Llama with a language head");
    }
    if (config.is_tied && unused_.contains(kEmbedding)) {
      drop_tied_head();
    }
    const bool quantizes = dtype == td::int8;
    const td::DType stored = unused_.at(table + ".weight").dtype();
    const td::DType usual = stored == td::bfloat16 || stored == td::float16 ? stored : td::float32;
    Model made =
        nn::shapes_only(make_model, config, quantizes ? usual : dtype.value_or(usual), td::Rngs(0));

    const auto load_matrices = [&](const std::string& name, auto& part) {
      load_part(name, part);
      if (quantizes) {
        nn::quantize(part);
      }
    };
    // The largest come first, while little else is held.
    load_matrices(table, made.model.embed_tokens);
    if (made.lm_head) {
      load_matrices("lm_head", *made.lm_head);
    }
    // Each block is read into the memory of the one before, but nothing would reuse theirs.
    td::release_cached_memory();
    for (std::size_t i = 0; i < made.model.layers.size(); ++i) {
      load_matrices("model.layers." + std::to_string(i), made.model.layers[i]);
    }
    td::release_cached_memory();
    load_part("model.norm", made.model.norm);
    if (!unused_.empty()) {
      fail(file_, " has the tensor ", unused_.begin()->first, ", for which the model of ", kConfig,
           " has no place");
    }
    if (quantizes) {
      made.dtype = td::float32;
    }
    return made;
  }

 private:
  void drop_tied_head() {
    if (const auto head = unused_.extract("lm_head.weight")) {
      // Mapped anew, so that the pages are given back after the comparison.
      const auto tensors = td::io::load(file_, {.memory_map = true});
      const td::Tensor& table = tensors.at(kEmbedding);
      if (table.shape() != head.mapped().shape() || td::any(table != tensors.at(head.key()))) {
        fail(file_, ": lm_head.weight differs from ", kEmbedding,
             ", but tie_word_embeddings is true");
      }
    }
  }

  template <class Part>
  void load_part(const std::string& name, Part& part) {
    td::io::LoadReport report;
    try {
      report = td::io::load_into(file_, part,
                                 {.allow_extra = true,
                                  .convert_dtypes = true,
                                  .rename = {{name, ""}},
                                  .layout = td::io::Layout::torch});
    } catch (const td::TreeError& error) {
      fail(name, " is not as ", kConfig, " describes it. ", error.what());
    }
    std::erase_if(unused_, [&](const auto& entry) {
      return !std::ranges::binary_search(report.extra, entry.first);
    });
  }

  fs::path file_;
  std::map<std::string, td::Tensor> unused_;
};

/// As in transformers, generation_config.json goes before config.json.
language::Tokens read_end_of_text(const fs::path& folder) {
  for (const fs::path& file : {folder / "generation_config.json", folder / kConfig}) {
    const Json json = fs::exists(file) ? language::read_json_object(file) : Json();
    const language::Settings settings(file, json);
    language::Tokens tokens;
    // A single number is a range of itself.
    for (const Json& id : settings["eos_token_id"]) {
      if (!id.is_number_unsigned()) {
        settings.refuse("eos_token_id", "must be a token or a list of them");
      }
      tokens.push_back(id);
    }
    if (!tokens.empty()) {
      return tokens;
    }
  }
  return {};
}

}  // namespace

Checkpoint load_checkpoint(const fs::path& folder, std::optional<td::DType> dtype) {
  const bool is_sharded =
      !fs::exists(folder / language::kWeights) && fs::exists(folder / language::kWeightsIndex);
  const char* weights = is_sharded ? language::kWeightsIndex : language::kWeights;
  language::require_files(
      folder, {kConfig, kTokenizer, weights},
      "name a folder with the config.json, tokenizer.json and safetensors files of a model such as "
      "HuggingFaceTB/SmolLM2-135M-Instruct");
  const Config config = read_config(folder / kConfig);
  language::Tokenizer tokenizer = language::read_tokenizer(folder / kTokenizer);
  if (tokenizer.size() > config.vocabulary) {
    fail(folder / kTokenizer, " has ", tokenizer.size(), " tokens, but vocab_size in ", kConfig,
         " is ", config.vocabulary);
  }
  return {folder, std::move(tokenizer), read_end_of_text(folder),
          Loader(folder / weights).load(config, dtype)};
}

void save_checkpoint(const Checkpoint& checkpoint, const fs::path& folder) {
  // The published weights, since those in memory may have been rounded.
  Model merged = load_checkpoint(checkpoint.folder, td::float32).model;
  if (const auto& first = checkpoint.model.model.layers.front().mlp.up_proj.lora) {
    nn::add_lora(merged.model.layers, td::Rngs(0), {.rank = first->a.value().shape()[-1]});
    td::update(merged, td::state(checkpoint.model, td::path_contains("lora")));
    nn::merge_lora(merged);
  }

  Json config = language::read_json_object(checkpoint.folder / kConfig);
  config[config.contains("dtype") ? "dtype" : "torch_dtype"] = "float32";
  language::prepare_folder(folder);
  td::io::save(folder / language::kWeights, merged, {.layout = td::io::Layout::torch});
  language::copy_all_but_weights(checkpoint.folder, folder);
  language::replace_file(folder / kConfig, config.dump(2) + '\n');
}

}  // namespace llama
