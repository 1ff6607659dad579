#pragma once

// The elements of one tensor, between memory and a file.

#include <cstdint>
#include <span>
#include <string_view>

#include <absl/functional/function_ref.h>

#include <tendril/tensor.hpp>

#include "io/input_file.hpp"

namespace tendril::io::detail {

/// How a file holds an array.
struct StoredArray {
  DType dtype = float32;
  Shape shape;
  bool big_endian = false;
  bool column_major = false;
};

/// The size of the elements. Throws FileError for a shape that no tensor can have.
std::uint64_t byte_count(const StoredArray& array);

/// Fills `to` with the next bytes of a file, or throws.
using ReadBytes = absl::FunctionRef<void(void* to, std::size_t bytes)>;

using ConsumeBytes = absl::FunctionRef<void(ReadBytes read)>;

/// The caller must have checked `byte_count` against the file, since this allocates that much.
Tensor read_array(const StoredArray& array, ReadBytes read);

/// With `memory_map`, the elements stay in the file if kernels can use them as they are.
Tensor read_array(const StoredArray& array, InputFile& file, std::uint64_t offset, bool memory_map);

/// The elements of an array on any device, little-endian and row-major.
class ElementBytes {
 public:
  explicit ElementBytes(const Tensor& array);

  std::string_view get() const;

 private:
  Tensor dense_;
};

}  // namespace tendril::io::detail
