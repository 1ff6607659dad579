// The models and the answers are those that scripts/fixtures/llama.py has transformers write.

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include <tendril/core.hpp>
#include <tendril/io.hpp>
#include <tendril/nn/lora.hpp>

#include "language/fine_tuning.hpp"
#include "language/generation.hpp"
#include "language/settings.hpp"
#include "language/tokenizer_files.hpp"
#include "llama/checkpoint.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/fixtures.hpp"
#include "support/folder.hpp"

namespace llama {

namespace fs = std::filesystem;
using language::Json;
using language::Token;
using language::Tokens;
using td::testing::check_throws;
using td::testing::expect_close;

namespace {

fs::path fixture(const std::string& name) {
  return td::testing::test_file("fixtures/llama/" + name);
}

td::Tensor answer(const std::string& name) {
  static const std::map<std::string, td::Tensor> answers = td::io::load(fixture("answers.npz"));
  return answers.at(name);
}

td::Tensor prompt_of(const std::string& name) { return answer(name + ".ids")[td::slice(0, 8)]; }

/// The folder of a tiny model, with a JSON merge patch applied to one of its files.
struct Patched : td::testing::Folder {
  Patched(const std::string& model, const std::string& file, const std::string& patch) {
    fs::copy(fixture(model), path());
    Json json = language::read_json_object(path() / file);
    json.merge_patch(Json::parse(patch));
    write(file, json.dump());
  }

  fs::path path() const { return *this / "."; }
};

}  // namespace

TEST_CASE("Each kind of tokenizer.json gives the ids of the tokenizers library") {
  const std::string name = GENERATE("bytes", "pieces", "split", "spaced", "first", "always");
  const language::Tokenizer tokenizer =
      language::read_tokenizer(fs::exists(fixture(name)) ? fixture(name) / "tokenizer.json"
                                                         : fixture("tokenizers/" + name + ".json"));
  for (int i = 0; i < 13; ++i) {
    const auto bytes = answer("text." + std::to_string(i)).to_vector<std::uint8_t>();
    const std::string text(bytes.begin(), bytes.end());
    INFO(name << ": " << text);
    CHECK(tokenizer.encode(text) == answer(name + "." + std::to_string(i)).to_vector<Token>());
  }
  std::string spelled;
  for (const Token token : tokenizer.encode("The vine 🐢")) {
    spelled += tokenizer.bytes(token);
  }
  CHECK(spelled.ends_with("The vine 🐢"));
  CHECK(tokenizer.bytes(tokenizer.size()).empty());
}

TEST_CASE("Llama gives the logits, the loss and the greedy tokens of transformers") {
  const std::string name = GENERATE("bytes", "pieces");
  const Checkpoint checkpoint = load_checkpoint(fixture(name), td::float32);
  expect_close(checkpoint.model(prompt_of(name)), answer(name + ".logits"), 2e-5);
  const double perplexity =
      language::perplexity(checkpoint.model, answer(name + ".ids").to_vector<Token>(), 64);
  CHECK(std::abs(std::log(perplexity) - answer(name + ".loss").item<double>()) < 1e-5);
  Tokens tokens;
  language::generate(checkpoint.model, prompt_of(name).to_vector<Token>(),
                     {.tokens = 40, .temperature = 0},
                     [&](Token token) { tokens.push_back(token); });
  CHECK(tokens == answer(name + ".greedy").to_vector<Token>());
  CHECK(checkpoint.end_of_text == Tokens{1});
}

TEST_CASE("Narrow weights change Llama's perplexity by under a percent") {
  const std::string name = GENERATE("bytes", "pieces");
  const Model model =
      load_checkpoint(fixture(name), GENERATE(td::bfloat16, td::float16, td::int8)).model;
  const double perplexity =
      language::perplexity(model, answer(name + ".ids").to_vector<Token>(), 64);
  CHECK(std::abs(std::log(perplexity) - answer(name + ".loss").item<double>()) < 0.01);
  CHECK(load_checkpoint(fixture(name)).model.model.embed_tokens.weight.value().dtype() ==
        td::bfloat16);
}

TEST_CASE("The rotary settings of transformers 4 are read as those of 5") {
  const Patched folder("pieces", "config.json",
                       R"({"rope_parameters": null, "rope_theta": 500, "rope_scaling":
      {"type": "llama3", "factor": 4, "low_freq_factor": 1, "high_freq_factor": 4,
       "original_max_position_embeddings": 32}})");
  expect_close(load_checkpoint(folder.path(), td::float32).model(prompt_of("pieces")),
               answer("pieces.logits"), 2e-5);
}

