#pragma once

// Note [The CUDA module's boundary]
// The module is a shared object that uses no symbol of the core, so that it also serves a program
// that links the core statically. All that passes between the two is in this header: plain views of
// memory, the attribute structs, and the exceptions of <tendril/error.hpp>.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <typeinfo>

#include <tendril/dtype.hpp>
#include <tendril/error.hpp>

struct CUstream_st;

namespace tendril::detail::gpu {

inline constexpr int kMaxRank = 64;

/// An array in a GPU's memory. It owns nothing. Strides count elements and may be zero or negative;
/// `data` points at the element whose indices are all zero.
struct View {
  std::byte* data;
  DType dtype;
  int rank;
  std::int64_t shape[kMaxRank];
  std::int64_t strides[kMaxRank];

  std::span<const std::int64_t> sizes() const { return {shape, static_cast<std::size_t>(rank)}; }

  /// The product of the sizes from axis `first` up to `last`.
  std::int64_t size(int first, int last) const {
    std::int64_t product = 1;
    for (int axis = first; axis < last; ++axis) {
      product *= shape[axis];
    }
    return product;
  }
  std::int64_t size() const { return size(0, rank); }

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// Makes the only output of a primitive whose shape depends on the data.
class LateOutput {
 public:
  virtual View allocate(std::int64_t count, DType dtype) = 0;

 protected:
  ~LateOutput() = default;
};

/// One application of a primitive. Inputs may have any strides. Outputs are dense, and one
/// is the same memory as an input where the primitive allows its reuse.
struct Job {
  std::span<const View> inputs{};
  std::span<const View> outputs{};
  const std::type_info* attribute_type = nullptr;
  const void* attribute_value = nullptr;
  LateOutput* late_output = nullptr;

  /// Throws ValueError unless the call's attribute struct is a `T`.
  template <class T>
  const T& attributes() const {
    if (attribute_type == nullptr || *attribute_type != typeid(T)) {
      throw ValueError("cuda: a kernel was given the attributes of another primitive");
    }
    return *static_cast<const T*>(attribute_value);
  }
};

class Stream;

/// One row of the kernel table.
struct Entry {
  /// The primitive's.
  std::string_view name;
  /// Queues the work.
  void (*run)(Stream& stream, const Job& job);
  /// Whether `run` can do a job, which has no outputs yet. Null accepts all.
  bool (*accepts)(const Job& job) = nullptr;
};

/// The GPUs, much as backend::DeviceModule describes them. Any thread may call them.
class Module {
 public:
  virtual int device_count() const = 0;
  /// Why there is no device, if there is none.
  virtual std::string_view obstacle() const = 0;

  virtual void* allocate(int device, std::size_t bytes) = 0;
  virtual void deallocate(int device, void* memory, std::size_t bytes) noexcept = 0;
  virtual void upload(int device, void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(int device, void* to, const void* from, std::size_t bytes) = 0;
  virtual void synchronize(int device) = 0;

  /// Also makes the device this thread's current one.
  virtual CUstream_st* stream(int device) = 0;

  /// Null if the table has no such primitive.
  virtual const Entry* find(std::string_view name) const = 0;
  virtual void run(int device, const Entry& entry, const Job& job) = 0;

 protected:
  ~Module() = default;
};

}  // namespace tendril::detail::gpu

/// The shared object's only export. The module lives as long as the process. Gives null unless
/// `version` is the module's own version of Tendril.
extern "C" [[gnu::visibility("default")]] tendril::detail::gpu::Module* tendril_cuda_module(
    const char* version);
