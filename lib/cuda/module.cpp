#include <array>
#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include <absl/cleanup/cleanup.h>

#include "cuda/generated.hpp"
#include "cuda/graphs.hpp"
#include "cuda/interface.hpp"
#include "cuda/kernels.hpp"
#include "cuda/stream.hpp"

namespace tendril::detail::gpu {
namespace {

/// The padding in a kernel's arguments holds whatever was on the stack, such as a time. That would
/// make equal launches differ, and have their graph captured again. `__builtin_clear_padding` is no
/// way out, because GCC 12 clears the wrong bytes in arrays of structs.
[[gnu::noinline]] void clear_stack() {
  std::array<std::byte, std::size_t{24} << 10> below{};
  asm volatile("" : : "r"(below.data()) : "memory");
}

class Gpus final : public Module {
 public:
  Gpus() {
    int count = 0;
    // Without a driver or a GPU this is an error, and not a count of zero.
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
      obstacle_ = std::string("the CUDA runtime says: ") + cudaGetErrorString(status);
      count = 0;
    }
    streams_ = std::vector<std::atomic<Stream*>>(count);
  }

  int device_count() const override { return static_cast<int>(streams_.size()); }
  std::string_view obstacle() const override { return obstacle_; }

  void* allocate(int device, std::size_t bytes) override { return enter(device).allocate(bytes); }

  void deallocate(int device, void* memory, std::size_t bytes) noexcept override {
    streams_[device].load()->deallocate(memory, bytes);
  }

  void upload(int device, void* to, const void* from, std::size_t bytes) override {
    enter(device).upload(to, from, bytes);
  }

  void download(int device, void* to, const void* from, std::size_t bytes) override {
    enter(device).download(to, from, bytes);
  }

  void synchronize(int device) override { enter(device).synchronize(); }

  cudaStream_t stream(int device) override { return enter(device).handle(); }

  void order(int device, cudaStream_t before, cudaStream_t after) override {
    enter(device);
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreate");
    // An event that is still waited for is freed when it has happened.
    const absl::Cleanup destroy = [&] { succeeds(cudaEventDestroy(event)); };
    check(cudaEventRecord(event, before), "cudaEventRecord");
    check(cudaStreamWaitEvent(after, event, 0), "cudaStreamWaitEvent");
  }

  void drain(int device) noexcept override { streams_[device].load()->drain(); }

  const Entry* find(std::string_view name) const override { return find_entry(name); }

  void run(int device, const Entry& entry, const Job& job) override {
    Stream& stream = enter(device);
    if (stream.is_recording()) {
      clear_stack();
    }
    entry.run(stream, job);
  }

  void hold(int device, Replay* replay) override { enter(device).hold(replay); }
  void release(int device, Replay* replay) override { enter(device).release(replay); }
  std::unique_ptr<Replay> make_replay() override { return std::make_unique<Graphs>(); }

  bool can_compile(int device) override { return generated::can_compile(enter(device)); }

  void* compile(int device, const std::string& source) override {
    return generated::compile(enter(device), source);
  }

  void launch(int device, const GeneratedLaunch& launch) override {
    generated::launch(enter(device), launch);
  }

 private:
  /// Makes `device` this thread's current one. A GPU gets its context only once it is used.
  Stream& enter(int device) {
    check(cudaSetDevice(device), "cudaSetDevice");
    std::atomic<Stream*>& stream = streams_[device];
    if (stream == nullptr) {
      const std::scoped_lock lock(opening_);
      if (stream == nullptr) {
        stream = new Stream(device);
      }
    }
    return *stream;
  }

  std::string obstacle_;
  std::mutex opening_;
  /// Never destroyed: tensors may outlive `main`, and the runtime goes first.
  std::vector<std::atomic<Stream*>> streams_;
};

}  // namespace
}  // namespace tendril::detail::gpu

tendril::detail::gpu::Module* tendril_cuda_module(const char* version,
                                                  tendril::detail::gpu::Count count) {
  if (std::string_view(version) != TENDRIL_VERSION) {
    return nullptr;
  }
  tendril::detail::gpu::count_event = count;
  static auto* const gpus = new tendril::detail::gpu::Gpus;
  return gpus;
}
