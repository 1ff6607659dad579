// CUDA's runtime. Work waits in its stream until the host waits for it, device memory is poisoned
// heap memory, and what the documentation forbids is an error.

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "control.hpp"
#include "grid.hpp"
#include "machine.hpp"

struct CUstream_st {
  int device = 0;
  std::deque<std::function<void()>> work{};
  std::int64_t finished = 0;
  const char* fault = nullptr;
};

struct CUevent_st {
  cudaStream_t stream = nullptr;
  std::int64_t position = 0;
};

struct CUmemPoolHandle_st {
  int device = 0;
  std::size_t bytes = 0;
};

namespace emulation {
namespace {

constexpr int kDevices = 2;
constexpr int kHost = -1;
constexpr std::size_t kPlainSharedBytes = std::size_t{48} * 1024;
constexpr std::align_val_t kAlignment{256};

struct Allocation {
  std::size_t bytes;
  int device;
  cudaMemPool_t pool;
};

struct Machine {
  std::recursive_mutex mutex;
  std::deque<CUstream_st> streams;
  std::deque<CUevent_st> events;
  std::deque<CUmemPoolHandle_st> pools;
  /// Device and page-locked memory that no call has freed.
  std::map<const std::byte*, Allocation> allocations;
  std::map<const void*, std::size_t> shared_limits;
  Activity activity;
  Order order = Order::alternating;
  const char* last_fault = "";
};

/// Never destroyed, since tensors may outlive `main`.
Machine& machine = *new Machine;
thread_local int current_device = 0;

/// By default so few that small arrays already take several blocks, parts and passes.
int multiprocessors() {
  const char* chosen = std::getenv("TENDRIL_EMULATED_MULTIPROCESSORS");
  return chosen == nullptr ? 1 : std::stoi(chosen);
}

bool lies_on(int device, const void* address, std::size_t bytes) {
  const auto* first = static_cast<const std::byte*>(address);
  const auto after = machine.allocations.upper_bound(first);
  if (after == machine.allocations.begin()) {
    return false;
  }
  const auto& [start, allocation] = *std::prev(after);
  return allocation.device == device && first + bytes <= start + allocation.bytes;
}

void* allocate(const Allocation& allocation) {
  void* memory = ::operator new(allocation.bytes, kAlignment);
  std::memset(memory, kPoison, allocation.bytes);
  machine.allocations.emplace(static_cast<std::byte*>(memory), allocation);
  return memory;
}

std::int64_t end_of(cudaStream_t stream) { return stream->finished + std::ssize(stream->work); }

cudaError_t wait_for(cudaStream_t stream, std::int64_t position) {
  ++machine.activity.waits;
  for (; stream->finished < position; ++stream->finished) {
    stream->work.front()();
    stream->work.pop_front();
  }
  if (stream->fault == nullptr) {
    return cudaSuccess;
  }
  // Unlike a real GPU, this one recovers, so that one process can test several faults.
  machine.last_fault = std::exchange(stream->fault, nullptr);
  return cudaErrorLaunchFailure;
}

}  // namespace

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(machine.mutex);
  if (stream == nullptr || stream->device != current_device) {
    return cudaErrorInvalidResourceHandle;
  }
  stream->work.push_back(std::move(work));
  return cudaSuccess;
}

bool is_device_memory(const void* first, std::size_t bytes) {
  const std::scoped_lock lock(machine.mutex);
  return lies_on(current_device, first, bytes);
}

cudaError_t allow_shared_bytes(const void* kernel, int bytes) {
  const std::scoped_lock lock(machine.mutex);
  if (static_cast<std::size_t>(bytes) > kMaxSharedBytes) {
    return cudaErrorInvalidValue;
  }
  machine.shared_limits[kernel] = bytes;
  return cudaSuccess;
}

cudaError_t launch(const cudaLaunchConfig_t& config, const Launch& launch) {
  const std::scoped_lock lock(machine.mutex);
  if (config.gridDim.x == 0 || config.gridDim.x > INT32_MAX || config.blockDim.x == 0 ||
      config.blockDim.x > 1024) {
    return cudaErrorInvalidConfiguration;
  }
  if (config.dynamicSmemBytes > std::max(kPlainSharedBytes, machine.shared_limits[launch.kernel])) {
    return cudaErrorInvalidValue;
  }
  // Not simply by turns, or an op of two launches would always run each in the same order.
  const bool is_odd =
      std::popcount(static_cast<std::uint64_t>(++machine.activity.launches)) % 2 == 1;
  const bool backwards =
      machine.order == Order::alternating ? is_odd : machine.order == Order::backwards;
  const auto* first = static_cast<const std::byte*>(launch.bound);
  return enqueue(config.stream, [config, backwards, call = launch.call,
                                 bound = std::vector(first, first + launch.bound_bytes)] {
    const char* fault = run_grid(config, call, bound.data(), backwards);
    config.stream->fault = config.stream->fault != nullptr ? config.stream->fault : fault;
  });
}

