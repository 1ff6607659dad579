#pragma once

// Reading an entry into the form in which a tree holds it, with no second copy of it in memory.

#include <cstddef>
#include <optional>

#include "io/archive.hpp"

namespace tendril::io::detail {

/// `transpose(entry, axes)` as `dtype`, on the CPU. A transposed matrix is a view, since products
/// read either layout; with more axes the result is dense, unless it can stay in a mapped file.
/// Nothing if the conversion does more to a value than round it to a floating dtype.
std::optional<Tensor> read_as(Archive& archive, std::size_t entry, const Shape& axes, DType dtype,
                              bool memory_map);

/// Whether `read_as` would give the very bits of `tensor`.
bool entry_equals(Archive& archive, std::size_t entry, const Shape& axes, const Tensor& tensor);

bool same_bits(const Tensor& a, const Tensor& b);

}  // namespace tendril::io::detail
