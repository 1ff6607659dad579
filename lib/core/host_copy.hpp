#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "core/array.hpp"

// Note [Numbers on a GPU]
// An array of at most 8 bytes on a GPU, such as the 0.5 of `x * 0.5`, a step count or a random key,
// may also have its elements on the host. A kernel then gets them among its arguments, an
// elementwise op on such arrays alone runs on the host, and to read one waits for nothing. They go
// to the GPU's memory only when a kernel needs their address.

namespace tendril::detail {

/// It follows the sizes and strides in the header of such an array's storage.
struct HostCopy {
  enum class State : std::uint8_t {
    absent,   ///< Only the GPU has the elements.
    pending,  ///< Only the host has them.
    written,  ///< Both have them.
  };

  static constexpr std::size_t kBytes = 8;

  alignas(kBytes) std::array<std::byte, kBytes> bytes{};
  std::atomic<State> state = State::absent;
};

/// Null unless the array's storage is on a device, and has room for one.
inline HostCopy* host_copy_of(const ArrayHeader& array) {
  ArrayHeader& storage = *array.storage;
  const auto bytes = static_cast<std::size_t>(storage.size * itemsize(storage.dtype));
  const bool has_room = !storage.has(Header::kHost) && storage.has(Header::kWritable) &&
                        bytes > 0 && bytes <= HostCopy::kBytes;
  return has_room ? reinterpret_cast<HostCopy*>(reinterpret_cast<std::byte*>(&storage) +
                                                header_bytes(storage.rank))
                  : nullptr;
}

/// The same, if it has the elements.
inline HostCopy* known_copy_of(const ArrayHeader& array) {
  HostCopy* copy = host_copy_of(array);
  return copy != nullptr && copy->state != HostCopy::State::absent ? copy : nullptr;
}

/// A CPU array with the same elements and strides, for an array that has a `known_copy_of`.
Tensor from_host_copy(const ArrayHeader& array);

/// Gives a fresh array on a GPU the elements of a dense CPU array, unless it has no room for them.
bool keep_on_host(const ArrayHeader& array, const Tensor& elements);

/// Makes sure that the elements are in the GPU's memory.
void write_host_copy(const ArrayHeader& array);

/// The same, and kernels read them only from there from now on.
void drop_host_copy(const ArrayHeader& array);

}  // namespace tendril::detail
