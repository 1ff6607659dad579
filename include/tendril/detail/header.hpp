#pragma once

#include <atomic>
#include <cstdint>

#include <tendril/device.hpp>
#include <tendril/dtype.hpp>

namespace tendril::detail {

/// What every Tensor points at. The library extends it for arrays and for tracers.
struct Header {
  enum Flag : std::uint8_t {
    kTracer = 1,    ///< Stands for a value inside a transform, and has no memory of its own.
    kDense = 2,     ///< Row-major without gaps.
    kHost = 4,      ///< The CPU can read its memory.
    kWritable = 8,  ///< Tendril allocated its memory, so a sole owner may overwrite it.
    kExternal = 16  ///< Its memory lies outside the header's own block.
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

/// Drops one reference, and frees the header with the last.
void release(Header* header) noexcept;

[[noreturn]] void throw_undefined_tensor(std::string_view op);

}  // namespace tendril::detail