TEST_CASE(
    "A Llama that was tuned with LoRA is saved under the published names, and loads as it was") {
  const std::string name = GENERATE("bytes", "pieces");
  Checkpoint checkpoint = load_checkpoint(fixture(name), GENERATE(td::float32, td::int8));
  const td::Tensor ids = answer(name + ".ids");
  nn::add_lora(checkpoint.model.model.layers, td::Rngs(0));
  language::fine_tune(checkpoint.model, ids.to_vector<Token>(),
                      {.steps = 20, .length = 24, .learning_rate = 0.02},
                      [](std::int64_t /*step*/, double /*loss*/) {});
  const auto tuned = language::loss(checkpoint.model, ids).item<double>();
  CHECK(tuned < answer(name + ".loss").item<double>() / 2);

  const td::testing::Folder folder;
  save_checkpoint(checkpoint, folder / "tuned");
  CHECK(std::abs(language::loss(load_checkpoint(folder / "tuned").model, ids).item<double>() -
                 tuned) < 0.01);
  const auto saved = td::io::load(folder / "tuned/model.safetensors");
  const auto published = td::io::load(
      fixture(name) / (name == "bytes" ? "model.safetensors" : "model.safetensors.index.json"));
  CHECK(saved.size() == published.size());
  for (const auto& [path, tensor] : published) {
    CHECK(saved.at(path).shape() == tensor.shape());
  }
  const std::string table = "model.embed_tokens.weight";
  expect_close(saved.at(table), published.at(table).astype(td::float32), 0);
}

TEST_CASE("A tied table loads under the name of the output layer too") {
  const Patched folder("bytes", "config.json", "{}");
  auto weights = td::io::load(folder / "model.safetensors");
  weights["lm_head.weight"] = weights.extract("model.embed_tokens.weight").mapped();
  td::io::save(folder / "model.safetensors", weights);
  expect_close(load_checkpoint(folder.path(), td::float32).model(prompt_of("bytes")),
               answer("bytes.logits"), 2e-5);
}

TEST_CASE("Of thousands of added tokens, the longest that fits is taken") {
  language::Tokenizer tokenizer = language::read_tokenizer(fixture("bytes/tokenizer.json"));
  for (Token token = 1000; token < 30'000; ++token) {
    tokenizer.added["<(" + std::to_string(token)] = token;
  }
  CHECK(tokenizer.encode("<(2999<(29999</s><(1000") == Tokens{2999, 29'999, 1, 1000});
}

TEST_CASE("A variant of Llama that is not implemented is refused by the name of its setting") {
  const auto refused = [](const char* file, const char* patch,
                          std::initializer_list<std::string_view> parts) {
    const Patched folder("bytes", file, patch);
    check_throws<std::runtime_error>([&] { return load_checkpoint(folder.path()); }, parts);
  };
  refused("config.json", R"({"model_type": "qwen2"})", {"model_type is \"qwen2\""});
  refused("config.json", R"({"hidden_act": "relu"})", {"hidden_act", "silu"});
  refused("config.json", R"({"rope_scaling": {"rope_type": "yarn"}})",
          {"rope_scaling.rope_type", "yarn"});
  refused("config.json", R"({"rope_parameters": {"rope_type": "linear"}})",
          {"rope_parameters.factor is null"});
  refused("config.json", R"({"partial_rotary_factor": 0.5})", {"partial_rotary_factor"});
  refused("config.json", R"({"sliding_window": 16})", {"sliding_window is 16"});
  refused("config.json", R"({"quantization_config": {"bits": 4}})", {"quantization_config"});
  refused("config.json", R"({"num_key_value_heads": 3})", {"num_key_value_heads is 3"});
  refused("config.json", R"({"hidden_size": null})", {"hidden_size is null"});
  refused("config.json", R"({"num_hidden_layers": 1})", {"has the tensor model.layers.1."});
  refused("config.json", R"({"num_hidden_layers": 3})", {"model.layers.2"});
  refused("config.json", R"({"num_hidden_layers": 2000000000})", {"too few"});
  refused("config.json", R"({"intermediate_size": 41})", {"model.layers.0", "gate_proj.weight"});
  refused("config.json", R"({"tie_word_embeddings": false})", {"lm_head"});
  refused("config.json", R"({"vocab_size": 300})", {"tokenizer.json", "vocab_size"});
  refused("generation_config.json", R"({"eos_token_id": "end"})", {"eos_token_id"});
  refused("tokenizer.json", R"({"model": {"type": "Unigram"}})", {"model.type is \"Unigram\""});
  refused("tokenizer.json", R"({"normalizer": {"type": "NFC"}})", {"normalizer.type is \"NFC\""});
  refused("tokenizer.json", R"({"pre_tokenizer": null})", {"pre_tokenizer is null"});
  refused("tokenizer.json", R"({"model": {"merges": ["q q"]}})", {"needs 'qq'"});

  const Patched tied("pieces", "config.json", R"({"tie_word_embeddings": true})");
  check_throws<std::runtime_error>([&] { return load_checkpoint(tied.path()); },
                                   {"lm_head.weight differs"});
}

}  // namespace llama
