#pragma once

// Note [One copy per instruction set]
// Everything in this folder is compiled once per instruction set, and the build then makes all of
// its symbols local but the KernelTable. Code here may call the rest of the library, but must not
// use a mutable inline variable or function-local static, of which it would get a private copy,
// nor have a dynamic initialiser, which would run on machines that lack the instructions.

// g++ 12 warns of the deliberately undefined registers in its own AVX-512 header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

namespace tendril::detail::cpu::isa {

// The build defines the macros, so that a user's -march flag cannot change what a set means.
#if defined(TENDRIL_ISA_AVX512)
using Architecture = xsimd::avx512bw;
inline constexpr int kVectorBytes = 64;
inline constexpr int kRegisterCount = 32;
inline constexpr bool kHasFma = true;
#elif defined(TENDRIL_ISA_AVX2)
using Architecture = xsimd::avx2;
inline constexpr int kVectorBytes = 32;
inline constexpr int kRegisterCount = 16;
inline constexpr bool kHasFma = true;
#elif defined(__x86_64__)
using Architecture = xsimd::sse2;
inline constexpr int kVectorBytes = 16;
inline constexpr int kRegisterCount = 16;
inline constexpr bool kHasFma = false;
#elif defined(__aarch64__)
using Architecture = xsimd::neon64;
inline constexpr int kVectorBytes = 16;
inline constexpr int kRegisterCount = 32;
inline constexpr bool kHasFma = true;
#else
#error "Tendril's CPU kernels need x86-64 or AArch64"
#endif

}  // namespace tendril::detail::cpu::isa
