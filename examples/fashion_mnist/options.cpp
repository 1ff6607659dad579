#include "options.hpp"

#include <cstdint>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>

#include <absl/flags/flag.h>
#include <absl/strings/str_cat.h>

#include "command_line.hpp"

ABSL_FLAG(std::string, data, "",
          "a folder of IDX files, gzipped or not, in place of Fashion-MNIST");
ABSL_FLAG(bool, generated, false, "train on generated data");
ABSL_FLAG(int, epochs, default_options().epochs, "passes over the training set");
ABSL_FLAG(int, batch_size, default_options().batch_size, "examples per step");
ABSL_FLAG(int, width, default_options().width, "units or channels in the first hidden layer");
ABSL_FLAG(double, learning_rate, default_options().learning_rate,
          "the highest; it falls as training goes on");
ABSL_FLAG(std::uint64_t, seed, default_options().seed,
          "decides the first weights and the shuffling");

namespace {

constexpr const char* kInstalledData = "/usr/share/datasets/fashion-mnist";

template <class T>
T positive(const absl::Flag<T>& flag, const char* name) {
  const T value = absl::GetFlag(flag);
  if (!(value > 0)) {
    throw std::invalid_argument(absl::StrCat("--", name, " must be positive, but is ", value));
  }
  return value;
}

std::filesystem::path data_folder() {
  std::string chosen = absl::GetFlag(FLAGS_data);
  if (absl::GetFlag(FLAGS_generated)) {
    if (!chosen.empty()) {
      throw std::invalid_argument("give --data or --generated, not both");
    }
    return {};
  }
  if (!chosen.empty()) {
    return chosen;
  }
  if (std::filesystem::exists(kInstalledData)) {
    return kInstalledData;
  }
  std::cout << "There is no data set in " << kInstalledData << ", so this run trains on generated "
            << "data.\nInstall the package dataset-fashion-mnist, or pass --data FOLDER.\n\n";
  return {};
}

}  // namespace

Options parse_options(int argc, char** argv, const char* summary) {
  const tendril::Device device = parse_command_line(argc, argv, summary);
  return {.data = data_folder(),
          .epochs = positive(FLAGS_epochs, "epochs"),
          .batch_size = positive(FLAGS_batch_size, "batch_size"),
          .width = positive(FLAGS_width, "width"),
          .learning_rate = positive(FLAGS_learning_rate, "learning_rate"),
          .seed = absl::GetFlag(FLAGS_seed),
          .device = device};
}
