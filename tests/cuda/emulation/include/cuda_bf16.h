#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier)

struct __nv_bfloat16 {
  unsigned short bits;
};

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 half) { return half.bits; }
float __bfloat162float(__nv_bfloat16 half);
__nv_bfloat16 __float2bfloat16_rn(float value);

// NOLINTEND(bugprone-reserved-identifier)