Activity activity() {
  const std::scoped_lock lock(machine.mutex);
  return machine.activity;
}

std::size_t queued_work() {
  const std::scoped_lock lock(machine.mutex);
  std::size_t count = 0;
  for (const CUstream_st& stream : machine.streams) {
    count += stream.work.size();
  }
  return count;
}

std::size_t allocated_bytes() {
  const std::scoped_lock lock(machine.mutex);
  std::size_t bytes = 0;
  for (const CUmemPoolHandle_st& pool : machine.pools) {
    bytes += pool.bytes;
  }
  return bytes;
}

void set_order(Order order) {
  const std::scoped_lock lock(machine.mutex);
  machine.order = order;
}

}  // namespace emulation

using namespace emulation;

const char* cudaGetErrorName(cudaError_t error) {
  constexpr const char* kNames[] = {"cudaSuccess",
                                    "cudaErrorInvalidValue",
                                    "cudaErrorMemoryAllocation",
                                    "cudaErrorInvalidConfiguration",
                                    "cudaErrorInvalidDevice",
                                    "cudaErrorInvalidResourceHandle",
                                    "cudaErrorNoKernelImageForDevice",
                                    "cudaErrorLaunchFailure"};
  return kNames[error];
}

const char* cudaGetErrorString(cudaError_t error) {
  const std::scoped_lock lock(machine.mutex);
  return error == cudaErrorLaunchFailure ? machine.last_fault : "the emulation refused the call";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = kDevices;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= kDevices) {
    return cudaErrorInvalidDevice;
  }
  current_device = device;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*device*/) {
  *value = attribute == cudaDevAttrMaxSharedMemoryPerBlockOptin ? static_cast<int>(kMaxSharedBytes)
           : attribute == cudaDevAttrMultiProcessorCount        ? multiprocessors()
                                                                : int{true};
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  const std::scoped_lock lock(machine.mutex);
  *stream = &machine.streams.emplace_back(CUstream_st{.device = current_device});
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  return wait_for(stream, end_of(stream));
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const std::scoped_lock lock(machine.mutex);
  *event = &machine.events.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  *event = {stream, end_of(stream)};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(machine.mutex);
  const bool has_passed = event->stream == nullptr || event->stream->finished >= event->position;
  return has_passed ? cudaSuccess : wait_for(event->stream, event->position);
}

cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  const std::scoped_lock lock(machine.mutex);
  if (properties->allocType != cudaMemAllocationTypePinned ||
      properties->location.type != cudaMemLocationTypeDevice) {
    return cudaErrorInvalidValue;
  }
  *pool = &machine.pools.emplace_back(CUmemPoolHandle_st{.device = properties->location.id});
  return cudaSuccess;
}

// An emulated pool keeps nothing that has been freed, so these two have nothing to do.
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t /*pool*/, cudaMemPoolAttr /*attribute*/,
                                    void* /*value*/) {
  return cudaSuccess;
}
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t /*pool*/, std::size_t /*bytes*/) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void** memory, std::size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  if (pool->device != stream->device) {
    return cudaErrorInvalidValue;
  }
  if (bytes > kMemoryBytes - pool->bytes) {
    return cudaErrorMemoryAllocation;
  }
  pool->bytes += bytes;
  *memory = allocate({bytes, pool->device, pool});
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  const auto entry = machine.allocations.extract(static_cast<std::byte*>(memory));
  if (entry.empty() || entry.mapped().device != stream->device) {
    return cudaErrorInvalidValue;
  }
  return enqueue(stream, [memory, allocation = entry.mapped()] {
    allocation.pool->bytes -= allocation.bytes;
    ::operator delete(memory, kAlignment);
  });
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  const std::scoped_lock lock(machine.mutex);
  *memory = allocate({bytes, kHost, nullptr});
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream) {
  return is_device_memory(to, bytes) ? enqueue(stream, [=] { std::memset(to, value, bytes); })
                                     : cudaErrorInvalidValue;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  const bool is_upload = kind == cudaMemcpyHostToDevice;
  if (!is_device_memory(is_upload ? to : from, bytes)) {
    return cudaErrorInvalidValue;
  }
  const cudaError_t status = enqueue(stream, [=] { std::memcpy(to, from, bytes); });
  const bool is_page_locked = lies_on(kHost, is_upload ? from : to, bytes);
  return status != cudaSuccess || is_page_locked ? status : wait_for(stream, end_of(stream));
}
