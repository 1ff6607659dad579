#include "options.hpp"

#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include <absl/flags/flag.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "command_line.hpp"

namespace {

constexpr evoformer::TrainingOptions kDefaults;
constexpr const char* kDefaultShape = "1,64,256,4,32,256,32";

}  // namespace

ABSL_FLAG(std::string, inputs, "", "a folder with q.npy, k.npy, v.npy, mask.npy and bias.npy");
ABSL_FLAG(std::string, shape, kDefaultShape, "B,R,L,H,D,M,E of generated inputs");
ABSL_FLAG(std::string, output, "", "a .npy file for the attention's result");
ABSL_FLAG(std::string, dtype, "",
          "float16, bfloat16, float32 or float64; by default that of q.npy, or float32");
ABSL_FLAG(int, blocks, kDefaults.blocks, "Evoformer blocks to train");
ABSL_FLAG(int, sequences, kDefaults.sequences, "sequences in the alignment that they train on");
ABSL_FLAG(int, residues, kDefaults.residues, "residues in each sequence");
ABSL_FLAG(int, steps, kDefaults.steps, "training steps; 0 for none");
ABSL_FLAG(double, learning_rate, kDefaults.learning_rate, "Adam's");
ABSL_FLAG(std::uint64_t, seed, 0, "decides all that is generated");

namespace evoformer {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw std::invalid_argument(absl::StrCat(parts...));
}

template <class T>
T positive(const absl::Flag<T>& flag, const char* name) {
  const T value = absl::GetFlag(flag);
  if (!(value > 0)) {
    refuse("--", name, " must be positive, but is ", value);
  }
  return value;
}

Sizes sizes_flag() {
  const std::string text = absl::GetFlag(FLAGS_shape);
  if (text != kDefaultShape && !absl::GetFlag(FLAGS_inputs).empty()) {
    refuse("give --inputs or --shape, not both");
  }
  const std::vector<std::string> parts = absl::StrSplit(text, ',');
  std::array<std::int64_t, 7> n{};
  for (std::size_t i = 0; i < n.size(); ++i) {
    if (parts.size() != n.size() || !absl::SimpleAtoi(parts[i], &n[i]) || n[i] < 1) {
      refuse("--shape is '", text, "', but must be seven positive sizes B,R,L,H,D,M,E, like ",
             kDefaultShape);
    }
  }
  return {n[0], n[1], n[2], n[3], n[4], n[5], n[6]};
}

std::optional<tendril::DType> dtype_flag() {
  const std::string text = absl::GetFlag(FLAGS_dtype);
  if (text.empty()) {
    return {};
  }
  for (const tendril::DType dtype :
       {tendril::float16, tendril::bfloat16, tendril::float32, tendril::float64}) {
    if (text == tendril::to_string(dtype)) {
      return dtype;
    }
  }
  refuse("--dtype is '", text, "', but must be float16, bfloat16, float32 or float64");
}

}  // namespace

Options parse_options(int argc, char** argv) {
  const tendril::Device device = parse_command_line(
      argc, argv,
      "measures the Evoformer's attention beside its unfused form, and trains Evoformer blocks");
  const int steps = absl::GetFlag(FLAGS_steps);
  if (steps < 0) {
    refuse("--steps must be 0 or more, but is ", steps);
  }
  return {.inputs = absl::GetFlag(FLAGS_inputs),
          .sizes = sizes_flag(),
          .output = absl::GetFlag(FLAGS_output),
          .dtype = dtype_flag(),
          .training = {.blocks = positive(FLAGS_blocks, "blocks"),
                       .sequences = positive(FLAGS_sequences, "sequences"),
                       .residues = positive(FLAGS_residues, "residues"),
                       .steps = steps,
                       .learning_rate = positive(FLAGS_learning_rate, "learning_rate")},
          .seed = absl::GetFlag(FLAGS_seed),
          .device = device};
}

}  // namespace evoformer
