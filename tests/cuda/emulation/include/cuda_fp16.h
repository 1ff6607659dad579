#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier)

struct __half {
  unsigned short bits;
};

inline __half __ushort_as_half(unsigned short bits) { return {bits}; }
inline unsigned short __half_as_ushort(__half half) { return half.bits; }
float __half2float(__half half);
__half __float2half_rn(float value);

// NOLINTEND(bugprone-reserved-identifier)
