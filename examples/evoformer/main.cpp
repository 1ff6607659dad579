// Measures the Evoformer's fused attention beside its formula in plain ops, and then trains a stack
// of Evoformer blocks.

#include <cstdio>
#include <exception>
#include <iostream>

#include <absl/strings/str_format.h>

#include <tendril/nn/attention.hpp>
#include <tendril/tendril.hpp>

#include "comparison.hpp"
#include "options.hpp"

namespace evoformer {
namespace {

namespace td = tendril;

void print_row(const char* name, const Measurement& row) {
  absl::PrintF("%-18s %9.1e %9.1f ms %9.1f MiB\n", name, row.error, 1e3 * row.seconds,
               static_cast<double>(row.peak_bytes) / (1 << 20));
}

void run(const Options& options) {
  Inputs x = options.inputs.empty() ? generate_inputs(options.sizes, td::random::key(options.seed))
                                    : load_inputs(options.inputs);
  const td::DType dtype = options.dtype.value_or(x.q.dtype());
  x = td::to(converted(x, dtype), options.device);
  const td::DefaultDevice device(options.device);
  if (!options.output.empty()) {
    td::io::save_npy(options.output, td::nn::evoformer_attention(x.q, x.k, x.v, x.mask, x.bias));
  }

  std::cout << "Attention in " << dtype << " on " << options.device << ": q " << x.q.shape()
            << ", v " << x.v.shape() << "\nThe error is the largest difference from float64.\n\n"
            << std::flush;
  const auto [fused, unfused] = compare_attention(x);
  absl::PrintF("%-18s %9s %12s %13s\n", "", "error", "time", "peak memory");
  print_row("forward, fused", fused.forward);
  print_row("forward, unfused", unfused.forward);
  print_row("gradient, fused", fused.gradient);
  print_row("gradient, unfused", unfused.gradient);

  if (const TrainingOptions& training = options.training; training.steps > 0) {
    absl::PrintF("\nTraining %d blocks on %d sequences of %d residues\n\n", training.blocks,
                 training.sequences, training.residues);
    std::fflush(stdout);
    train(training, dtype, options.seed);
  }
}

}  // namespace
}  // namespace evoformer

int main(int argc, char** argv) {
  try {
    evoformer::run(evoformer::parse_options(argc, argv));
  } catch (const std::exception& error) {
    std::cerr << "evoformer: " << error.what() << '\n';
    return 1;
  }
}
