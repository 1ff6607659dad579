#pragma once

#include <memory>
#include <span>
#include <string>

#include "../program.hpp"

namespace tendril::detail {

/// A Program, optimised and planned for running on real tensors.
class Executable {
 public:
  explicit Executable(Program program);
  explicit Executable(std::shared_ptr<const Program> program);
  Executable(Executable&&) noexcept;
  Executable& operator=(Executable&&) noexcept;
  ~Executable();

  /// `inputs` are arrays with the recorded specs and any strides, and no transform is active. Many
  /// threads may call it at once.
  Tensors run(std::span<const Tensor> inputs) const;

  /// The optimised program, one step a line.
  std::string to_string() const;

 private:
  class Implementation;
  std::unique_ptr<const Implementation> implementation_;
};

}  // namespace tendril::detail
