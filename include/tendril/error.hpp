#pragma once

#include <tendril/tree/error.hpp>

namespace tendril {

/// Shapes or axes that do not fit the op.
class ShapeError : public Error {
 public:
  using Error::Error;
};

/// A dtype that the op does not take.
class DTypeError : public Error {
 public:
  using Error::Error;
};

/// An index out of range.
class IndexError : public Error {
 public:
  using Error::Error;
};

/// An argument of the right type with a value that the op cannot use.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// A missing device, or tensors on different devices in one op.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A function or a traced value used in a way that its transform cannot follow.
class TransformError : public Error {
 public:
  using Error::Error;
};

}  // namespace tendril
