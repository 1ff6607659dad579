#pragma once

#include <cstdint>
#include <optional>

#include <tendril/detail/raw_trees.hpp>

// Sharing a GPU's memory with another library. `stream` is that library's `cudaStream_t` as a
// number. Without one, nothing is ordered.

namespace tendril::detail {

/// As `export_view` of `exportable`. The stream waits until the elements are computed.
RawView export_from_gpu(Tensor tensor, Consumer consumer, std::optional<std::intptr_t> stream);

/// A tensor over a view that has an owner. Tendril's work waits for what is now in the stream.
Tensor import_to_gpu(RawView view, DType dtype, Device device, std::optional<std::intptr_t> stream);

}  // namespace tendril::detail
