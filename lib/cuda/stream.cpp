#include "cuda/stream.hpp"

#include <atomic>
#include <concepts>
#include <limits>
#include <mutex>
#include <new>

#include <absl/base/config.h>

#include "base/fail.hpp"
#include "cuda/blas.hpp"
#include "cuda/block_cache.hpp"
#include "cuda/copy.hpp"
#include "cuda/queue.hpp"
#include "cuda/staging.hpp"

namespace tendril::detail::gpu {
namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER)
// The sanitizer must see each block's real size and life.
constexpr std::size_t kCachedBytes = 0;
#else
constexpr std::size_t kCachedBytes = std::size_t{64} << 20;
#endif

int attribute(cudaDeviceAttr which, int device) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "cudaDeviceGetAttribute");
  return value;
}

cudaMemPool_t make_pool(int device) {
  if (attribute(cudaDevAttrMemoryPoolsSupported, device) == 0) {
    fail<DeviceError>("cuda:", device, " has no stream-ordered memory pools, which Tendril needs");
  }
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = device;
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "cudaMemPoolCreate");
  // By default a pool gives its memory back at every synchronisation.
  std::uint64_t threshold = std::numeric_limits<std::uint64_t>::max();
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold),
        "cudaMemPoolSetAttribute");
  return pool;
}

/// Gives the status of `work` on a device. Destructors call it, so the thread's own device, which
/// may be another library's choice, is put back.
template <std::invocable Work>
cudaError_t on_device(int device, const Work& work) noexcept {
  int own = device;
  succeeds(cudaGetDevice(&own));
  cudaError_t status = cudaSetDevice(device);
  if (succeeds(status)) {
    status = work();
    succeeds(status);
  }
  if (own != device) {
    succeeds(cudaSetDevice(own));
  }
  return status;
}

}  // namespace

struct Stream::State {
  explicit State(Stream& stream)
      : device(stream.device()),
        pool(make_pool(device)),
        queue(stream, [this](Queue::Block block) { free(block); }) {}

  void free(Queue::Block block) noexcept {
    if (cache.keep(block.second, block.first)) {
      return;
    }
    const cudaError_t status =
        on_device(device, [&] { return cudaFreeAsync(block.second, queue.handle()); });
    if (status != cudaSuccess) {
      failed_free = status;
    }
  }

  int device;
  cudaMemPool_t pool;
  BlockCache cache{kCachedBytes};
  Staging staging;

  /// For the queue. A batch submits its launch while that is locked.
  std::recursive_mutex queueing;
  Queue queue;

  /// What `deallocate`, which cannot throw, leaves for `synchronize`.
  std::atomic<cudaError_t> failed_free = cudaSuccess;
  std::atomic<bool> may_have_index_fault = false;
  std::mutex reading_fault;

  std::mutex making_blas;
  std::unique_ptr<Blas> blas;
};

Stream::Stream(int device)
    : device_(device),
      multiprocessors_(attribute(cudaDevAttrMultiProcessorCount, device)),
      max_shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)),
      state_(std::make_unique<State>(*this)) {
  index_fault_ = static_cast<IndexFault*>(allocate(sizeof(IndexFault)));
  check(cudaMemsetAsync(index_fault_, 0, sizeof(IndexFault), handle()), "cudaMemsetAsync");
}

Stream::~Stream() = default;

cudaStream_t Stream::handle() {
  const std::scoped_lock lock(state_->queueing);
  state_->queue.flush();
  return state_->queue.handle();
}

void Stream::submit(Issue issue, const void* arguments, std::size_t bytes) {
  const std::scoped_lock lock(state_->queueing);
  state_->queue.submit(issue, arguments, bytes);
}

void Stream::submit_in_batch(const std::function<bool(Batch&)>& join,
                             const std::function<std::unique_ptr<Batch>()>& start) {
  const std::scoped_lock lock(state_->queueing);
  state_->queue.submit_in_batch(join, start);
}

bool Stream::is_recording() {
  const std::scoped_lock lock(state_->queueing);
  return state_->queue.is_recording();
}

void Stream::hold(Replay* replay) {
  const std::scoped_lock lock(state_->queueing);
  state_->queue.hold(static_cast<Graphs*>(replay));
}

