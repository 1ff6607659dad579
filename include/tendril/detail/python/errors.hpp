#pragma once

#include <exception>
#include <utility>

#include <pybind11/pybind11.h>

#include <tendril/error.hpp>
#include <tendril/io/file.hpp>
#include <tendril/nan_check.hpp>

// Hidden, as pybind11's own names are, so that each extension module has a copy of its own.
#pragma GCC visibility push(hidden)

namespace tendril::detail::python {

/// Leaves the other errors to pybind11, which makes them a RuntimeError or a MemoryError.
inline void raise_in_python(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const ShapeError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TreeError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const DTypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const IndexError& error) {
    PyErr_SetString(PyExc_IndexError, error.what());
  } catch (const FileError& error) {
    PyErr_SetString(PyExc_OSError, error.what());
  } catch (const NanError& error) {
    PyErr_SetString(PyExc_FloatingPointError, error.what());
  }
}

/// Registers the translator once. The caller holds the GIL.
inline void translate_errors() {
  static bool is_registered = false;
  if (!std::exchange(is_registered, true)) {
    pybind11::register_exception_translator(raise_in_python);
  }
}

/// An extension registers it as it is loaded, so that it also serves functions without a tensor and
/// yields to the module's own translators. A program that embeds Python has no interpreter yet.
inline const bool translates_from_the_start =
    Py_IsInitialized() != 0 && PyGILState_Check() != 0 && (translate_errors(), true);

}  // namespace tendril::detail::python

#pragma GCC visibility pop
