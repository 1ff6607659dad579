#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/stored_array.hpp"

namespace tendril::io::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  StoredArray array;
  /// Where the elements start, and where they end.
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

/// Reads the header of a .npy file of `size` bytes, and checks that the elements fit in it.
NpyHeader read_npy_header(std::uint64_t size, ReadBytes read);

/// Throws FileError if the elements end before the `size` bytes do.
void require_nothing_after(const NpyHeader& header, std::uint64_t size);

/// All that comes before the row-major elements, byte for byte as NumPy writes it.
std::string format_npy_header(DType dtype, const Shape& shape);

}  // namespace tendril::io::detail
