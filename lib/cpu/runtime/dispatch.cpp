#include <atomic>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include <tendril/error.hpp>
#include <tendril/runtime.hpp>

#include "base/fail.hpp"
#include "cpu/runtime/kernel_table.hpp"
#include "cpu/runtime/table_cache.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace tendril::detail::cpu {

extern "C" const KernelTable tendril_kernels_baseline;
extern "C" const KernelTable tendril_kernels_avx2;
extern "C" const KernelTable tendril_kernels_avx512;

constinit std::atomic<const KernelTable*> active_kernels{nullptr};
constinit std::atomic<const KernelTable*> cached_direct_kernels{nullptr};

namespace {

#if defined(TENDRIL_HAS_AVX2_KERNELS) || defined(TENDRIL_HAS_AVX512_KERNELS)

// These match the flags in cmake/InstructionSets.cmake.
bool has_avx2() {
  __builtin_cpu_init();
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  const bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
  return has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2");
}

[[maybe_unused]] bool has_avx512() {
  return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}

#endif

std::vector<const KernelTable*> runnable_tables() {
  std::vector<const KernelTable*> tables;
#if defined(TENDRIL_HAS_BASELINE_KERNELS)
  tables.push_back(&tendril_kernels_baseline);
#endif
#if defined(TENDRIL_HAS_AVX2_KERNELS)
  if (has_avx2()) {
    tables.push_back(&tendril_kernels_avx2);
  }
#endif
#if defined(TENDRIL_HAS_AVX512_KERNELS)
  if (has_avx512()) {
    tables.push_back(&tendril_kernels_avx512);
  }
#endif
  if (tables.empty()) {
    fail<Error>("this Tendril has kernels only for the processor that built it; build it again ",
                "on this machine, or with TENDRIL_NATIVE_KERNELS=OFF");
  }
  return tables;
}

const KernelTable* table_named(std::string_view name) {
  std::string choices;
  for (const KernelTable* table : runnable_tables()) {
    if (table->name == name) {
      return table;
    }
    choices.append(choices.empty() ? "" : ", ").append(table->name);
  }
  const bool known = name == "baseline" || name == "avx2" || name == "avx512";
  fail<ValueError>(
      "TENDRIL_ISA: \"", name, "\" is ",
      known ? "not available on this machine or in this build" : "not an instruction set",
      "; leave it unset, or choose from ", choices);
}

}  // namespace

const KernelTable& choose_kernels() {
  const char* name = std::getenv("TENDRIL_ISA");
  const KernelTable* table =
      name == nullptr || *name == '\0' ? runnable_tables().back() : table_named(name);
  active_kernels.store(table, std::memory_order_relaxed);
  return *table;
}

void use_instruction_set(std::string_view name) {
  active_kernels.store(table_named(name), std::memory_order_relaxed);
  cached_direct_kernels = nullptr;
}

}  // namespace tendril::detail::cpu

namespace tendril {

std::string_view instruction_set() { return detail::cpu::kernels().name; }

std::vector<std::string_view> instruction_sets() {
  std::vector<std::string_view> names;
  for (const detail::cpu::KernelTable* table : detail::cpu::runnable_tables()) {
    names.push_back(table->name);
  }
  return names;
}

}  // namespace tendril
