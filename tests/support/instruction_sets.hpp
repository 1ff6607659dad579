#pragma once

#include <concepts>
#include <string_view>

#include <tendril/runtime.hpp>

#include "cpu/runtime/kernel_table.hpp"
#include "support/catch.hpp"

namespace tendril::testing {

/// Runs `check` once on each instruction set that the machine has.
template <std::invocable Check>
void for_each_instruction_set(const Check& check) {
  struct Restore {
    const detail::cpu::KernelTable* table = &detail::cpu::kernels();
    ~Restore() { detail::cpu::active_kernels = table; }
  } const restore;
  for (const std::string_view name : instruction_sets()) {
    INFO("instruction set " << name);
    detail::cpu::use_instruction_set(name);
    check();
  }
}

}  // namespace tendril::testing
