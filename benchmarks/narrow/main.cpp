// Rows by weights that exceed the cache, in float32 and narrower. Prints a Markdown table.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <vector>

#include <tendril/nn.hpp>

namespace td = tendril;

namespace {

using Layers = std::vector<td::nn::Linear>;

constexpr int kRounds = 9;
constexpr std::int64_t kWeights = std::int64_t{1} << 27;

/// With `as_torch`, each weight is the transposed view that loading PyTorch's [out, in] gives.
Layers make_layers(std::int64_t in, std::int64_t out, bool as_torch, td::DType dtype) {
  const td::Tensor values = td::random::normal(td::random::key(0), {in * out});
  Layers layers;
  for (std::int64_t i = 0; i < kWeights / (in * out); ++i) {
    td::nn::Linear& layer =
        layers.emplace_back(1, 1, td::Rngs(0), td::nn::LinearOptions{.bias = false});
    const td::Tensor own = (values + i).astype(dtype == td::int8 ? td::float32 : dtype);
    layer.weight.set(as_torch ? td::transpose(own.reshape({out, in})) : own.reshape({in, out}));
    if (dtype == td::int8) {
      td::nn::quantize(layer);
    }
  }
  return layers;
}

/// The median seconds for a layer of each model, with the models in turn.
std::vector<double> time_in_turns(const std::vector<Layers>& models, const td::Tensor& x) {
  std::vector<std::vector<double>> times(models.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < models.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      for (const td::nn::Linear& layer : models[i]) {
        static_cast<void>(layer(x));
      }
      const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
      times[i].push_back(spent.count() / static_cast<double>(models[i].size()));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[kRounds / 2]);
  }
  return medians;
}

}  // namespace

int main() try {
  std::puts(
      "| in, out | stored as | rows | float32 | bfloat16 | float16 | int8 |\n| --- | --- | --- | "
      "--- | --- | --- | --- |");
  for (const td::Shape& size : {td::Shape{576, 1536}, td::Shape{4096, 4096}}) {
    for (const bool as_torch : {false, true}) {
      std::vector<Layers> models;
      for (const td::DType dtype : {td::float32, td::bfloat16, td::float16, td::int8}) {
        models.push_back(make_layers(size[0], size[1], as_torch, dtype));
      }
      for (const int rows : {1, 8, 128}) {
        const std::vector<double> times =
            time_in_turns(models, td::random::normal(td::random::key(1), {rows, size[0]}));
        std::printf("| %d, %d | %s | %d | %.0f µs | %.2fx | %.2fx | %.2fx |\n",
                    static_cast<int>(size[0]), static_cast<int>(size[1]),
                    as_torch ? "[out, in]" : "[in, out]", rows, times[0] * 1e6, times[0] / times[1],
                    times[0] / times[2], times[0] / times[3]);
      }
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
