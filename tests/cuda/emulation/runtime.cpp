// CUDA's runtime. Work waits in its stream until the host waits for it, device memory is poisoned
// heap memory, and what the documentation forbids is an error.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "control.hpp"
#include "grid.hpp"
#include "machine.hpp"

struct CUgraph_st {
  int device = 0;
  std::vector<std::function<void()>> work{};
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  int device = 0;
  std::deque<std::function<void()>> work{};
  std::int64_t finished = 0;
  const char* fault = nullptr;
  /// Where its work goes during a capture.
  cudaGraph_t capture = nullptr;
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
  /// Blocks that were freed while `reuses_memory`, by their device and size.
  std::multimap<std::pair<int, std::size_t>, void*> reusable;
  bool reuses_memory = false;
  bool skips_computing = false;
  std::array<CUstream_st, kDevices> default_streams{{{.device = 0}, {.device = 1}}};
  /// The stream whose work is being done.
  cudaStream_t running = nullptr;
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
  if (machine.skips_computing) {
    // The pages of a large block are never touched.
    std::memset(memory, 0, std::min<std::size_t>(allocation.bytes, 4096));
  } else {
    std::memset(memory, kPoison, allocation.bytes);
  }
  machine.allocations.emplace(static_cast<std::byte*>(memory), allocation);
  return memory;
}

std::int64_t end_of(cudaStream_t stream) { return stream->finished + std::ssize(stream->work); }

/// The handles 1 and 2 stand for the current device's default streams.
cudaStream_t resolved(cudaStream_t stream) {
  const auto number = reinterpret_cast<std::uintptr_t>(stream);
  return number == 1 || number == 2 ? &machine.default_streams[current_device] : stream;
}

void run_until(cudaStream_t stream, std::int64_t position) {
  cudaStream_t outer = std::exchange(machine.running, stream);
  for (; stream->finished < position; ++stream->finished) {
    stream->work.front()();
    stream->work.pop_front();
  }
  machine.running = outer;
}

cudaError_t wait_for(cudaStream_t stream, std::int64_t position) {
  if (stream->capture != nullptr) {
    return cudaErrorStreamCaptureUnsupported;
  }
  ++machine.activity.waits;
  run_until(stream, position);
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
  stream = resolved(stream);
  if (stream == nullptr || stream->device != current_device) {
    return cudaErrorInvalidResourceHandle;
  }
  if (stream->capture != nullptr) {
    stream->capture->work.push_back(std::move(work));
  } else {
    stream->work.push_back(std::move(work));
  }
  return cudaSuccess;
}

cudaError_t enqueue_computation(cudaStream_t stream, std::function<void()> work) {
  const std::scoped_lock lock(machine.mutex);
  ++machine.activity.computations;
  return enqueue(stream, machine.skips_computing ? [] {} : std::move(work));
}

int device_of_thread() { return current_device; }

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
  return enqueue_computation(
      config.stream, [config, backwards, call = launch.call,
                      bound = std::vector(first, first + launch.bound_bytes)] {
        const char* fault = run_grid(config, call, bound.data(), backwards);
        machine.running->fault = machine.running->fault != nullptr ? machine.running->fault : fault;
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

void reuse_memory(bool reuses) {
  const std::scoped_lock lock(machine.mutex);
  machine.reuses_memory = reuses;
}

void skip_computing(bool skips) {
  const std::scoped_lock lock(machine.mutex);
  machine.skips_computing = skips;
}

CUstream_st* make_stream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

void queue_work(CUstream_st* stream, std::function<void()> work) {
  enqueue(stream, std::move(work));
}

void finish(CUstream_st* stream) { cudaStreamSynchronize(stream); }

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
                                    "cudaErrorLaunchFailure",
                                    "cudaErrorStreamCaptureUnsupported",
                                    "cudaErrorGraphExecUpdateFailure"};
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

cudaError_t cudaGetDevice(int* device) {
  *device = current_device;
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
           : attribute == cudaDevAttrComputeCapabilityMajor     ? 9
           : attribute == cudaDevAttrComputeCapabilityMinor     ? 0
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
  return wait_for(resolved(stream), end_of(resolved(stream)));
}

cudaError_t cudaDeviceSynchronize() {
  const std::scoped_lock lock(machine.mutex);
  ++machine.activity.waits;
  for (CUstream_st& stream : machine.streams) {
    if (stream.device == current_device) {
      if (stream.capture != nullptr) {
        return cudaErrorStreamCaptureUnsupported;
      }
      run_until(&stream, end_of(&stream));
    }
  }
  CUstream_st& last = machine.default_streams[current_device];
  run_until(&last, end_of(&last));
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  const std::scoped_lock lock(machine.mutex);
  *event = &machine.events.emplace_back();
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  *event = {resolved(stream), end_of(resolved(stream))};
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const std::scoped_lock lock(machine.mutex);
  const bool has_passed = event->stream == nullptr || event->stream->finished >= event->position;
  return has_passed ? cudaSuccess : wait_for(event->stream, event->position);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const std::scoped_lock lock(machine.mutex);
  *event = {};
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const std::scoped_lock lock(machine.mutex);
  return event->stream == nullptr
             ? cudaSuccess
             : enqueue(stream, [past = *event] { run_until(past.stream, past.position); });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const std::scoped_lock lock(machine.mutex);
  if (stream->capture != nullptr) {
    return cudaErrorInvalidValue;
  }
  stream->capture = new CUgraph_st{.device = stream->device};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const std::scoped_lock lock(machine.mutex);
  *graph = std::exchange(stream->capture, nullptr);
  return *graph != nullptr ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

/// Only a graph with the same nodes and edges can take another's place.
cudaError_t cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo* /*outcome*/) {
  if (executable->device != graph->device || executable->work.size() != graph->work.size()) {
    return cudaErrorGraphExecUpdateFailure;
  }
  executable->work = graph->work;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  if (executable->device != stream->device) {
    return cudaErrorInvalidValue;
  }
  ++machine.activity.graphs;
  return enqueue(stream, [all = executable->work] {
    for (const std::function<void()>& work : all) {
      work();
    }
  });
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
  if (!machine.skips_computing && pool->bytes + std::min(bytes, kMemoryBytes + 1) > kMemoryBytes) {
    return cudaErrorMemoryAllocation;
  }
  pool->bytes += bytes;
  const auto [first, last] = machine.reusable.equal_range({pool->device, bytes});
  if (first == last || !machine.reuses_memory) {
    *memory = allocate({bytes, pool->device, pool});
    return cudaSuccess;
  }
  const auto lowest = std::min_element(first, last);
  *memory = machine.reusable.extract(lowest).mapped();
  machine.allocations.emplace(static_cast<std::byte*>(*memory),
                              Allocation{bytes, pool->device, pool});
  return cudaSuccess;
}

cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  const std::scoped_lock lock(machine.mutex);
  const auto entry = machine.allocations.extract(static_cast<std::byte*>(memory));
  if (entry.empty() || entry.mapped().device != stream->device) {
    return cudaErrorInvalidValue;
  }
  if (const Allocation& freed = entry.mapped(); machine.reuses_memory) {
    freed.pool->bytes -= freed.bytes;
    machine.reusable.emplace(std::pair(freed.device, freed.bytes), memory);
    return cudaSuccess;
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
