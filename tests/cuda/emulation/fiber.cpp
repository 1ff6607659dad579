#include "fiber.hpp"

#include <cstring>

namespace emulation {

constexpr std::size_t kStackBytes = std::size_t{64} << 10;

#if defined(__x86_64__) || defined(__aarch64__)

/// Saves the registers that a call must keep on this stack, and takes them from another.
extern "C" void emulation_switch_stacks(void** save, void* load);

#if defined(__x86_64__)

/// Six registers, where `ret` goes, and the null return address that ends a backtrace.
constexpr std::size_t kFrameWords = 8;
constexpr std::size_t kReturnWord = 6;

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

#else

/// x19 to x30, of which the last is where `ret` goes, and d8 to d15.
constexpr std::size_t kFrameWords = 20;
constexpr std::size_t kReturnWord = 11;

asm(R"(
  .pushsection .text
  .balign 4
  .globl emulation_switch_stacks
  .hidden emulation_switch_stacks
  .type emulation_switch_stacks, %function
  .macro each_pair move
  \move x19, x20, [sp, 0]
  \move x21, x22, [sp, 16]
  \move x23, x24, [sp, 32]
  \move x25, x26, [sp, 48]
  \move x27, x28, [sp, 64]
  \move x29, x30, [sp, 80]
  \move d8, d9, [sp, 96]
  \move d10, d11, [sp, 112]
  \move d12, d13, [sp, 128]
  \move d14, d15, [sp, 144]
  .endm
emulation_switch_stacks:
  sub sp, sp, 160
  each_pair stp
  mov x2, sp
  str x2, [x0]
  mov sp, x1
  each_pair ldp
  add sp, sp, 160
  // A fiber's body then starts with the null return address that ends a backtrace.
  mov x2, x30
  mov x30, xzr
  ret x2
  .popsection
)");

#endif

Fiber::Fiber(void (*body)()) : stack_(std::make_unique_for_overwrite<std::byte[]>(kStackBytes)) {
  void* frame[kFrameWords] = {};
  frame[kReturnWord] = reinterpret_cast<void*>(body);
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
