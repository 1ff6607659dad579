#pragma once

#include <cstdint>
#include <span>

#include "executable/block_code.hpp"

namespace tendril::detail {

/// Runs a BlockCode over whole tensors, in blocks that keep its registers in the L1 cache.
class FusedGroup {
 public:
  /// `code` was lowered from steps of `program`.
  FusedGroup(const Program& program, BlockCode code);

  const BlockCode& code() const { return code_; }

  /// Takes a tensor for each operand of the code, with any strides, and assigns one for each
  /// result. A donated input may be moved into an output.
  void run(std::span<const backend::Input> inputs, std::span<Tensor> outputs) const;

 private:
  struct Arrays;

  void bind_operand(std::size_t place, const Tensor& tensor, Arrays& arrays) const;

  /// One thread's share.
  void run_elements(const Arrays& arrays, std::int64_t begin, std::int64_t end) const;

  BlockCode code_;
  Shape shape_;
  std::int64_t size_;
  bool is_streamed_;
  std::int64_t block_;
  std::size_t register_bytes_;
  /// The fewest blocks that are worth a thread.
  std::int64_t grain_;
};

}  // namespace tendril::detail
