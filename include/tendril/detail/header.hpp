#pragma once

#include <atomic>
#include <cstdint>

#include <tendril/device.hpp>
#include <tendril/dtype.hpp>

#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#endif

namespace tendril::detail {

/// What every Tensor points at. The library extends it for arrays and for tracers.
struct Header {
  enum Flag : std::uint8_t {
    kTracer = 1,         ///< Stands for a value inside a transform, and has no memory of its own.
    kDense = 2,          ///< Row-major without gaps.
    kHost = 4,           ///< The CPU can read its memory.
    kWritable = 8,       ///< Tendril allocated its memory, so a sole owner may overwrite it.
    kExternal = 16,      ///< Its memory lies outside the header's own block.
    kMayBeFrozen = 128,  ///< See Note [Frozen gradients].
  };

  bool has(unsigned wanted) const { return (flags & wanted) == wanted; }

  std::int64_t size;
  const std::int64_t* shape;
  std::atomic<std::uint32_t> references;
  DType dtype;
  std::uint8_t rank;
  std::uint8_t flags;
  std::uint8_t size_class;
  Device device;
};

/// Until a program starts a second thread, counting references needs no locked instruction.
inline bool is_single_threaded() noexcept {
#if __has_include(<sys/single_threaded.h>)
  return __libc_single_threaded != 0;
#else
  return false;
#endif
}

/// Adds one reference.
inline void retain(Header& header) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (is_single_threaded()) {
    header.references.store(header.references.load(kRelaxed) + 1, kRelaxed);
  } else {
    header.references.fetch_add(1, kRelaxed);
  }
}

/// Drops one reference, and frees the header with the last.
void release(Header* header) noexcept;

[[noreturn]] void throw_undefined_tensor(std::string_view op);

}  // namespace tendril::detail
