#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include <tendril/core.hpp>

struct Examples {
  /// float32 [examples, pixels], scaled so that the training set has mean 0 and variance 1.
  tendril::Tensor images;
  /// int64 [examples].
  tendril::Tensor labels;

  std::int64_t size() const { return labels.size(); }
};

struct Dataset {
  std::string source;
  Examples train;
  Examples test;
  std::int64_t classes = 0;
  /// Of one image, before it was flattened.
  tendril::Shape image_shape{};
};

/// The set in a folder of four IDX files, whose names hold "train", or "t10k" or "test", and
/// "images" or "labels". Throws DataError unless they are there and fit together.
Dataset load_dataset(const std::filesystem::path& folder);

/// Noisy copies of ten random patterns, for a machine without a data set.
Dataset generate_dataset();
