#include "fiber.hpp"

#include <cstring>

namespace emulation {

constexpr std::size_t kStackBytes = std::size_t{64} << 10;

#if defined(__x86_64__)

/// Saves the registers that a call must keep on this stack, and takes them from another.
extern "C" void emulation_switch_stacks(void** save, void* load);
asm(R"(
  .pushsection .text
  .globl emulation_switch_stacks
  .hidden emulation_switch_stacks
  .type emulation_switch_stacks, @function
emulation_switch_stacks:
  .irp name, rbp, rbx, r12, r13, r14, r15
  pushq %\name
  .endr
  movq %rsp, (%rdi)
  movq %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  popq %\name
  .endr
  ret
  .popsection
)");

Fiber::Fiber(void (*body)()) : stack_(std::make_unique_for_overwrite<std::byte[]>(kStackBytes)) {
  // Six registers, where `ret` goes, and the null return address that ends a backtrace.
  void* const frame[8] = {{}, {}, {}, {}, {}, {}, reinterpret_cast<void*>(body), {}};
  own_ = stack_.get() + kStackBytes - sizeof(frame);
  std::memcpy(own_, static_cast<const void*>(frame), sizeof(frame));
}

void Fiber::exchange(Context& save, Context& load) { emulation_switch_stacks(&save, load); }

#else

Fiber::Fiber(void (*body)()) : stack_(std::make_unique_for_overwrite<std::byte[]>(kStackBytes)) {
  getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.get();
  own_.uc_stack.ss_size = kStackBytes;
  makecontext(&own_, body, 0);
}

void Fiber::exchange(Context& save, Context& load) { swapcontext(&save, &load); }

#endif

}  // namespace emulation
