#pragma once

// ResNet-18. Its members have the names that torchvision and timm give theirs, so their checkpoints
// load as they are.

#include <cstdint>
#include <optional>

#include <tendril/nn.hpp>

namespace td = tendril;
namespace nn = td::nn;

inline nn::Conv make_conv(std::int64_t in, std::int64_t out, std::int64_t window,
                          std::int64_t stride, const td::Rngs& rngs) {
  return {
      in, out, {window, window}, rngs, {.stride = stride, .padding = window / 2, .bias = false}};
}

struct Block {
  Block(std::int64_t in, std::int64_t out, std::int64_t stride, const td::Rngs& rngs)
      : conv1(make_conv(in, out, 3, stride, rngs)),
        bn1(out),
        conv2(make_conv(out, out, 3, 1, rngs)),
        bn2(out) {
    if (in != out || stride != 1) {
      downsample.emplace(make_conv(in, out, 1, stride, rngs), nn::BatchNorm(out));
    }
  }

  td::Tensor operator()(const td::Tensor& x) const {
    const td::Tensor shortcut = downsample ? (*downsample)(x) : x;
    return td::relu(bn2(conv2(td::relu(bn1(conv1(x))))) + shortcut);
  }

  nn::Conv conv1;
  nn::BatchNorm bn1;
  nn::Conv conv2;
  nn::BatchNorm bn2;
  std::optional<nn::Sequential<nn::Conv, nn::BatchNorm>> downsample;

  TENDRIL_FIELDS(conv1, bn1, conv2, bn2, downsample)
};

using Stage = nn::Sequential<Block, Block>;

inline Stage make_stage(std::int64_t in, std::int64_t out, std::int64_t stride,
                        const td::Rngs& rngs) {
  return Stage{Block(in, out, stride, rngs), Block(out, out, 1, rngs)};
}

struct ResNet {
  static constexpr std::int64_t kStemChannels = 64;

  /// The first stage has `width` channels, and each later one twice as many as the one before.
  ResNet(std::int64_t width, std::int64_t classes, const td::Rngs& rngs)
      : conv1(make_conv(3, kStemChannels, 7, 2, rngs)),
        bn1(kStemChannels),
        layer1(make_stage(kStemChannels, width, 1, rngs)),
        layer2(make_stage(width, 2 * width, 2, rngs)),
        layer3(make_stage(2 * width, 4 * width, 2, rngs)),
        layer4(make_stage(4 * width, 8 * width, 2, rngs)),
        fc(8 * width, classes, rngs) {}

  /// From [..., height, width, 3] to the logits [..., classes].
  td::Tensor operator()(const td::Tensor& images) const {
    const td::Tensor x =
        td::max_pool2d(td::relu(bn1(conv1(images))), 3, {.stride = 2, .padding = 1});
    return fc(td::mean(layer4(layer3(layer2(layer1(x)))), {-3, -2}));
  }

  nn::Conv conv1;
  nn::BatchNorm bn1;
  Stage layer1;
  Stage layer2;
  Stage layer3;
  Stage layer4;
  nn::Linear fc;

  TENDRIL_FIELDS(conv1, bn1, layer1, layer2, layer3, layer4, fc)
};
