#include "cuda/stream.hpp"

#include <atomic>
#include <limits>
#include <mutex>
#include <new>

#include <absl/base/config.h>

#include "base/fail.hpp"
#include "cuda/blas.hpp"
#include "cuda/block_cache.hpp"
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

}  // namespace

struct Stream::State {
  int device = 0;
  cudaMemPool_t pool = nullptr;
  BlockCache cache{kCachedBytes};
  Staging staging;

  /// What `deallocate`, which cannot throw, leaves for `synchronize`.
  std::atomic<cudaError_t> failed_free = cudaSuccess;
  std::atomic<bool> may_have_index_fault = false;
  std::mutex reading_fault;

  std::mutex making_blas;
  std::unique_ptr<Blas> blas;
};

Stream::Stream(int device)
    : multiprocessors_(attribute(cudaDevAttrMultiProcessorCount, device)),
      max_shared_bytes_(attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, device)),
      state_(std::make_unique<State>()) {
  state_->device = device;
  state_->pool = make_pool(device);
  check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking), "cudaStreamCreate");
  index_fault_ = static_cast<IndexFault*>(allocate(sizeof(IndexFault)));
  check(cudaMemsetAsync(index_fault_, 0, sizeof(IndexFault), handle_), "cudaMemsetAsync");
}

Stream::~Stream() = default;

void* Stream::allocate(std::size_t bytes) {
  void* memory = state_->cache.take(bytes);
  if (memory != nullptr) {
    return memory;
  }
  const auto try_pool = [&] {
    const cudaError_t status =
        cudaMallocFromPoolAsync(&memory, state_->cache.block_size(bytes), state_->pool, handle_);
    if (status == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      return false;
    }
    check(status, "cudaMallocFromPoolAsync");
    return true;
  };
  if (!try_pool()) {
    for (void* block : state_->cache.drain()) {
      check(cudaFreeAsync(block, handle_), "cudaFreeAsync");
    }
    check(cudaStreamSynchronize(handle_), "the queued work");
    check(cudaMemPoolTrimTo(state_->pool, 0), "cudaMemPoolTrimTo");
    if (!try_pool()) {
      throw std::bad_alloc();
    }
  }
  return memory;
}

void Stream::deallocate(void* memory, std::size_t bytes) noexcept {
  if (state_->cache.keep(memory, bytes)) {
    return;
  }
  cudaError_t status = cudaSetDevice(state_->device);
  if (status == cudaSuccess) {
    status = cudaFreeAsync(memory, handle_);
  }
  if (status != cudaSuccess) {
    state_->failed_free = status;
  }
}

void Stream::upload(void* to, const void* from, std::size_t bytes) {
  state_->staging.upload(handle_, static_cast<std::byte*>(to), static_cast<const std::byte*>(from),
                         bytes);
}

void Stream::download(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, handle_), "a download");
  synchronize();
}

void Stream::synchronize() {
  const std::scoped_lock lock(state_->reading_fault);
  IndexFault fault{};
  if (state_->may_have_index_fault.exchange(false)) {
    check(cudaMemcpyAsync(&fault, index_fault_, sizeof(fault), cudaMemcpyDeviceToHost, handle_),
          "the queued work");
  }
  check(cudaStreamSynchronize(handle_), "the queued work");
  check(state_->failed_free.exchange(cudaSuccess), "cudaFreeAsync");
  if (fault.raised != 0) {
    check(cudaMemsetAsync(index_fault_, 0, sizeof(IndexFault), handle_), "cudaMemsetAsync");
    fail<IndexError>(fault.op, ": index ", fault.index, " is out of range for an axis of size ",
                     fault.size, "; cuda:", state_->device,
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
