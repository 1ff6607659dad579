#include "io/stored_array.hpp"

#include <algorithm>
#include <bit>

#include "core/array.hpp"
#include "core/external.hpp"
#include "core/transfer.hpp"
#include "io/errors.hpp"

namespace tendril::io::detail {
namespace {

namespace core = tendril::detail;

static_assert(std::endian::native == std::endian::little);

template <std::size_t kItemBytes>
void swap_bytes(std::span<std::uint8_t> bytes) {
  for (std::size_t start = 0; start < bytes.size(); start += kItemBytes) {
    std::ranges::reverse(bytes.subspan(start).first<kItemBytes>());
  }
}

/// Kernels need the machine's byte order, and bools that are 0 or 1.
void normalise(const StoredArray& array, std::span<std::uint8_t> bytes) {
  const std::int64_t item_bytes = itemsize(component_dtype(array.dtype));
  if (array.dtype == bool_) {
    for (std::uint8_t& byte : bytes) {
      byte = byte != 0 ? 1 : 0;
    }
  } else if (array.big_endian && item_bytes > 1) {
    (item_bytes == 2 ? swap_bytes<2> : item_bytes == 4 ? swap_bytes<4> : swap_bytes<8>)(bytes);
  }
}

/// `dense` has the array's shape, and its elements in the file's order.
Tensor in_stored_order(const StoredArray& array, Tensor dense) {
  if (!array.column_major || dense.size() == 0) {
    return dense;
  }
  Shape strides;
  std::int64_t stride = 1;
  for (const std::int64_t size : array.shape) {
    strides.push_back(stride);
    stride *= size;
  }
  return core::make_view(dense, array.shape, strides);
}

}  // namespace

std::uint64_t byte_count(const StoredArray& array) {
  try {
    return static_cast<std::uint64_t>(core::checked_size("its shape is impossible", array.shape) *
                                      itemsize(array.dtype));
  } catch (const ShapeError& error) {
    throw FileError(error.what());
  }
}

Tensor read_array(const StoredArray& array, ReadBytes read) {
  Tensor dense = core::allocate("io::load", array.shape, array.dtype);
  const std::span bytes(core::elements_of<std::uint8_t>(dense), byte_count(array));
  read(bytes.data(), bytes.size());
  normalise(array, bytes);
  return in_stored_order(array, std::move(dense));
}

Tensor read_array(const StoredArray& array, InputFile& file, std::uint64_t offset,
                  bool memory_map) {
  if (memory_map && !array.big_endian && byte_count(array) > 0) {
    const std::shared_ptr<const void>& mapping = file.mapping();
    const std::byte* elements = static_cast<const std::byte*>(mapping.get()) + offset;
    return in_stored_order(array,
                           core::wrap_external(elements, array.dtype, array.shape, {}, mapping));
  }
  return read_array(array, [&](void* to, std::size_t bytes) { file.read(offset, to, bytes); });
}

ElementBytes::ElementBytes(const Tensor& array)
    : dense_(core::dense_host_array(core::transfer(array, tendril::cpu))) {}

std::string_view ElementBytes::get() const {
  return {core::elements_of<const char>(dense_),
          static_cast<std::size_t>(dense_.size() * itemsize(dense_.dtype()))};
}

}  // namespace tendril::io::detail
