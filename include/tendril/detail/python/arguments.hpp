#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/complex.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tendril/detail/python/result.hpp>
#include <tendril/interop/dlpack.hpp>
#include <tendril/ops/creation.hpp>

// From Python's objects to tensors. Python may write to an array at any time after the call, so a
// tensor only borrows it, and gets a copy if it is still alive when the borrow ends.

#pragma GCC visibility push(hidden)

namespace tendril::detail::python {

inline constexpr std::string_view kOpName = "pybind11";

/// Whether `T` is a tensor, or a standard container with one among its elements.
template <class T>
inline constexpr bool contains_tensor = std::is_same_v<T, Tensor>;

template <template <class...> class Container, class... Parameters>
inline constexpr bool contains_tensor<Container<Parameters...>> =
    (contains_tensor<Parameters> || ...);

template <class T, std::size_t kSize>
inline constexpr bool contains_tensor<std::array<T, kSize>> = contains_tensor<T>;

template <class T>
concept ContainsTensor = contains_tensor<T>;

/// Borrowed arrays, and the objects that keep their memory alive. Destroy it under the GIL.
class Borrows {
 public:
  Tensor borrow(pybind11::object owner, RawSource source) {
    owners_.push_back(std::move(owner));
    return scope_.borrow(kOpName, std::move(source));
  }

 private:
  std::vector<pybind11::object> owners_;
  BorrowScope scope_;  // ends before the owners go
};

/// The first base of a caster, so that its borrows end after the caster's own tensors are gone.
class Borrower {
 protected:
  /// While this lives, the thread's other casters add to the given borrows.
  class Lending {
   public:
    explicit Lending(Borrows& borrows) : previous_(std::exchange(lent_, &borrows)) {}
    Lending(const Lending&) = delete;
    Lending& operator=(const Lending&) = delete;
    ~Lending() { lent_ = previous_; }

   private:
    Borrows* previous_;
  };

  Borrows& borrows() {
    if (lent_ != nullptr) {
      return *lent_;
    }
    if (own_ == nullptr) {
      own_ = std::make_unique<Borrows>();
    }
    return *own_;
  }

 private:
  static inline thread_local Borrows* lent_ = nullptr;
  std::unique_ptr<Borrows> own_;
};

/// Reads a NumPy array that its `__dlpack__` refuses, such as a read-only one.
inline Tensor borrow_from_numpy(const pybind11::object& array, Borrows& borrows) {
  const pybind11::dict interface = array.attr("__array_interface__");
  const auto typestr = interface["typestr"].cast<std::string>();
  for (std::size_t index = 0; index < kDTypeCount; ++index) {
    const auto dtype = static_cast<DType>(index);
    const std::string native = typestr_of(dtype);
    if (native.empty() || typestr.substr(1) != native.substr(1)) {
      continue;
    }
    using Sizes = std::vector<std::int64_t>;
    Sizes strides = interface["strides"].cast<std::optional<Sizes>>().value_or(Sizes());
    bool is_readable = typestr == native;
    for (std::int64_t& stride : strides) {
      is_readable = is_readable && stride % itemsize(dtype) == 0;
      stride /= itemsize(dtype);
    }
    if (!is_readable) {
      return borrow_from_numpy(array.attr("astype")(native, "C"), borrows);
    }
    const void* data = PyLong_AsVoidPtr(pybind11::tuple(interface["data"])[0].ptr());
    const Shape shape(interface["shape"].cast<Sizes>());
    return borrows.borrow(array, {{data, shape, Shape(strides)}, dtype, false});
  }
  throw DTypeError("pybind11: no dtype holds an array of " +
                   std::string(pybind11::str(array.attr("dtype"))) +
                   "; convert it to a floating, complex or integer type with astype");
}

inline Tensor borrow_array(pybind11::object array, Borrows& borrows) {
  if (hasattr(array, "filled") && hasattr(array, "mask")) {
    throw DTypeError("pybind11: a tensor has no mask; pass the masked array's filled(value)");
  }
  // PyTorch may keep a negation or a conjugation pending, of which DLPack knows nothing.
  if (hasattr(array, "resolve_neg")) {
    array = array.attr("resolve_conj")().attr("resolve_neg")();
  }
  pybind11::object capsule;
  try {
    capsule = array.attr("__dlpack__")();
  } catch (const pybind11::error_already_set& error) {
    const bool is_refusal = error.matches(PyExc_BufferError) || error.matches(PyExc_TypeError);
    if (!is_refusal || !hasattr(array, "__array_interface__")) {
      throw;
    }
    return borrow_from_numpy(array, borrows);
  }
  // The capsule keeps its name, so it calls the deleter itself when the borrow drops it.
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  if (managed == nullptr) {
    throw pybind11::error_already_set();
  }
  return borrows.borrow(std::move(capsule), source_of(managed));
}

/// Undefined unless `source` is one of Python's own numbers.
inline Tensor tensor_of_number(pybind11::handle source) {
  if (PyBool_Check(source.ptr())) {
    return tensor(source.cast<bool>());
  }
  if (PyLong_Check(source.ptr())) {
    const std::int64_t value = PyLong_AsLongLong(source.ptr());
    return PyErr_Occurred() == nullptr ? tensor(value) : throw pybind11::error_already_set();
  }
  if (PyFloat_Check(source.ptr())) {
    return tensor(source.cast<double>());
  }
  return PyComplex_Check(source.ptr()) ? tensor(source.cast<std::complex<double>>()) : Tensor();
}

/// Undefined if `source` is no array or number. An array that cannot be read throws the reason,
/// except in pybind11's first pass over overloads, which converts nothing.
inline Tensor tensor_of(pybind11::handle source, bool may_convert, Borrows& borrows) {
  if (hasattr(source, "__dlpack__")) {
    try {
      return borrow_array(pybind11::reinterpret_borrow<pybind11::object>(source), borrows);
    } catch (const std::exception&) {
      if (may_convert) {
        throw;
      }
    }
  }
  if (!may_convert) {
    return {};
  }
  // NumPy's scalars have no `__dlpack__`.
  return hasattr(source, "__array__") ? borrow_array(source.attr("__array__")(), borrows)
                                      : tensor_of_number(source);
}

}  // namespace tendril::detail::python

#pragma GCC visibility pop
