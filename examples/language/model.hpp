#pragma once

// What the GPT-2 and Llama examples ask of a model, so that they can share everything else.

#include <concepts>
#include <cstdint>

#include <tendril/state/filter.hpp>
#include <tendril/tensor.hpp>

namespace language {

namespace td = tendril;

template <class M>
concept LanguageModel =
    requires(const M& model, M& decoder, const td::Tensor& x, std::int64_t length) {
      // From ids [..., length] to [..., length, features]. While decoding, the ids go on from those
      // of the calls before.
      { model.features(x) } -> std::same_as<td::Tensor>;
      // From those features to the logits of the next token, [..., vocabulary].
      { model.logits(x) } -> std::same_as<td::Tensor>;
      // The most tokens that the model sees at once.
      { model.context() } -> std::same_as<std::int64_t>;
      // What fine-tuning changes.
      { M::trained() } -> std::same_as<td::Filter>;
      decoder.start_decoding(length);
    };

}  // namespace language
