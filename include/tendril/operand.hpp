#pragma once

#include <bit>
#include <cstdint>

#include <tendril/scalar.hpp>

namespace tendril {

class Tensor;

/// A parameter that takes a Tensor or a C++ number. It lets each elementwise op be one function,
/// which can then be passed by name. Like a reference, it must not outlive its tensor.
class Operand {
 public:
  Operand(const Tensor& tensor) : bits_(std::bit_cast<std::uint64_t>(&tensor)), tag_(kLvalue) {}

  /// The op may write its result over the tensor, which is then left moved-from.
  Operand(Tensor&& tensor) : bits_(std::bit_cast<std::uint64_t>(&tensor)), tag_(kRvalue) {}

  Operand(Scalar number) : bits_(number.bits_), tag_(static_cast<std::uint64_t>(number.kind_)) {}

  template <Number T>
  Operand(T number) : Operand(Scalar(number)) {}

  template <class T>
    requires Number<T> || std::same_as<T, Tensor>
  Operand(const Static<T>& fixed) : Operand(fixed.value()) {}

  bool is_tensor() const { return tag_ >= kLvalue; }
  bool is_rvalue() const { return tag_ == kRvalue; }

  /// Requires `is_tensor()`.
  const Tensor& tensor() const { return *std::bit_cast<const Tensor*>(bits_); }

  /// Requires `!is_tensor()`.
  Scalar number() const { return {bits_, static_cast<Scalar::Kind>(tag_)}; }

 private:
  // The tags below these are Scalar's kinds. Two whole words travel in registers.
  static constexpr std::uint64_t kLvalue = 4;
  static constexpr std::uint64_t kRvalue = 5;

  std::uint64_t bits_;
  std::uint64_t tag_;
};

}  // namespace tendril
