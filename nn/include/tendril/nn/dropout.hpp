#pragma once

#include <tendril/detail/settings.hpp>
#include <tendril/io/members.hpp>
#include <tendril/nn/mode.hpp>
#include <tendril/state/rngs.hpp>
#include <tendril/tree/fields.hpp>
#include <tendril/tree/static.hpp>

namespace tendril::nn {

struct DropoutOptions {
  /// The elements along these axes are dropped together: `{1, 2}` drops whole channels of images.
  Shape shared_axes{};
};

/// In training, zeroes each element with probability `rate` and divides the others by `1 - rate`.
/// Otherwise it returns its input, and draws nothing.
struct Dropout : tendril::detail::settings::Watched<Dropout> {
  /// Keeps a fork of the stream "dropout". Throws ValueError unless `rate` is from 0 to 1.
  Dropout(double rate, const Rngs& rngs, const DropoutOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  RngStream stream;
  Static<double> rate;
  Shape shared_axes;
  Training training;

  static constexpr io::detail::LayerMember tendril_members[] = {
      {"stream", io::detail::Role::kNotInTorch},
      {"rate", io::detail::Role::kSetting},
      {"shared_axes", io::detail::Role::kSetting}};
  TENDRIL_FIELDS(stream, rate, shared_axes, training)

 private:
  friend Watched;
  void list_settings() const;
};

}  // namespace tendril::nn
