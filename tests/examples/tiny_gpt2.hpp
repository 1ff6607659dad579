#pragma once

// The model and the answers that scripts/fixtures/gpt2.py has transformers write.

#include <filesystem>
#include <map>
#include <string>

#include <tendril/io/load.hpp>

#include "gpt2/checkpoint.hpp"
#include "language/fine_tuning.hpp"
#include "language/generation.hpp"
#include "support/fixtures.hpp"

namespace gpt2 {
using namespace language;
}

namespace gpt2::tiny {

inline std::filesystem::path folder() { return td::testing::test_file("fixtures/gpt2"); }

inline td::Tensor answer(const std::string& name) {
  static const std::map<std::string, td::Tensor> answers = td::io::load(folder() / "answers.npz");
  return answers.at(name);
}

inline Tokens prompt() { return answer("prompt").to_vector<Token>(); }

inline Tokens generated(const Model& model, const GenerationOptions& options) {
  Tokens tokens;
  generate(model, prompt(), options, [&](Token token) { tokens.push_back(token); });
  return tokens;
}

/// What the answer "losses" was trained with.
inline constexpr TuningOptions kTuning{.steps = 4, .learning_rate = 0.01};

}  // namespace gpt2::tiny
