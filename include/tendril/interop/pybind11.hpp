#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <tendril/detail/python/arguments.hpp>
#include <tendril/detail/python/errors.hpp>
#include <tendril/detail/python/result.hpp>

// Lets a function that is bound with pybind11 2.10 or later take and return tensors, and standard
// containers of them. Include it in every file that binds such a function; see docs/python.md.

namespace pybind11::detail {

/// An argument is read in place while this object lives, which is until the call has returned. A
/// result becomes an object that has `__dlpack__`.
template <>
class type_caster<tendril::Tensor> : tendril::detail::python::Borrower {
 public:
  PYBIND11_TYPE_CASTER(tendril::Tensor, const_name("Tensor"));

  bool load(handle source, bool may_convert) {
    tendril::detail::python::translate_errors();
    value = tendril::detail::python::tensor_of(source, may_convert, borrows());
    return value.defined();
  }

  static handle cast(tendril::Tensor tensor, return_value_policy /*policy*/, handle /*parent*/) {
    tendril::detail::python::translate_errors();
    return tendril::detail::python::object_of(std::move(tensor)).release();
  }
};

/// pybind11 drops the caster of each element once that is loaded, which would end the borrow with
/// a copy. So the outermost container keeps the borrows. Pairs and tuples keep their casters.
template <class Caster>
class tendril_container_caster : tendril::detail::python::Borrower, public Caster {
 public:
  bool load(handle source, bool may_convert) {
    const Lending lending(borrows());
    return Caster::load(source, may_convert);
  }
};

template <tendril::detail::python::ContainsTensor T, class Allocator>
struct type_caster<std::vector<T, Allocator>>
    : tendril_container_caster<list_caster<std::vector<T, Allocator>, T>> {};

template <tendril::detail::python::ContainsTensor T, std::size_t kSize>
struct type_caster<std::array<T, kSize>>
    : tendril_container_caster<array_caster<std::array<T, kSize>, T, false, kSize>> {};

template <class Key, tendril::detail::python::ContainsTensor T, class Less, class Allocator>
struct type_caster<std::map<Key, T, Less, Allocator>>
    : tendril_container_caster<map_caster<std::map<Key, T, Less, Allocator>, Key, T>> {};

template <class Key, tendril::detail::python::ContainsTensor T, class Hash, class Equal,
          class Allocator>
struct type_caster<std::unordered_map<Key, T, Hash, Equal, Allocator>>
    : tendril_container_caster<
          map_caster<std::unordered_map<Key, T, Hash, Equal, Allocator>, Key, T>> {};

template <tendril::detail::python::ContainsTensor T>
struct type_caster<std::optional<T>> : tendril_container_caster<optional_caster<std::optional<T>>> {
};

}  // namespace pybind11::detail
