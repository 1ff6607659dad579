#pragma once

#include <cstdint>

#include "cuda/stream.hpp"
#include "cuda/view.hpp"

namespace tendril::detail::gpu {

/// Copies `from`, broadcast to the shape of `to` and converted to its dtype. Both may be strided.
/// They do not overlap, unless they are the same array, and then nothing is done.
void copy(Stream& stream, const View& to, const View& from);

/// Gives every element the low bytes of `bits`.
void fill(Stream& stream, const View& to, std::uint64_t bits);

inline constexpr std::size_t kMostWrittenBytes = 4000;

/// Uploads so few bytes as the arguments of a kernel.
void write_bytes(Stream& stream, void* to, const void* from, std::size_t bytes);

/// The int64 numbers below `count`.
void iota(Stream& stream, std::int64_t* to, std::int64_t count);

/// An array that is row-major without gaps: the given one, or else a copy that lives as long as
/// this does.
class Dense {
 public:
  Dense(Stream& stream, const View& from) : Dense(stream, from, from.dtype) {}
  Dense(Stream& stream, const View& from, DType dtype);

  const View& view() const { return view_; }

  template <class T>
  const T* as() const {
    return view_.as<const T>();
  }

 private:
  Scratch<std::byte> copy_;
  View view_;
};

}  // namespace tendril::detail::gpu
