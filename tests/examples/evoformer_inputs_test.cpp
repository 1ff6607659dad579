// The example evoformer: its files, and what it reports about them.

#include <cmath>
#include <filesystem>

#include <tendril/core.hpp>
#include <tendril/io/save.hpp>

#include "evoformer/comparison.hpp"
#include "support/catch.hpp"
#include "support/expect.hpp"
#include "support/folder.hpp"

namespace tendril::testing {
namespace {

using evoformer::Inputs;

/// The first row hides every key.
Inputs some_inputs(DType dtype) {
  Inputs x = converted(evoformer::generate_inputs({2, 3, 7, 4, 5, 6, 8}, random::key(0)), dtype);
  x.mask = logical_and(x.mask, expand_dims(arange(3) > 0, 1));
  return x;
}

void write(const Folder& folder, const Inputs& x) {
  io::save_npy(folder / "q.npy", x.q);
  io::save_npy(folder / "k.npy", x.k);
  io::save_npy(folder / "v.npy", x.v);
  io::save_npy(folder / "mask.npy", x.mask.astype(x.q.dtype()));
  io::save_npy(folder / "bias.npy", x.bias);
}

}  // namespace

TEST_CASE("bfloat16 inputs and a mask of 0 and 1 are read from their files") {
  const Folder folder;
  const Inputs saved = some_inputs(bfloat16);
  write(folder, saved);
  const Inputs loaded = evoformer::load_inputs(folder / "");
  for (const auto member : {&Inputs::q, &Inputs::k, &Inputs::v, &Inputs::mask, &Inputs::bias}) {
    expect_close(loaded.*member, saved.*member, 0);
  }
}

TEST_CASE("a file that cannot be used is refused by name") {
  const Folder folder;
  const Inputs x = some_inputs(float32);
  const auto load = [&] { return evoformer::load_inputs(folder / ""); };
  const auto refuses = [&](const char* name, const Tensor& content, const char* reason) {
    write(folder, x);
    io::save_npy(folder / name, content);
    check_throws<std::exception>(load, {name, reason});
  };
  check_throws<std::exception>([&] { return evoformer::load_inputs(folder / "absent"); },
                               {"absent", "not a folder"});
  check_throws<FileError>(load, {"q.npy"});
  refuses("q.npy", x.q[0], "[B, R, M, H, D]");
  refuses("k.npy", zeros({2, 3, 0, 4, 5}), "no size of 0");
  refuses("bias.npy", matrix_transpose(x.bias), "[2, 4, 6, 7]");
  refuses("v.npy", x.v.astype(int16), "int16");
  refuses("v.npy", x.v * NAN, "NaN");
  refuses("mask.npy", where(x.mask, 0.0, -1e9), "only 1");
  folder.write("k.npy", "not an array");
  check_throws<FileError>(load, {"k.npy"});
}

TEST_CASE("the errors that are reported are those of the dtype") {
  for (const auto& [dtype, least, most] :
       {std::tuple(float32, 1e-9, 1e-5), std::tuple(bfloat16, 1e-4, 0.2)}) {
    const auto [fused, unfused] = evoformer::compare_attention(some_inputs(dtype));
    for (const auto& row : {fused.forward, fused.gradient, unfused.forward, unfused.gradient}) {
      CHECK(row.error > least);
      CHECK(row.error < most);
    }
  }
}

}  // namespace tendril::testing
