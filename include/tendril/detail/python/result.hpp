#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tendril/backend/layout.hpp>
#include <tendril/interop/dlpack.hpp>

// From tensors to Python's objects.

#pragma GCC visibility push(hidden)

namespace tendril::detail::python {

/// The name of a DLPack capsule until a consumer takes it over.
inline constexpr const char* kCapsuleName = "dltensor";

/// A dtype as NumPy's array interface spells it, such as "<f4". It has no spelling for bfloat16.
inline std::string typestr_of(DType dtype) {
  constexpr char kOrder = std::endian::native == std::endian::little ? '<' : '>';
  const char kind = dtype == bool_               ? 'b'
                    : is_signed_integer(dtype)   ? 'i'
                    : is_unsigned_integer(dtype) ? 'u'
                    : is_complex(dtype)          ? 'c'
                                                 : 'f';
  return dtype == bfloat16 ? std::string()
                           : std::string{itemsize(dtype) == 1 ? '|' : kOrder, kind} +
                                 std::to_string(itemsize(dtype));
}

/// What Python gets for a tensor. No tensor shares its memory, so a consumer may write to it.
class Result {
 public:
  explicit Result(Tensor tensor) : elements_(to_dlpack(std::move(tensor))) {}

  /// Makes the Python class, unless this module has it.
  static void define();

 private:
  using DeviceCode = std::pair<int, int>;

  const DLTensor& view() const { return elements_->dl_tensor; }
  DType dtype() const { return dlpack_dtype(view().dtype); }
  DeviceCode device() const { return {view().device.device_type, view().device.device_id}; }

  pybind11::tuple shape() const {
    return pybind11::cast(std::vector(view().shape, view().shape + view().ndim));
  }

  pybind11::capsule capsule() const {
    using Shared = std::pair<std::shared_ptr<DLManagedTensor>, DLManagedTensor>;
    auto* const shared = new Shared(elements_, *elements_);
    shared->second.manager_ctx = shared;
    shared->second.deleter = [](DLManagedTensor* self) {
      delete static_cast<Shared*>(self->manager_ctx);
    };
    DLPackPtr managed(&shared->second);
    pybind11::capsule made(managed.get(), kCapsuleName, [](PyObject* self) {
      if (PyCapsule_IsValid(self, kCapsuleName) != 0) {
        DLPackDeleter()(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(self, kCapsuleName)));
      }
    });
    std::ignore = managed.release();
    return made;
  }

  pybind11::capsule dlpack(const pybind11::object& /*stream*/,
                           const pybind11::object& /*max_version*/,
                           std::optional<DeviceCode> wanted, std::optional<bool> copy) const {
    if (wanted && *wanted != device()) {
      throw pybind11::buffer_error("__dlpack__: the tensor is on the CPU; import it, then move it");
    }
    return copy.value_or(false) ? Result(astensor(view())).capsule() : capsule();
  }

  pybind11::dict array_interface() const {
    if (dtype() == bfloat16) {
      throw DTypeError("NumPy has no bfloat16; use the from_dlpack of PyTorch or JAX");
    }
    // NumPy refuses a null address, even for an array without elements.
    const void* address = view().data == nullptr ? this : view().data;
    pybind11::dict interface;
    interface["version"] = 3;
    interface["shape"] = shape();
    interface["typestr"] = typestr_of(dtype());
    interface["data"] = std::pair(reinterpret_cast<std::uintptr_t>(address), false);
    return interface;
  }

  std::shared_ptr<DLManagedTensor> elements_;
};

inline void Result::define() {
  namespace py = pybind11;
  if (py::detail::get_local_type_info(typeid(Result)) != nullptr) {
    return;
  }
  py::class_<Result>(py::handle(), "Tensor", py::module_local(),
                     "An array from Tendril, for numpy.asarray or any library's from_dlpack.")
      .def("__dlpack__", &Result::dlpack, py::kw_only(), py::arg("stream") = py::none(),
           py::arg("max_version") = py::none(), py::arg("dl_device") = py::none(),
           py::arg("copy") = py::none())
      .def("__dlpack_device__", &Result::device)
      .def_property_readonly("__array_interface__", &Result::array_interface)
      .def_property_readonly("shape", &Result::shape)
      .def_property_readonly(
          "dtype", [](const Result& self) { return std::string(to_string(self.dtype())); })
      .def("__bool__", [](const Result& self) { return astensor(self.view()).item<bool>(); })
      .def("__int__", [](const Result& self) { return astensor(self.view()).item<std::int64_t>(); })
      .def("__float__", [](const Result& self) { return astensor(self.view()).item<double>(); })
      .def("__repr__", [](const Result& self) {
        std::ostringstream text;
        text << astensor(self.view());
        return text.str();
      });
}

/// None for an undefined tensor.
inline pybind11::object object_of(Tensor tensor) {
  if (!tensor.defined()) {
    return pybind11::none();
  }
  try {
    std::ignore = backend::data(tensor);
  } catch (const TransformError&) {
    throw TransformError(
        "pybind11: a traced tensor cannot go to Python, where the transform could not follow it; "
        "call the Python function through pure_callback");
  }
  if (tensor.device() != tendril::cpu) {
    tensor = tensor.to(tendril::cpu);
  }
  Result::define();
  return pybind11::cast(Result(std::move(tensor)));
}

}  // namespace tendril::detail::python

#pragma GCC visibility pop
