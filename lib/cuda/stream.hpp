#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <cuda_runtime.h>

#include "cuda/interface.hpp"
#include "cuda/status.hpp"

namespace tendril::detail::gpu {

/// The first index out of range that a kernel has met since the last synchronisation.
struct IndexFault {
  int raised;
  std::int64_t index;
  std::int64_t size;
  /// The function that the user called.
  char op[40];
};

class Blas;

/// One GPU: its stream, and the memory that is handed out in the stream's order. Any thread may
/// use it, once the GPU is that thread's current one.
class Stream {
 public:
  explicit Stream(int device);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  cudaStream_t handle() const { return handle_; }
  int multiprocessors() const { return multiprocessors_; }

  /// The most `Grid::shared_bytes` that a launch may ask for.
  std::size_t max_shared_bytes() const { return max_shared_bytes_; }

  /// Aligned to 256 bytes. Throws `std::bad_alloc` if the memory cannot be had.
  void* allocate(std::size_t bytes);

  /// Work that is already queued may still use the memory.
  void deallocate(void* memory, std::size_t bytes) noexcept;

  /// Does not wait for the stream, unless earlier uploads still fill the staging memory.
  void upload(void* to, const void* from, std::size_t bytes);

  /// These two wait for the stream, and throw the first error that its work met.
  void download(void* to, const void* from, std::size_t bytes);
  void synchronize();

  /// In the GPU's memory. Call `expect_index_fault` after queueing a kernel that may write it.
  IndexFault* index_fault() const { return index_fault_; }
  void expect_index_fault();

  /// Made on first use.
  Blas& blas();

 private:
  struct State;

  cudaStream_t handle_ = nullptr;
  int multiprocessors_ = 0;
  std::size_t max_shared_bytes_ = 0;
  IndexFault* index_fault_ = nullptr;
  std::unique_ptr<State> state_;
};

/// Uninitialised working memory on the GPU. It may go out of scope as soon as the kernels that use
/// it are queued.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  Scratch(Stream& stream, std::int64_t count)
      : stream_(&stream),
        bytes_(static_cast<std::size_t>(count) * sizeof(T)),
        data_(count == 0 ? nullptr : static_cast<T*>(stream.allocate(bytes_))) {}

  Scratch(Scratch&& other) noexcept { *this = std::move(other); }
  Scratch& operator=(Scratch&& other) noexcept {
    std::swap(stream_, other.stream_);
    std::swap(bytes_, other.bytes_);
    std::swap(data_, other.data_);
    return *this;
  }

  ~Scratch() {
    if (data_ != nullptr) {
      stream_->deallocate(data_, bytes_);
    }
  }

  T* get() const { return data_; }

 private:
  Stream* stream_ = nullptr;
  std::size_t bytes_ = 0;
  T* data_ = nullptr;
};

}  // namespace tendril::detail::gpu