void Stream::release(Replay* replay) {
  const std::scoped_lock lock(state_->queueing);
  state_->queue.release(static_cast<Graphs*>(replay));
}

void Stream::drain() noexcept {
  // The lock also rules out a capture, during which a device must not be synchronised.
  const std::scoped_lock lock(state_->queueing);
  count_event("waits");
  const cudaError_t status = on_device(device_, [&] {
    // What was queued before a failure still runs, so the wait must not be skipped.
    try {
      state_->queue.flush();
    } catch (const std::exception&) {
      state_->failed_free = cudaErrorLaunchFailure;
    }
    return cudaDeviceSynchronize();
  });
  if (status != cudaSuccess) {
    state_->failed_free = status;
  }
}

void* Stream::allocate(std::size_t bytes) {
  const std::scoped_lock lock(state_->queueing);
  const std::size_t size = state_->cache.block_size(bytes);
  void* memory = state_->queue.take(size);
  memory = memory != nullptr ? memory : state_->cache.take(size);
  if (memory != nullptr) {
    return memory;
  }
  const auto try_pool = [&] {
    const cudaError_t status =
        cudaMallocFromPoolAsync(&memory, size, state_->pool, state_->queue.handle());
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      return false;
    }
    check(status, "cudaMallocFromPoolAsync");
    return true;
  };
  if (!try_pool()) {
    cudaStream_t stream = handle();
    for (void* block : state_->cache.drain()) {
      check(cudaFreeAsync(block, stream), "cudaFreeAsync");
    }
    count_event("waits");
    check(cudaStreamSynchronize(stream), "the queued work");
    check(cudaMemPoolTrimTo(state_->pool, 0), "cudaMemPoolTrimTo");
    if (!try_pool()) {
      throw std::bad_alloc();
    }
  }
  return memory;
}

void Stream::deallocate(void* memory, std::size_t bytes) noexcept {
  const std::scoped_lock lock(state_->queueing);
  const Queue::Block block{state_->cache.block_size(bytes), memory};
  try {
    if (!state_->queue.keep(block)) {
      state_->free(block);
    }
  } catch (const std::bad_alloc&) {
    state_->failed_free = cudaErrorMemoryAllocation;
  }
}

void Stream::upload(void* to, const void* from, std::size_t bytes) {
  const std::scoped_lock lock(state_->queueing);
  Queue& queue = state_->queue;
  if (bytes > kMostWrittenBytes) {
    queue.flush();
  } else if (queue.is_recording()) {
    // Unlike a copy from the staging memory, a kernel's arguments can be part of a graph.
    write_bytes(*this, to, from, bytes);
    return;
  }
  queue.close_batch();
  state_->staging.upload(queue.handle(), static_cast<std::byte*>(to),
                         static_cast<const std::byte*>(from), bytes);
}

void Stream::download(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, handle()), "a download");
  synchronize();
}

void Stream::synchronize() {
  const std::scoped_lock lock(state_->reading_fault);
  count_event("waits");
  const bool may_have_fault = state_->may_have_index_fault.exchange(false);
  cudaStream_t stream = handle();
  IndexFault fault{};
  if (may_have_fault) {
    check(cudaMemcpyAsync(&fault, index_fault_, sizeof(fault), cudaMemcpyDeviceToHost, stream),
          "the queued work");
  }
  check(cudaStreamSynchronize(stream), "the queued work");
  check(state_->failed_free.exchange(cudaSuccess), "freeing memory");
  if (fault.raised != 0) {
    check(cudaMemsetAsync(index_fault_, 0, sizeof(IndexFault), stream), "cudaMemsetAsync");
    fail<IndexError>(fault.op, ": index ", fault.index, " is out of range for an axis of size ",
                     fault.size, "; cuda:", device_,
                     " skipped the access, and reports it now that it is waited for");
  }
}

void Stream::expect_index_fault() { state_->may_have_index_fault = true; }

Blas& Stream::blas() {
  const std::scoped_lock lock(state_->making_blas);
  if (state_->blas == nullptr) {
    state_->blas = std::make_unique<Blas>(*this);
  }
  return *state_->blas;
}

}  // namespace tendril::detail::gpu
