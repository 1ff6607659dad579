#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/array.hpp"
#include "executable/kernel.hpp"

namespace tendril::detail {

/// A program that is one kernel, and so needs no plan. Around a few ops, a plan would take most of
/// the time.
class DirectCall {
 public:
  /// `program` has its kernels, is right for inputs of these origins, and must outlive the result.
  static std::optional<DirectCall> of(const Program& program, std::span<const Origin> origins);

  /// Returns false, and leaves `results` of no use, unless the inputs are dense arrays with those
  /// origins and the program's specs, and no check fails.
  bool run(std::span<const Tensor* const> inputs, std::span<Tensor> results) const;

 private:
  static constexpr std::size_t kMostArrays = 64;

  DirectCall() = default;

  struct Output {
    backend::Spec spec;
    std::int64_t size;
    /// Among the program's outputs.
    std::size_t position;
  };

  const cpu::Routine* routine_ = nullptr;
  Specs input_specs_;
  std::vector<Origin> origins_;
  /// For each input of the kernel, its position among the program's.
  std::vector<std::size_t> inputs_;
  std::vector<Output> outputs_;
};

}  // namespace tendril::detail
