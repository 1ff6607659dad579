#pragma once

#include <cstdint>
#include <string>

#include <tendril/detail/settings.hpp>
#include <tendril/io/members.hpp>
#include <tendril/nn/init.hpp>
#include <tendril/ops/convolution.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/tree/fields.hpp>

namespace tendril {

template <>
struct tree::Node<Padding> {
  static constexpr bool is_static = true;

  static bool equal(const Padding& a, const Padding& b) {
    return a.is_same() == b.is_same() && a.by_axis() == b.by_axis();
  }
};

template <>
struct io::detail::AsField<Padding> {
  /// The same text for all spellings of one padding.
  static std::string value(const Padding& padding);
};

namespace nn {

/// The first four are those of `conv2d`.
struct ConvOptions {
  Shape stride = 1;
  Padding padding{};
  Shape dilation = 1;
  Integer groups = 1;
  bool bias = true;
  DType dtype = default_dtype();
  Initializer weight_init = init::lecun_normal();
  Initializer bias_init = init::zeros();
};

/// `conv1d` or `conv2d`, as `window` has one size or two, plus a bias. Channels come last.
struct Conv : tendril::detail::settings::Watched<Conv> {
  /// Throws ValueError for another window, or if the groups do not divide both channel counts.
  Conv(Integer in, Integer out, const Shape& window, const Rngs& rngs,
       const ConvOptions& options = {});

  /// From [..., length, in] or [..., height, width, in] to the same with `out` channels.
  Tensor operator()(const Tensor& x) const;

  /// [window..., in / groups, out].
  Param weight;
  /// [out], or without a value.
  Param bias;
  Shape stride;
  Padding padding;
  Shape dilation;
  std::int64_t groups;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"weight", io::detail::Role::kWeight},    {"bias", io::detail::Role::kParameter},
      {"stride", io::detail::Role::kSetting},   {"padding", io::detail::Role::kSetting},
      {"dilation", io::detail::Role::kSetting}, {"groups", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(weight, bias, stride, padding, dilation, groups)

 private:
  friend Watched;
  void list_settings() const;
};

}  // namespace nn
}  // namespace tendril
