// Trains a small convolutional network on Fashion-MNIST, with layers from `nn` and AdamW.

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>
#include <stdexcept>

#include <absl/strings/str_format.h>

#include "../fashion_mnist/dataset.hpp"
#include "../fashion_mnist/options.hpp"
#include "cnn.hpp"

Options default_options() {
  return {.epochs = 2, .batch_size = 64, .width = 16, .learning_rate = 3e-3};
}

namespace {

/// [height, width, channels].
td::Shape image_shape(const Dataset& data) {
  const td::Shape& given = data.image_shape;
  if (given.size() < 2 || given.size() > 3 || given[0] < 4 || given[1] < 4) {
    throw std::invalid_argument("the images are " + to_string(given) + ", but must be " +
                                "[height, width] or [height, width, channels], and 4 by 4 or more");
  }
  return {given[0], given[1], given.size() == 3 ? given[2] : 1};
}

double accuracy(Cnn& model, const Examples& examples) {
  constexpr std::int64_t kBatchSize = 256;
  td::nn::eval(model);
  td::Tensor correct = td::zeros({}, td::int64);
  for (std::int64_t start = 0; start < examples.size(); start += kBatchSize) {
    const td::Slice batch = td::slice(start, start + kBatchSize);
    correct += td::sum(td::argmax(model(examples.images[batch]), -1) == examples.labels[batch]);
  }
  td::nn::train(model);
  return correct.item<double>() / static_cast<double>(examples.size());
}

/// One pass over the examples, in random order. Returns the mean loss.
double train_epoch(const Cnn& model, const td::optim::AdamW& adam, const Examples& examples,
                   const td::Tensor& key, std::int64_t batch_size) {
  const td::Tensor order = td::random::permutation(key, examples.size());
  td::Tensor total = td::zeros({}, td::float64);
  for (std::int64_t start = 0; start < examples.size(); start += batch_size) {
    const td::Tensor batch = order[td::slice(start, start + batch_size)];
    total += train_step(model, adam, examples.images[batch], examples.labels[batch]) * batch.size();
  }
  return total.item<double>() / static_cast<double>(examples.size());
}

void train(Dataset data, const Options& options) {
  const td::DefaultDevice device(options.device);
  const td::Shape image = image_shape(data);
  for (Examples* part : {&data.train, &data.test}) {
    part->images = td::reshape(part->images, {-1, image[0], image[1], image[2]});
    *part = td::to(*part, options.device);
  }
  const td::Rngs rngs(options.seed);
  Cnn model(image, options.width, data.classes, rngs);
  const std::int64_t steps_per_epoch = (data.train.size() - 1) / options.batch_size + 1;
  const td::optim::AdamW adam =
      make_optimizer(model, options.learning_rate, options.epochs * steps_per_epoch);

  absl::PrintF("Data:    %s\n", data.source);
  absl::PrintF("         %d training and %d test images, %d classes\n", data.train.size(),
               data.test.size(), data.classes);
  absl::PrintF("Device:  %s\n\n", td::to_string(options.device));
  std::cout << td::nn::summary(model) << '\n' << std::flush;

  for (int epoch = 1; epoch <= options.epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    const double mean_loss = train_epoch(model, adam, data.train, rngs.next(), options.batch_size);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (!std::isfinite(mean_loss)) {
      throw std::runtime_error("the loss diverged; try a lower --learning_rate");
    }
    absl::PrintF("epoch %d/%d   loss %.4f   %6.0f samples/s   test accuracy %.2f%%\n", epoch,
                 options.epochs, mean_loss,
                 static_cast<double>(data.train.size()) / elapsed.count(),
                 100 * accuracy(model, data.test));
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Options options =
        parse_options(argc, argv, "trains a convolutional network to classify images");
    train(options.data.empty() ? generate_dataset() : load_dataset(options.data), options);
  } catch (const std::exception& error) {
    std::cerr << "fashion_cnn: " << error.what() << '\n';
    return 1;
  }
}
