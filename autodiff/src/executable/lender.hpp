#pragma once

#include <cstddef>

#include <tendril/tensor.hpp>

namespace tendril::detail {

/// Holds on to some inputs of a run, such as the values of Variables, which must be unchanged if
/// the run fails. A run asks for one only where it could not fail later, or could undo its write.
class Lender {
 public:
  /// Gives up its reference to this input, which is `value`, so that the run may write over it.
  /// Returns false if it has none to give up.
  virtual bool lend(std::size_t input, const Tensor& value) = 0;

  /// Ends a loan after a failure.
  virtual void take_back(std::size_t input, Tensor value) noexcept = 0;

 protected:
  ~Lender() = default;
};

}  // namespace tendril::detail
