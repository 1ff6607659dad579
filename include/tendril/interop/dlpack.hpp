#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>

#include <dlpack/dlpack.h>

#include <tendril/detail/gpu_exchange.hpp>
#include <tendril/interop/as_tensors.hpp>

// Exchanging tensors in the memory of the CPU or of a GPU through DLPack 0.6 or later.

namespace tendril {

/// Calls a managed tensor's own deleter.
struct DLPackDeleter {
  template <class Managed>
  void operator()(Managed* managed) const noexcept {
    if (managed->deleter != nullptr) {
      managed->deleter(managed);
    }
  }
};

/// Owns a managed tensor. `release()` hands it to a consumer.
using DLPackPtr = std::unique_ptr<DLManagedTensor, DLPackDeleter>;

/// For a tensor on a GPU.
struct DLPackOptions {
  /// The other library's CUDA stream, as DLPack's protocol gives it: a `cudaStream_t` as a number,
  /// 1 for the legacy default stream, 2 for the thread's default stream, or -1 for no ordering.
  std::intptr_t stream = 1;
};

namespace detail {

inline std::optional<std::intptr_t> ordered_stream(const DLPackOptions& options) {
  return options.stream == -1 ? std::nullopt : std::optional(options.stream);
}

/// DLPack 0.6 has no name for it.
inline constexpr int kDLPackBool = 6;

constexpr DLDataType dlpack_type(DType dtype) {
  const int code = dtype == bool_               ? kDLPackBool
                   : is_signed_integer(dtype)   ? kDLInt
                   : is_unsigned_integer(dtype) ? kDLUInt
                   : is_complex(dtype)          ? kDLComplex
                   : dtype == bfloat16          ? kDLBfloat
                                                : kDLFloat;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * itemsize(dtype)), 1};
}

inline DType dlpack_dtype(DLDataType type) {
  for (std::size_t index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    const DLDataType candidate = dlpack_type(dtype);
    if (type.code == candidate.code && type.bits == candidate.bits && type.lanes == 1) {
      return dtype;
    }
  }
  throw DTypeError(
      "dlpack: no dtype has type code " + std::to_string(type.code) + ", " +
      std::to_string(type.bits) + " bits and " + std::to_string(type.lanes) +
      " lanes; convert the tensor to a floating, complex or integer type before exporting it");
}

/// On whichever device it is.
inline RawView dlpack_layout(const DLTensor& tensor) {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    throw ShapeError("dlpack: the tensor has ndim " + std::to_string(tensor.ndim) +
                     " and no shape to match");
  }
  const auto rank = static_cast<std::size_t>(tensor.ndim);
  const auto* base = static_cast<const std::byte*>(tensor.data);
  return {.data = base == nullptr ? nullptr : base + tensor.byte_offset,
          .shape = std::span(tensor.shape, rank),
          .strides = std::span(tensor.strides, tensor.strides == nullptr ? 0 : rank)};
}

inline RawView dlpack_view(const DLTensor& tensor) {
  if (tensor.device.device_type != kDLCPU && tensor.device.device_type != kDLCUDAHost) {
    throw DeviceError("dlpack: the tensor is on a device of type " +
                      std::to_string(static_cast<int>(tensor.device.device_type)) +
                      "; move it to the CPU before exporting it" +
                      (tensor.device.device_type == kDLCUDA ? ", or use from_dlpack" : ""));
  }
  return dlpack_layout(tensor);
}

template <class Managed>
const DLTensor& dlpack_tensor(const Managed* managed) {
  if (managed == nullptr) {
    throw ValueError("dlpack: the pointer to the managed tensor is null");
  }
#ifdef DLPACK_MAJOR_VERSION
  if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
    if (managed->version.major != DLPACK_MAJOR_VERSION) {
      throw ValueError("dlpack: the tensor has major version " +
                       std::to_string(managed->version.major) + ", not " +
                       std::to_string(DLPACK_MAJOR_VERSION));
    }
  }
#endif
  return managed->dl_tensor;
}

template <class Managed>
std::unique_ptr<Managed, DLPackDeleter> export_dlpack(Tensor tensor,
                                                      const DLPackOptions& options = {}) {
  struct Export {
    RawView view;
    Managed managed;
  };
  // Only the versioned form can tell its consumer not to write.
  constexpr Consumer kConsumer =
      std::same_as<Managed, DLManagedTensor> ? Consumer::may_write : Consumer::only_reads;
  const Device device = tensor.device();
  const DType dtype = tensor.dtype();
  const bool is_empty = tensor.size() == 0;
  RawView view = device == tendril::cpu
                     ? export_view(exportable("to_dlpack", std::move(tensor), kConsumer))
                     : export_from_gpu(std::move(tensor), kConsumer, ordered_stream(options));
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the device is set below.
  auto* const context = new Export{std::move(view), {}};
  DLTensor& exported = context->managed.dl_tensor;
  exported.data = is_empty ? nullptr : const_cast<void*>(context->view.data);
  exported.device = {device == tendril::cpu ? kDLCPU : kDLCUDA, device.index()};
  exported.ndim = static_cast<int>(context->view.shape.size());
  exported.dtype = dlpack_type(dtype);
  exported.shape = context->view.shape.data();
  exported.strides = context->view.strides.data();
#ifdef DLPACK_MAJOR_VERSION
  if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
    context->managed.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
    context->managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  }
