#include "cpu/codegen/routine.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string_view>

#include <tendril/detail/pooled.hpp>
#include <tendril/error.hpp>

#include "base/fail.hpp"
#include "cpu/runtime/parallel.hpp"
#include "scalar/work_memory.hpp"

namespace tendril::detail::cpu {
namespace {

using scalar::Buffer;

/// The status of a shared loop whose threads got no memory.
constexpr std::int64_t kOutOfMemory = -1;

#if defined(__aarch64__)
constexpr bool kIsArm = true;
#else
constexpr bool kIsArm = false;
#endif

constinit std::atomic<bool> was_refused_memory = false;

FrameHeader& header_of(std::byte* frame) { return *reinterpret_cast<FrameHeader*>(frame); }

std::size_t aligned(std::size_t bytes) { return (bytes + kBlockAlignment - 1) & -kBlockAlignment; }

}  // namespace

Backend default_backend() {
  const char* variable = std::getenv("TENDRIL_JIT");
  const std::string_view name = variable == nullptr || *variable == '\0' ? "native" : variable;
  if (name != "native" && name != "portable") {
    fail<ValueError>("TENDRIL_JIT: \"", name,
                     "\" is not a backend; leave it unset, or choose native or portable");
  }
  // Code must round as the kernels do, and those of the x86 baseline have no fma.
  const bool is_possible = (kIsArm || kernels().name != "baseline") && !was_refused_memory;
  return name == "native" && is_possible ? Backend::native : Backend::portable;
}

scalar::Target target_of(Backend backend) {
  using namespace formula;
  if (backend == Backend::portable) {
    return {.fuses_fma = false,
            .calls =
                [](std::size_t formula) {
                  return kDescriptions[formula].cost > 1 && formula != kIndex<Divide> &&
                         formula != kIndex<Sqrt>;
                },
            .vector_bytes = 512,
            .overhead = 20,
            .has_threads = true};
  }
  return {.fuses_fma = true,
          .calls = [](std::size_t formula) { return kDescriptions[formula].cost >= Lgamma::kCost; },
          .vector_bytes = kIsArm ? 16 : 32,
          .hardware_bytes = kIsArm ? 16 : 32,
          .has_threads = true};
}

Routine::Routine(scalar::Code code, Backend backend) {
  scalar::place_work_buffers(code, kBlockAlignment);
  buffers_ = code.buffers;
  work_bytes_ = static_cast<std::size_t>(code.work_bytes);
  for (const scalar::Region& region : code.regions) {
    for (const scalar::Ref ref : region.body) {
      slot_bytes_ = std::max(slot_bytes_, (code[ref].bytes() + 15) / 16 * 16);
    }
  }
  // A bad TENDRIL_NUM_THREADS must throw here, and not in a shared loop.
  static_cast<void>(num_threads());
  const auto write = [&](const std::unique_ptr<Assembler>& assembler) {
    generated_ = generate(code, *assembler, slot_bytes_, share);
    text_ = assembler->finish();
  };
  if (backend == Backend::native) {
    write((kIsArm ? aarch64_assembler : x86_assembler)(slot_bytes_));
    was_refused_memory = was_refused_memory || text_ == nullptr;
  }
  if (text_ == nullptr) {
    write(portable_assembler(slot_bytes_));
  }
  std::vector<std::byte>& pool = generated_.pool;
  pool.reserve(pool.size() + kBlockAlignment);
  pool_start_ = -std::bit_cast<std::uintptr_t>(pool.data()) % kBlockAlignment;
  pool.insert(pool.begin(), pool_start_, std::byte{});
}

std::optional<Failure> Routine::run(std::span<std::byte* const> inputs,
                                    std::span<std::byte* const> outputs) const {
  const std::size_t frame_bytes = aligned(generated_.frame_bytes);
  const Scratch memory(frame_bytes + work_bytes_);
  auto* const frame = memory.as<std::byte>();
  header_of(frame) = {this, generated_.pool.data() + pool_start_, 0, 0};
  auto* address = reinterpret_cast<const std::byte**>(frame + generated_.addresses);
  for (const Buffer& buffer : buffers_) {
    *address++ = buffer.role == Buffer::Role::input    ? inputs[buffer.position]
                 : buffer.role == Buffer::Role::output ? outputs[buffer.position]
                 : buffer.role == Buffer::Role::work   ? frame + frame_bytes + buffer.position
                                                       : buffer.data;
  }
  const std::int64_t status = text_->run(0, frame);
  if (status == 0) [[likely]] {
    return std::nullopt;
  }
  if (status == kOutOfMemory) {
    throw std::bad_alloc();
  }
  // Without a subject these hold anything.
  const std::span masks(reinterpret_cast<const std::int64_t*>(frame + kFrameHeaderBytes),
                        slot_bytes_ / sizeof(std::int64_t));
  const auto lane = std::ranges::find(masks.first(masks.size() - 1), -1) - masks.begin();
  return Failure{static_cast<std::size_t>(status - 1), masks.data()[masks.size() + lane]};
}

std::int64_t Routine::run_in_parts(std::byte* frame, const Generated::SharedLoop& loop,
                                   int parts) const {
  const std::size_t frame_bytes = aligned(generated_.frame_bytes);
  const Scratch memory(parts * frame_bytes);
  PooledVector<std::int64_t> statuses(parts);
  parallel_parts(parts, [&](int part) {
    std::byte* const own = memory.as<std::byte>() + part * frame_bytes;
    std::memcpy(own, frame, frame_bytes);
    header_of(own).begin = part_begin(loop.count, parts, part);
    header_of(own).end = part_begin(loop.count, parts, part + 1);
    statuses[part] = text_->run(loop.entry, own);
  });
  const auto failed = std::ranges::find_if(statuses, [](std::int64_t each) { return each != 0; });
  if (failed == statuses.end()) {
    return 0;
  }
  std::memcpy(frame, memory.as<std::byte>() + (failed - statuses.begin()) * frame_bytes,
              frame_bytes);
  return *failed;
}

std::int64_t Routine::share(std::byte* frame, std::int64_t loop) noexcept {
  const Routine& routine = *header_of(frame).routine;
  const Generated::SharedLoop& shared = routine.generated_.shared_loops[loop];
  // No exception can pass through generated code.
  try {
    return routine.run_in_parts(frame, shared, part_count(shared.count, shared.grain));
  } catch (...) {
    return kOutOfMemory;
  }
}

}  // namespace tendril::detail::cpu
