#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <cuda_runtime.h>

#include "cuda/interface.hpp"
#include "cuda/status.hpp"

namespace tendril::detail::gpu {

class Blas;
class Stream;

/// Jobs of one kind that become a single launch.
class Batch {
 public:
  virtual ~Batch() = default;
  virtual void submit(Stream& stream) const = 0;
};

/// Puts work into a stream. `arguments` are a copy of those that it was submitted with.
using Issue = void (*)(const void* arguments, cudaStream_t stream);

/// One GPU: its stream, and the memory that is handed out in the stream's order. Any thread may
/// use it, once the GPU is that thread's current one.
class Stream {
 public:
  explicit Stream(int device);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  int device() const { return device_; }
  int multiprocessors() const { return multiprocessors_; }

  /// The most `Grid::shared_bytes` that a launch may ask for.
  std::size_t max_shared_bytes() const { return max_shared_bytes_; }

  /// The stream, with all earlier work in it.
  cudaStream_t handle();

  /// Queues one kernel, or one call of a library. See Note [Holding launches back].
  void submit(Issue issue, const void* arguments, std::size_t bytes);

  /// The same for `work(stream)`, which may be called later and holds all that it needs by value.
  template <class Work>
    requires std::is_trivially_copyable_v<Work>
  void submit(const Work& work) {
    submit([](const void* copy, cudaStream_t to) { (*static_cast<const Work*>(copy))(to); }, &work,
           sizeof(work));
  }

  /// Queues a job that may share a launch with those around it. `join` adds the job to a batch and
  /// gives true, if it fits there; `start` makes a batch of it alone.
  void submit_in_batch(const std::function<bool(Batch&)>& join,
                       const std::function<std::unique_ptr<Batch>()>& start);

  /// Whether work is being written down for a graph.
  bool is_recording();

  /// As those of Module.
  void hold(Replay* replay);
  void release(Replay* replay);
  void drain() noexcept;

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

  int device_;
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