#endif
  context->managed.manager_ctx = context;
  context->managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->manager_ctx); };
  return std::unique_ptr<Managed, DLPackDeleter>(&context->managed);
}

template <class T>
inline constexpr bool is_dlpack_pointer = false;

template <>
inline constexpr bool is_dlpack_pointer<DLManagedTensor*> = true;

#ifdef DLPACK_MAJOR_VERSION
template <>
inline constexpr bool is_dlpack_pointer<DLManagedTensorVersioned*> = true;
#endif

template <class T>
concept DLPackPointer = is_dlpack_pointer<T>;

}  // namespace detail

/// A managed tensor with the values of `tensor`, row-major and in memory that the consumer may
/// write to. That is a copy, unless the tensor is an rvalue whose memory nothing else shares.
/// On a GPU, the consumer's stream waits until the values are computed, and the deleter waits for
/// the whole GPU. Throws DeviceError for a tensor on any other device than those two.
[[nodiscard]] inline DLPackPtr to_dlpack(Tensor tensor, const DLPackOptions& options = {}) {
  return detail::export_dlpack<DLManagedTensor>(std::move(tensor), options);
}

#ifdef DLPACK_MAJOR_VERSION
using DLPackVersionedPtr = std::unique_ptr<DLManagedTensorVersioned, DLPackDeleter>;

/// As `to_dlpack`, in the form of DLPack 1, which marks the memory as read-only. It therefore
/// shares the memory of any tensor whose strides are all positive.
[[nodiscard]] inline DLPackVersionedPtr to_dlpack_versioned(const Tensor& tensor,
                                                            const DLPackOptions& options = {}) {
  return detail::export_dlpack<DLManagedTensorVersioned>(tensor, options);
}
#endif

template <>
struct RawArray<DLTensor> {
  static DType dtype(const DLTensor& tensor) { return detail::dlpack_dtype(tensor.dtype); }
  static RawView view(const DLTensor& tensor) { return detail::dlpack_view(tensor); }
  static DLPackPtr make_result(const Tensor& tensor) { return to_dlpack(tensor); }
};

/// A plain pointer stays the caller's to delete.
template <detail::DLPackPointer Pointer>
struct RawArray<Pointer> {
  static DType dtype(Pointer managed) {
    return detail::dlpack_dtype(detail::dlpack_tensor(managed).dtype);
  }

  static RawView view(Pointer managed) {
    return detail::dlpack_view(detail::dlpack_tensor(managed));
  }

  static auto make_result(const Tensor& tensor) {
    return detail::export_dlpack<std::remove_pointer_t<Pointer>>(tensor);
  }
};

template <class Managed>
  requires detail::DLPackPointer<Managed*>
struct RawArray<std::unique_ptr<Managed, DLPackDeleter>> {
  using Owner = std::unique_ptr<Managed, DLPackDeleter>;

  static constexpr bool owns_elements = true;

  static DType dtype(const Owner& managed) { return RawArray<Managed*>::dtype(managed.get()); }
  static RawView view(const Owner& managed) { return RawArray<Managed*>::view(managed.get()); }
  static Owner make(const Tensor& tensor) { return RawArray<Managed*>::make_result(tensor); }
};

/// A tensor that shares the memory of `managed`, which nobody may write to from then on. The
/// deleter is called once: when the last view is gone, or before an exception leaves. Throws
/// DTypeError for a type that has no dtype, and DeviceError for memory that is neither the CPU's
/// nor a GPU's. On a GPU, later ops wait for the work that is now in the producer's stream, and the
/// deleter is called after a wait for the whole GPU.
template <class Managed>
  requires detail::DLPackPointer<Managed*>
Tensor from_dlpack(std::unique_ptr<Managed, DLPackDeleter> managed,
                   const DLPackOptions& options = {}) {
  if (managed != nullptr && detail::dlpack_tensor(managed.get()).device.device_type == kDLCUDA) {
    const DLTensor& tensor = managed->dl_tensor;
    const DType dtype = detail::dlpack_dtype(tensor.dtype);
    const Device device = cuda(tensor.device.device_id);
    RawView view = detail::dlpack_layout(tensor);
    view.owner = std::move(managed);
    return detail::import_to_gpu(std::move(view), dtype, device, detail::ordered_stream(options));
  }
  return detail::take_raw("from_dlpack", std::move(managed));
}

/// The same, taking ownership of the pointer.
template <class Managed>
  requires detail::DLPackPointer<Managed*>
Tensor from_dlpack(Managed* managed, const DLPackOptions& options = {}) {
  return from_dlpack(std::unique_ptr<Managed, DLPackDeleter>(managed), options);
}

}  // namespace tendril
