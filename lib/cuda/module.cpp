#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "cuda/interface.hpp"
#include "cuda/kernels.hpp"
#include "cuda/stream.hpp"

namespace tendril::detail::gpu {
namespace {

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

  const Entry* find(std::string_view name) const override { return find_entry(name); }

  void run(int device, const Entry& entry, const Job& job) override {
    entry.run(enter(device), job);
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

tendril::detail::gpu::Module* tendril_cuda_module(const char* version) {
  if (std::string_view(version) != TENDRIL_VERSION) {
    return nullptr;
  }
  static auto* const gpus = new tendril::detail::gpu::Gpus;
  return gpus;
}
