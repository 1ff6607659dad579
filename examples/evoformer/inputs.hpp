#pragma once

#include <cstdint>
#include <filesystem>

#include <tendril/tensor.hpp>

namespace evoformer {

/// The arguments of `nn::evoformer_attention`.
struct Inputs {
  tendril::Tensor q, k, v, mask, bias;
};

/// B, R, L, H, D, M and E.
struct Sizes {
  std::int64_t batch, rows, keys, heads, width, queries, value_width;
};

/// Normal float32 values, and a mask that hides half of the keys at random.
Inputs generate_inputs(const Sizes& sizes, const tendril::Tensor& key);

/// Reads q.npy, k.npy, v.npy, mask.npy and bias.npy. Throws, naming the file, for one that is
/// missing or damaged, does not fit the others, or has values that the attention cannot take.
Inputs load_inputs(const std::filesystem::path& folder);

/// With all but the mask in this dtype.
Inputs converted(const Inputs& inputs, tendril::DType dtype);

}  // namespace evoformer
