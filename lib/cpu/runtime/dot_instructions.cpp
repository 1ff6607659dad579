#include "cpu/runtime/dot_instructions.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace tendril::detail::cpu {
namespace {

DotInstructions ask_processor() {
  DotInstructions found;
#if defined(__x86_64__)
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0) {
    found.avx512_bytes = (ecx & bit_AVX512VNNI) != 0;
    // `eax` is now the number of the last sub-leaf.
    if (eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0) {
      found.avx_bytes = (eax & 1U << 4) != 0;
      found.avx512_bfloat16 = (eax & bit_AVX512BF16) != 0;
    }
  }
#elif defined(__linux__)
  found.neon_bytes = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#endif
  return found;
}

}  // namespace

const DotInstructions& dot_instructions() {
  static const DotInstructions found = ask_processor();
  return found;
}

}  // namespace tendril::detail::cpu
