// Trains a multilayer perceptron on Fashion-MNIST. The model is a plain struct of tensors, and its
// gradient comes back as the same struct.

#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/strings/str_format.h>

#include <tendril/tendril.hpp>

#include "dataset.hpp"
#include "options.hpp"

namespace td = tendril;

Options default_options() {
  return {.epochs = 8, .batch_size = 128, .width = 256, .learning_rate = 0.15};
}

namespace {

struct Layer {
  td::Tensor w, b;
};

struct Mlp {
  std::vector<Layer> hidden;
  Layer output;
};

Layer make_layer(const td::Tensor& key, std::int64_t inputs, std::int64_t outputs) {
  const double scale = std::sqrt(1.0 / static_cast<double>(inputs));
  return {.w = scale * td::random::normal(key, {inputs, outputs}), .b = td::zeros({outputs})};
}

Mlp make_mlp(const td::Tensor& key, std::int64_t pixels, std::int64_t width, std::int64_t classes) {
  const auto [first, second, third] = td::random::split<3>(key);
  return {.hidden = {make_layer(first, pixels, width), make_layer(second, width, width)},
          .output = make_layer(third, width, classes)};
}

td::Tensor logits(const Mlp& mlp, td::Tensor x) {
  for (const Layer& layer : mlp.hidden) {
    x = td::relu(td::matmul(x, layer.w) + layer.b);
  }
  return td::matmul(x, mlp.output.w) + mlp.output.b;
}

td::Tensor loss(const Mlp& mlp, const td::Tensor& images, const td::Tensor& labels) {
  return td::mean(td::crossentropy(logits(mlp, images), labels));
}

double accuracy(const Mlp& mlp, const Examples& examples) {
  return td::mean(td::argmax(logits(mlp, examples.images), -1) == examples.labels).item<double>();
}

/// One pass of gradient descent over the examples, in random order. Returns the mean loss.
double train_epoch(Mlp& mlp, const Examples& examples, const td::Tensor& key,
                   std::int64_t batch_size, double rate) {
  const td::Tensor order = td::random::permutation(key, examples.size());
  // A tensor, since reading each loss would make the host wait for a GPU at every step.
  td::Tensor total = td::zeros({}, td::float64);
  for (std::int64_t start = 0; start < examples.size(); start += batch_size) {
    const td::Tensor batch = order[td::slice(start, start + batch_size)];

    const auto [value, grads] =
        td::value_and_grad(loss)(mlp, examples.images[batch], examples.labels[batch]);
    mlp = td::tree::map([rate](const auto& p, const auto& g) { return p - rate * g; }, mlp, grads);

    total += value * batch.size();
  }
  return total.item<double>() / static_cast<double>(examples.size());
}

void train(Dataset data, const Options& options) {
  const td::DefaultDevice device(options.device);
  data.train = td::to(data.train, options.device);
  data.test = td::to(data.test, options.device);
  const std::int64_t pixels = data.train.images.shape()[1];
  absl::PrintF("Data:    %s\n", data.source);
  absl::PrintF("         %d training and %d test images, %d classes\n", data.train.size(),
               data.test.size(), data.classes);
  absl::PrintF("Model:   %d-%d-%d-%d\n", pixels, options.width, options.width, data.classes);
  if (options.device == td::cpu) {
    absl::PrintF("Kernels: %s, threads: %d\n\n", std::string(td::instruction_set()),
                 td::num_threads());
  } else {
    absl::PrintF("Device:  %s\n\n", td::to_string(options.device));
  }

  const auto [model_key, shuffle_key] = td::random::split<2>(td::random::key(options.seed));
  Mlp mlp = make_mlp(model_key, pixels, options.width, data.classes);

  for (int epoch = 0; epoch < options.epochs; ++epoch) {
    const double rate = options.learning_rate * (options.epochs - epoch) / options.epochs;
    const auto start = std::chrono::steady_clock::now();
    const double mean_loss = train_epoch(mlp, data.train, td::random::fold_in(shuffle_key, epoch),
                                         options.batch_size, rate);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (!std::isfinite(mean_loss)) {
      throw std::runtime_error("the loss diverged; try a lower --learning_rate");
    }

    absl::PrintF("epoch %d/%d   loss %.4f   %6.0f samples/s   test accuracy %.2f%%\n", epoch + 1,
                 options.epochs, mean_loss,
                 static_cast<double>(data.train.size()) / elapsed.count(),
                 100 * accuracy(mlp, data.test));
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Options options =
        parse_options(argc, argv, "trains a multilayer perceptron to classify images");
    train(options.data.empty() ? generate_dataset() : load_dataset(options.data), options);
  } catch (const std::exception& error) {
    std::cerr << "fashion_mnist: " << error.what() << '\n';
    return 1;
  }
}
