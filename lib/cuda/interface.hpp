#pragma once

// Note [The CUDA module's boundary]
// The module is a shared object that uses no symbol of the core, so that it also serves a program
// that links the core statically. All that passes between the two is in this header: plain views of
// memory, the attribute structs, and the exceptions of <tendril/error.hpp>.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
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
  /// Null if the elements are those of `number`, which only a kernel that `takes_number` is given.
  std::byte* data;
  std::uint64_t number = 0;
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
  /// Whether an input of at most 8 bytes may travel as an argument of the kernel. See Note [Numbers
  /// on a GPU].
  bool (*takes_number)(std::size_t position, const View& input) = nullptr;
};

/// The first check that a kernel has failed. scalar/cuda_printer.cpp prints the same struct.
struct IndexFault {
  int raised;
  std::int64_t index;
  std::int64_t size;
  /// The function that the user called.
  char op[40];
};

/// One launch of a kernel that `Module::compile` gave.
struct GeneratedLaunch {
  void* kernel;
  std::int64_t blocks;
  int threads;
  std::span<void* const> addresses;
  /// Whether it also takes, last, the IndexFault that the next wait reads.
  bool takes_fault;
};

/// The CUDA graphs of one program on one GPU. See Note [Holding launches back].
class Replay {
 public:
  virtual ~Replay() = default;
};

/// Adds one to the counter "cuda::`name`".
using Count = void (*)(std::string_view name);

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

  /// With all earlier work in it. Also makes the device this thread's current one.
  virtual CUstream_st* stream(int device) = 0;

  /// Makes later work in the stream `after` wait for what is now in `before`. Both are on `device`.
  virtual void order(int device, CUstream_st* before, CUstream_st* after) = 0;

  /// Waits for every stream of the device, and leaves errors for `synchronize`.
  virtual void drain(int device) noexcept = 0;

  /// Null if the table has no such primitive.
  virtual const Entry* find(std::string_view name) const = 0;
  virtual void run(int device, const Entry& entry, const Job& job) = 0;

  /// Work between these two may be merged, and with a `replay` launched as a graph. Pairs may nest.
  virtual void hold(int device, Replay* replay) = 0;
  virtual void release(int device, Replay* replay) = 0;
  virtual std::unique_ptr<Replay> make_replay() = 0;

  /// Whether NVRTC is there, and knows this GPU.
  virtual bool can_compile(int device) = 0;

  /// The kernel `tendril_kernel` of CUDA source, whose parameters are pointers. It lives as long as
  /// the process, and the same source is compiled only once. Requires `can_compile`.
  virtual void* compile(int device, const std::string& source) = 0;
  virtual void launch(int device, const GeneratedLaunch& launch) = 0;

 protected:
  ~Module() = default;
};

}  // namespace tendril::detail::gpu

/// The shared object's only export. The module lives as long as the process. Gives null unless
/// `version` is the module's own version of Tendril.
extern "C" [[gnu::visibility("default")]] tendril::detail::gpu::Module* tendril_cuda_module(
    const char* version, tendril::detail::gpu::Count count);
