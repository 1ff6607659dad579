#include "dataset.hpp"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "idx.hpp"

namespace fs = std::filesystem;
namespace td = tendril;

namespace {

/// The file for one part of the set. Names vary: train-images-idx3-ubyte.gz,
/// t10k-labels.idx1-ubyte, emnist-digits-test-images-idx3-ubyte, train_images.idx.
fs::path find_file(const fs::path& folder, const std::string& split, const std::string& kind) {
  // Two names with the same words are one file, such as an archive and what was unpacked from it.
  std::map<std::vector<std::string>, fs::path> matches;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = absl::AsciiStrToLower(entry.path().filename().string());
    std::vector<std::string> words = absl::StrSplit(name, absl::ByAnyChar("-_."));
    std::erase(words, "gz");
    std::ranges::replace(words, std::string("t10k"), std::string("test"));
    if (!entry.is_regular_file() || name.starts_with('.') ||
        std::ranges::count(words, split) == 0 || std::ranges::count(words, kind) == 0) {
      continue;
    }
    if (words.back() == kind || absl::StrContains(name, "idx") ||
        absl::StrContains(name, "ubyte")) {
      matches.emplace(words, entry.path());
    }
  }
  if (matches.empty()) {
    throw DataError(folder, absl::StrCat("there is no file of ", split, " ", kind, ", such as ",
                                         split == "test" ? "t10k" : split, "-", kind,
                                         kind == "images" ? "-idx3" : "-idx1", "-ubyte.gz"));
  }
  if (matches.size() > 1) {
    throw DataError(folder, absl::StrCat("both ", matches.begin()->second.filename().string(),
                                         " and ", matches.rbegin()->second.filename().string(),
                                         " are there; keep one set to a folder"));
  }
  return matches.begin()->second;
}

/// float32 [examples, ...].
td::Tensor read_images(const fs::path& path) {
  td::Tensor images = read_idx(path).astype(td::float32);
  if (images.ndim() < 2 || images.size() == 0) {
    throw DataError(path, "expected images, [examples, rows, columns], but the shape is " +
                              to_string(images.shape()));
  }
  if (!td::all(td::isfinite(images))) {
    throw DataError(path, "some pixels are NaN or infinite in float32");
  }
  return images;
}

/// int64 [examples], each below `limit`.
td::Tensor read_labels(const fs::path& path, std::int64_t examples, std::int64_t limit) {
  const td::Tensor labels = read_idx(path);
  if (labels.shape() != td::Shape{examples}) {
    throw DataError(path, absl::StrCat("expected one label for each of ", examples,
                                       " images, but the shape is ", to_string(labels.shape())));
  }
  const td::Tensor integers = labels.astype(td::int64);
  const td::Tensor is_wrong = (integers != labels) | (integers < 0) | (integers >= limit);
  if (td::any(is_wrong)) {
    const auto position = td::argmax(is_wrong).item<std::int64_t>();
    throw DataError(
        path, absl::StrCat("example ", position, " has the label ", labels[position].item<double>(),
                           ", which is not a class from 0 to ", limit - 1));
  }
  return integers;
}

/// Flattens the images, and scales both parts by the statistics of the training set.
Dataset standardized(Dataset data) {
  data.image_shape = data.train.images[0].shape();
  const td::Tensor mean = td::mean(data.train.images);
  const td::Tensor deviation = td::std(data.train.images);
  const td::Tensor scale = td::where(deviation > 0, 1 / deviation, 1);
  for (Examples* part : {&data.train, &data.test}) {
    part->images = td::reshape((std::move(part->images) - mean) * scale, {part->size(), -1});
  }
  return data;
}

}  // namespace

Dataset load_dataset(const fs::path& folder) {
  if (!fs::is_directory(folder)) {
    throw DataError(folder, "there is no such folder");
  }
  Dataset data;
  data.source = folder.string();

  data.train.images = read_images(find_file(folder, "train", "images"));
  const fs::path test_images = find_file(folder, "test", "images");
  data.test.images = read_images(test_images);
  const td::Shape train_shape = data.train.images[0].shape();
  const td::Shape test_shape = data.test.images[0].shape();
  if (test_shape != train_shape) {
    throw DataError(test_images, "these images are " + to_string(test_shape) +
                                     ", but the training images are " + to_string(train_shape));
  }

  // The largest label decides the size of the model, so a damaged one must not be believed.
  const std::int64_t count = data.train.images.shape()[0];
  const std::int64_t most_classes = std::max<std::int64_t>(count, 256);
  data.train.labels = read_labels(find_file(folder, "train", "labels"), count, most_classes);
  data.classes = td::max(data.train.labels).item<std::int64_t>() + 1;
  data.test.labels =
      read_labels(find_file(folder, "test", "labels"), data.test.images.shape()[0], data.classes);
  return standardized(std::move(data));
}

Dataset generate_dataset() {
  constexpr std::int64_t kClasses = 10;
  const auto [pattern_key, train_key, test_key] = td::random::split<3>(td::random::key(0));
  const td::Tensor patterns = td::random::normal(pattern_key, {kClasses, 28, 28});
  const auto generate = [&](const td::Tensor& key, std::int64_t count) -> Examples {
    const td::Tensor labels = td::arange(count) % kClasses;
    return {patterns[labels] + 5 * td::random::normal(key, {count, 28, 28}), labels};
  };
  return standardized({.source = "generated",
                       .train = generate(train_key, 10'000),
                       .test = generate(test_key, 2'000),
                       .classes = kClasses});
}
