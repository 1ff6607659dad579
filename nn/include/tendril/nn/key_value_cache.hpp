#pragma once

#include <cstdint>
#include <optional>

#include <tendril/io/members.hpp>
#include <tendril/nn/attention.hpp>
#include <tendril/state/flag.hpp>
#include <tendril/state/variable.hpp>
#include <tendril/tree/fields.hpp>

namespace tendril::nn {

struct DecodingOptions {
  /// The axes of the input before its length.
  Shape batch{};
  /// The most positions that a cache will hold.
  Integer max_length = 0;
  /// By default those of a MultiHeadAttention's weights, and for a cache outside one the thread's.
  std::optional<DType> dtype{};
  std::optional<Device> device{};
};

/// The keys and values of the positions that one attention layer has seen. Between `start` and
/// `stop` its shapes never change, so one recording of `jit` serves every step.
struct KeyValueCache {
  /// For keys and values of `heads` heads of `width` each. It holds nothing until `start`.
  KeyValueCache(Integer heads, Integer width);

  /// Makes room for `max_length` positions, and forgets any earlier ones.
  void start(const DecodingOptions& options);

  /// Frees that room.
  void stop();

  /// `attention(q, k, v, options)`. While decoding, it first appends `k` and `v`, which are
  /// [batch..., positions, heads, width], and the queries see all that it holds; the last axis of a
  /// mask or a bias is then `max_length` or 1. Throws ShapeError for other shapes, and IndexError
  /// when it is full; either leaves it as it was.
  Tensor attend(const Tensor& q, const Tensor& k, const Tensor& v,
                const AttentionOptions& options = {}) const;

  /// The int64 positions that the next `count` keys will have; from 0 unless it is decoding.
  Tensor next_positions(Integer count) const;

  /// [batch..., max_length, heads, width].
  Cache keys;
  Cache values;
  /// How many positions are filled, as a 0-d int64.
  Cache length;
  std::int64_t heads;
  std::int64_t width;
  Flag decoding;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"keys", io::detail::Role::kNotInTorch},   {"values", io::detail::Role::kNotInTorch},
      {"length", io::detail::Role::kNotInTorch}, {"heads", io::detail::Role::kSetting},
      {"width", io::detail::Role::kSetting},     {"decoding", io::detail::Role::kMode}};
  TENDRIL_FIELDS(keys, values, length, heads, width, decoding)
};

}  // namespace tendril::nn
