#include "cuda/staging.hpp"

#include <algorithm>
#include <cstring>

#include "cuda/status.hpp"

namespace tendril::detail::gpu {

void Staging::upload(cudaStream_t stream, std::byte* to, const std::byte* from, std::size_t bytes) {
  constexpr std::size_t kAlignment = 256;
  for (std::size_t done = 0; done < bytes;) {
    if (used_ == kBufferBytes) {
      advance(stream);
    }
    Buffer& buffer = buffers_[current_];
    if (buffer.memory == nullptr) {
      check(cudaHostAlloc(&buffer.memory, kBufferBytes, cudaHostAllocDefault), "cudaHostAlloc");
    }
    const std::size_t part = std::min(bytes - done, kBufferBytes - used_);
    std::byte* staged = static_cast<std::byte*>(buffer.memory) + used_;
    std::memcpy(staged, from + done, part);
    check(cudaMemcpyAsync(to + done, staged, part, cudaMemcpyHostToDevice, stream), "an upload");
    used_ += (part + kAlignment - 1) / kAlignment * kAlignment;
    done += part;
  }
}

void Staging::advance(cudaStream_t stream) {
  Buffer& full = buffers_[current_];
  if (full.emptied == nullptr) {
    check(cudaEventCreateWithFlags(&full.emptied, cudaEventDisableTiming), "cudaEventCreate");
  }
  check(cudaEventRecord(full.emptied, stream), "cudaEventRecord");
  const std::size_t next = (current_ + 1) % kBuffers;
  if (buffers_[next].emptied != nullptr) {
    check(cudaEventSynchronize(buffers_[next].emptied), "cudaEventSynchronize");
  }
  current_ = next;
  used_ = 0;
}

}  // namespace tendril::detail::gpu
