#pragma once

// NIST's Statistical Reference Datasets for nonlinear regression, which are not part of Tendril.
// The models are written once, for tensors and for the numbers of a peer.

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numbers>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

struct Dataset {
  std::array<std::vector<double>, 2> starts;
  std::vector<double> certified;
  std::vector<double> deviations;
  /// The response and up to two predictors.
  std::vector<double> y, x, z;
};

inline Dataset read_dataset(const std::filesystem::path& file) {
  std::ifstream stream(file);
  Dataset data;
  int headings = 0;
  for (std::string line; std::getline(stream, line);) {
    std::istringstream words(line);
    std::string name;
    std::string sign;
    std::array<double, 4> row{};
    if (headings == 2 && words >> row[0] >> row[1]) {
      data.y.push_back(row[0]);
      data.x.push_back(row[1]);
      data.z.push_back(words >> row[2] ? row[2] : 0);
    } else if (words >> name >> sign >> row[0] >> row[1] >> row[2] >> row[3] && sign == "=") {
      data.starts[0].push_back(row[0]);
      data.starts[1].push_back(row[1]);
      data.certified.push_back(row[2]);
      data.deviations.push_back(row[3]);
    }
    headings += name == "Data:" ? 1 : 0;
  }
  if (data.y.empty() || data.certified.empty()) {
    throw std::runtime_error(file.string() + " is missing, or is not one of NIST's datasets");
  }
  return data;
}

/// Calls `visit<N>(name, residual)` for each problem of N parameters.
void for_each_problem(const auto& visit) {
  using std::atan2, std::cos, std::exp, std::log, std::pow, std::sin;
  using std::numbers::pi;
#define PROBLEM(name, count, residual)                                                   \
  visit.template operator()<count>(name, [](const auto& b, const auto& y, const auto& x, \
                                            [[maybe_unused]] const auto& z) { return residual; })
  const auto gauss = [](const auto& b, const auto& y, const auto& x, const auto& /*z*/) {
    return b[0] * exp(-b[1] * x) + b[2] * exp(-(x - b[3]) * (x - b[3]) / (b[4] * b[4])) +
           b[5] * exp(-(x - b[6]) * (x - b[6]) / (b[7] * b[7])) - y;
  };
  const auto lanczos = [](const auto& b, const auto& y, const auto& x, const auto& /*z*/) {
    return b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x) - y;
  };
  const auto cubics = [](const auto& b, const auto& y, const auto& x, const auto& /*z*/) {
    return (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) /
               (1.0 + x * (b[4] + x * (b[5] + x * b[6]))) -
           y;
  };
  for (const char* name : {"Gauss1", "Gauss2", "Gauss3"}) {
    visit.template operator()<8>(name, gauss);
  }
  for (const char* name : {"Lanczos1", "Lanczos2", "Lanczos3"}) {
    visit.template operator()<6>(name, lanczos);
  }
  for (const char* name : {"Hahn1", "Thurber"}) {
    visit.template operator()<7>(name, cubics);
  }
  for (const char* name : {"BoxBOD", "Misra1a"}) {
    PROBLEM(name, 2, b[0] * (1.0 - exp(-b[1] * x)) - y);
  }
  for (const char* name : {"Chwirut1", "Chwirut2"}) {
    PROBLEM(name, 3, exp(-b[0] * x) / (b[1] + b[2] * x) - y);
  }
  PROBLEM("Bennett5", 3, b[0] * pow(b[1] + x, -1.0 / b[2]) - y);
  PROBLEM("DanWood", 2, b[0] * pow(x, b[1]) - y);
  PROBLEM("ENSO", 9,
          b[0] + b[1] * cos(pi / 6 * x) + b[2] * sin(pi / 6 * x) + b[4] * cos(2 * pi * x / b[3]) +
              b[5] * sin(2 * pi * x / b[3]) + b[7] * cos(2 * pi * x / b[6]) +
              b[8] * sin(2 * pi * x / b[6]) - y);
  PROBLEM("Eckerle4", 3, b[0] / b[1] * exp(-0.5 * (x - b[2]) * (x - b[2]) / (b[1] * b[1])) - y);
  PROBLEM("Kirby2", 5, (b[0] + x * (b[1] + x * b[2])) / (1.0 + x * (b[3] + x * b[4])) - y);
  PROBLEM("MGH09", 4, b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]) - y);
  PROBLEM("MGH10", 3, b[0] * exp(b[1] / (x + b[2])) - y);
  PROBLEM("MGH17", 5, b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]) - y);
  PROBLEM("Misra1b", 2, b[0] * (1.0 - pow(1.0 + b[1] * x / 2.0, -2.0)) - y);
  PROBLEM("Misra1c", 2, b[0] * (1.0 - pow(1.0 + 2.0 * b[1] * x, -0.5)) - y);
  PROBLEM("Misra1d", 2, b[0] * b[1] * x / (1.0 + b[1] * x) - y);
  PROBLEM("Nelson", 3, b[0] - b[1] * x * exp(-b[2] * z) - log(y));
  PROBLEM("Rat42", 3, b[0] / (1.0 + exp(b[1] - b[2] * x)) - y);
  PROBLEM("Rat43", 4, b[0] / pow(1.0 + exp(b[1] - b[2] * x), 1.0 / b[3]) - y);
  PROBLEM("Roszman1", 4, b[0] - b[1] * x - atan2(b[2], x - b[3]) / pi - y);
#undef PROBLEM
}
