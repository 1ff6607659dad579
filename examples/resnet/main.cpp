// Classifies an image with a ResNet-18 from its published PyTorch checkpoint.

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>

#include <absl/flags/flag.h>
#include <absl/strings/str_format.h>

#include "command_line.hpp"
#include "resnet.hpp"

ABSL_FLAG(std::string, model, "", "the .safetensors file of a ResNet-18 from timm or torchvision");
ABSL_FLAG(std::string, image, "", "a .npy file of uint8 [height, width, 3]: red, green and blue");
ABSL_FLAG(std::string, expected, "", "a .npy file of logits, from which ours may differ by 1e-3");

namespace {

constexpr double kTolerance = 1e-3;

ResNet load_model(const std::string& path) {
  // A mapped file gives its shapes without being read.
  const auto entries = td::io::load(path, {.memory_map = true});
  const auto head = entries.find("fc.weight");
  if (head == entries.end() || head->second.ndim() != 2) {
    throw std::invalid_argument(path + " has no matrix fc.weight, so it is not a ResNet-18");
  }
  const td::Shape sizes = head->second.shape();
  ResNet model = nn::shapes_only([&] { return ResNet(sizes[1] / 8, sizes[0], td::Rngs(0)); });
  td::io::load_into(path, model, {.convert_dtypes = true, .layout = td::io::Layout::torch});
  nn::eval(model);
  return model;
}

/// The central square at 224 by 224, standardised as ImageNet's images were in training.
td::Tensor prepare(const td::Tensor& image) {
  const td::Shape shape = image.shape();
  if (image.dtype() != td::uint8 || shape.size() != 3 || shape[2] != 3) {
    throw std::invalid_argument("the image must be uint8 [height, width, 3]");
  }
  const std::int64_t side = std::min(shape[0], shape[1]);
  const td::Tensor square =
      td::dynamic_slice(image, {(shape[0] - side) / 2, (shape[1] - side) / 2, 0}, {side, side, 3});
  const td::Tensor pixels = td::image::resize(square, {224, 224, 3}, td::image::Method::cubic);
  return (pixels / 255 - td::tensor({0.485F, 0.456F, 0.406F})) /
         td::tensor({0.229F, 0.224F, 0.225F});
}

void compare(const td::Tensor& logits, const td::Tensor& expected) {
  if (expected.shape() != logits.shape()) {
    throw std::invalid_argument("--expected must have shape " + to_string(logits.shape()));
  }
  const auto difference = td::max(td::abs(logits - expected)).item<double>();
  absl::PrintF("The logits differ from those expected by at most %.1e.\n", difference);
  if (!(difference <= kTolerance)) {
    throw std::runtime_error("that is too much");
  }
}

void run() {
  const std::string model_path = absl::GetFlag(FLAGS_model);
  const std::string image_path = absl::GetFlag(FLAGS_image);
  if (model_path.empty() || image_path.empty()) {
    throw std::invalid_argument("give --model and --image; --help describes them");
  }
  const td::Tensor image = td::io::load_npy(image_path).to(td::default_device());
  const td::Tensor logits = load_model(model_path)(prepare(image));
  const td::Tensor probabilities = td::softmax(logits);
  for (const td::Tensor& label : td::argsort(-logits)[td::slice(0, 5)]) {
    absl::PrintF("class %4d  %5.1f%%\n", label.item<std::int64_t>(),
                 100 * probabilities[label].item<double>());
  }
  if (const std::string expected = absl::GetFlag(FLAGS_expected); !expected.empty()) {
    compare(logits.to(td::cpu), td::io::load_npy(expected));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const td::DefaultDevice device(
        parse_command_line(argc, argv, "classifies an image with a published ResNet-18"));
    run();
  } catch (const std::exception& error) {
    std::cerr << "resnet: " << error.what() << '\n';
    return 1;
  }
}
