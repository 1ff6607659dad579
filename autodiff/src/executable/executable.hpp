#pragma once

#include <memory>
#include <span>
#include <string>

#include "executable/lender.hpp"
#include "program/program.hpp"

namespace tendril::detail {

/// A Program, optimised and planned for running on real tensors.
class Executable {
 public:
  /// `program` must outlive it.
  explicit Executable(const Program& program);
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

  /// `inputs` are arrays with the recorded specs and any strides, and no transform is active. Many
  /// threads may call it at once.
  /// It may write over an input that nothing else refers to, or nothing but `lender`.
  Tensors run(Tensors inputs, Lender* lender = nullptr) const;

  /// `run`, if that would be one kernel and has run on such inputs before. Otherwise, or if a check
  /// fails, it returns false. The inputs may be any tensors.
  bool run_directly(std::span<const Tensor* const> inputs, std::span<Tensor> results) const;

  /// The optimised program, one step a line.
  std::string to_string() const;

 private:
  class Implementation;
  std::unique_ptr<const Implementation> implementation_;
};

}  // namespace tendril::detail
