#include "support/deferred_device.hpp"

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <tendril/backend.hpp>

namespace tendril::testing {
namespace {

using backend::Call;

/// Device addresses are real ones with a high bit flipped, so the host faults if it follows one.
template <class T>
T* flipped(T* address) {
  return std::bit_cast<T*>(std::bit_cast<std::uintptr_t>(address) ^ (std::uintptr_t{1} << 54));
}

struct Stream {
  std::vector<std::function<void()>> work;
  std::size_t bytes = 0;
};

/// A float32 tensor as a queued kernel sees it: an address and a layout, which own nothing.
struct Elements {
  explicit Elements(const Tensor& tensor)
      : address(static_cast<float*>(backend::data(tensor))),
        shape(tensor.shape()),
        strides(backend::strides(tensor)) {}

  /// The element at a row-major position of `whole`, to which this tensor broadcasts.
  float& at(std::int64_t position, const Shape& whole) const {
    std::int64_t offset = 0;
    for (int axis = -1; axis >= -static_cast<int>(shape.size()); --axis) {
      offset += shape[axis] == 1 ? 0 : position % whole[axis] * strides[axis];
      position /= whole[axis];
    }
    return flipped(address)[offset];
  }

  float* address;
  Shape shape;
  Shape strides;
};

class DeferredModule final : public backend::DeviceModule {
 public:
  static DeferredModule& of(Device device) {
    return static_cast<DeferredModule&>(backend::module_of(device));
  }

  std::string_view name() const override { return "deferred"; }
  int device_count() const override { return static_cast<int>(streams_.size()); }

  void* allocate(int device, std::size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    void* memory = ::operator new(bytes);
    std::memset(memory, 0xff, bytes);
    streams_[device].bytes += bytes;
    return flipped(memory);
  }

  void deallocate(int device, void* memory, std::size_t bytes) noexcept override {
    enqueue(device, [this, device, real = flipped(memory), bytes] {
      ::operator delete(real);
      streams_[device].bytes -= bytes;
    });
  }

  void upload(int device, void* to, const void* from, std::size_t bytes) override {
    enqueue(device, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
      staged.copy(static_cast<char*>(flipped(to)), staged.size());
    });
  }

  void download(int device, void* to, const void* from, std::size_t bytes) override {
    synchronize(device);
    std::memcpy(to, flipped(from), bytes);
  }

  void synchronize(int device) override {
    const std::scoped_lock lock(mutex_);
    for (const std::function<void()>& work : std::exchange(streams_[device].work, {})) {
      work();
    }
  }

  backend::Kernel find_kernel(const Call& call) const override {
    if (call.inputs.empty() || call[0].dtype() != float32) {
      return nullptr;
    }
    const std::string_view op = call.primitive.name;
    return op == "add"        ? binary_kernel<std::plus<>>
           : op == "multiply" ? binary_kernel<std::multiplies<>>
           : op == "sum"      ? sum_kernel
                              : nullptr;
  }

  const Stream& stream(int device) const { return streams_[device]; }

 private:
  void enqueue(int device, std::function<void()> work) {
    const std::scoped_lock lock(mutex_);
    streams_[device].work.push_back(std::move(work));
  }

  template <class Operation>
  static void binary_kernel(const Call& call, std::span<Tensor> outputs) {
    const Device device = outputs[0].device();
    of(device).enqueue(device.index(), [a = Elements(call[0]), b = Elements(call[1]),
                                        out = Elements(outputs[0]), size = outputs[0].size()] {
      for (std::int64_t i = 0; i < size; ++i) {
        out.at(i, out.shape) = Operation()(a.at(i, out.shape), b.at(i, out.shape));
      }
    });
  }

  static void sum_kernel(const Call& call, std::span<Tensor> outputs) {
    Shape kept = call[0].shape();
    for (std::size_t axis = 0; axis < kept.size(); ++axis) {
      kept[axis] =
          call.attributes.as<backend::ReduceAttributes>().axes.contains(axis) ? 1 : kept[axis];
    }
    const Device device = outputs[0].device();
    of(device).enqueue(device.index(),
                       [in = Elements(call[0]), out = Elements(reshape(outputs[0], kept)),
                        size = call[0].size(), totals = outputs[0].size()] {
                         for (std::int64_t i = 0; i < totals; ++i) {
                           out.at(i, out.shape) = 0;
                         }
                         for (std::int64_t i = 0; i < size; ++i) {
                           out.at(i, in.shape) += in.at(i, in.shape);
                         }
                       });
  }

  std::mutex mutex_;
  std::array<Stream, 2> streams_;
};

}  // namespace

Device deferred_device(int index) {
  static std::once_flag registered;
  std::call_once(registered, [] { backend::register_module(std::make_unique<DeferredModule>()); });
  return backend::find_device("deferred", index);
}

std::size_t queued_work(Device device) {
  return DeferredModule::of(device).stream(device.index()).work.size();
}

std::size_t allocated_bytes(Device device) {
  return DeferredModule::of(device).stream(device.index()).bytes;
}

}  // namespace tendril::testing
