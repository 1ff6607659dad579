#pragma once

#include <array>
#include <cstddef>

#include <cuda_runtime.h>

namespace tendril::detail::gpu {

/// A ring of page-locked buffers through which uploads pass. The runtime may wait for the stream
/// before it copies from ordinary memory; from these it never does. Its owner locks it.
class Staging {
 public:
  static constexpr std::size_t kBufferBytes = std::size_t{4} << 20;
  static constexpr std::size_t kBuffers = 8;

  /// Has read all of `from` when it returns.
  void upload(cudaStream_t stream, std::byte* to, const std::byte* from, std::size_t bytes);

 private:
  struct Buffer {
    void* memory = nullptr;
    /// Follows the last copy from this buffer.
    cudaEvent_t emptied = nullptr;
  };

  void advance(cudaStream_t stream);

  std::array<Buffer, kBuffers> buffers_;
  std::size_t current_ = 0;
  std::size_t used_ = 0;
};

}  // namespace tendril::detail::gpu
