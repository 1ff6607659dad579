#include "inputs.hpp"

#include <stdexcept>
#include <string>

#include <absl/strings/str_cat.h>

#include <tendril/core.hpp>
#include <tendril/io/load.hpp>

namespace evoformer {
namespace {

namespace td = tendril;

/// In an expected shape, a size that this file decides.
constexpr std::int64_t kAny = -1;

bool holds(const td::Tensor& condition) { return td::all(condition).item<bool>(); }

[[noreturn]] void refuse(const std::filesystem::path& file, const std::string& reason) {
  throw std::runtime_error(absl::StrCat(file.string(), " ", reason));
}

td::Tensor read(const std::filesystem::path& file, const char* axes, td::Shape expected) {
  td::Tensor x = td::io::load_npy(file);
  const td::Shape shape = x.shape();
  const std::string actual =
      absl::StrCat("has shape ", td::to_string(shape), ", but must be ", axes);
  if (shape.size() != expected.size() || x.size() == 0) {
    refuse(file, actual + ", with no size of 0");
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    expected[axis] = expected[axis] == kAny ? shape[axis] : expected[axis];
  }
  if (shape != expected) {
    refuse(file,
           absl::StrCat(actual, ", which beside the other files is ", td::to_string(expected)));
  }
  return x;
}

td::Tensor read_numbers(const std::filesystem::path& file, const char* axes,
                        const td::Shape& expected) {
  td::Tensor x = read(file, axes, expected);
  if (!td::is_floating(x.dtype())) {
    refuse(file, absl::StrCat("is ", std::string(td::to_string(x.dtype())),
                              ", but must be floating; if those ",
                              "are the bits of bfloat16, save `array.view('V2')`"));
  }
  if (!holds(td::isfinite(x))) {
    refuse(file, "holds NaN or infinity; to hide a key, use the mask");
  }
  return x;
}

}  // namespace

Inputs generate_inputs(const Sizes& sizes, const td::Tensor& key) {
  const auto [b, r, l, h, d, m, e] = sizes;
  const auto keys = td::random::split<5>(key);
  return {.q = td::random::normal(keys[0], {b, r, m, h, d}),
          .k = td::random::normal(keys[1], {b, r, l, h, d}),
          .v = td::random::normal(keys[2], {b, r, l, h, e}),
          .mask = td::random::bernoulli(keys[3], 0.5, {b, r, l}),
          .bias = td::random::normal(keys[4], {b, h, m, l})};
}

Inputs load_inputs(const std::filesystem::path& folder) {
  if (!std::filesystem::is_directory(folder)) {
    refuse(folder, "is not a folder; give one with q.npy, k.npy, v.npy, mask.npy and bias.npy");
  }
  Inputs x;
  x.q = read_numbers(folder / "q.npy", "[B, R, M, H, D]", {kAny, kAny, kAny, kAny, kAny});
  const td::Shape q = x.q.shape();
  x.k = read_numbers(folder / "k.npy", "[B, R, L, H, D]", {q[0], q[1], kAny, q[3], q[4]});
  const std::int64_t keys = x.k.shape()[2];
  x.v = read_numbers(folder / "v.npy", "[B, R, L, H, E]", {q[0], q[1], keys, q[3], kAny});
  x.bias = read_numbers(folder / "bias.npy", "[B, H, M, L]", {q[0], q[3], q[2], keys});
  const td::Tensor mask = read(folder / "mask.npy", "[B, R, L]", {q[0], q[1], keys});
  x.mask = mask.astype(td::bool_);
  if (!holds(mask == x.mask)) {
    refuse(folder / "mask.npy", "must hold only 1 for a key that is seen and 0 for a hidden one");
  }
  return x;
}

Inputs converted(const Inputs& inputs, td::DType dtype) {
  return {inputs.q.astype(dtype), inputs.k.astype(dtype), inputs.v.astype(dtype), inputs.mask,
          inputs.bias.astype(dtype)};
}

}  // namespace evoformer
