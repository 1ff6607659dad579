#include <algorithm>
#include <array>
#include <ostream>

#include <tendril/dtype.hpp>

namespace tendril {

std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, detail::kDTypeCount> kNames{
      "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
      "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return detail::index_of(dtype) < kNames.size() ? kNames[detail::index_of(dtype)] : "unknown";
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

DType result_type(DType a, DType b) {
  // The enumerators ascend by kind, and by width within a kind.
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == float64 && high == complex64) {
    return complex128;
  }
  if (low == float16 && high == bfloat16) {
    return float32;
  }
  if (!is_signed_integer(low) || !is_unsigned_integer(high)) {
    return high;
  }
  if (itemsize(low) > itemsize(high)) {
    return low;
  }
  switch (high) {
    case uint8:
      return int16;
    case uint16:
      return int32;
    case uint32:
      return int64;
    default:
      return float64;
  }
}

}  // namespace tendril
