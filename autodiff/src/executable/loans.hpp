#pragma once

#include <span>

#include "executable/lender.hpp"
#include "program/program.hpp"

namespace tendril::detail {

/// The inputs that one run has borrowed, with all that it takes to give them back as they were.
class Loans {
 public:
  explicit Loans(Lender& lender) : lender_(lender) {}

  /// Asks for an input that the next action may write over.
  void borrow(std::size_t input, const Tensor& value);

  /// If that action is a partial update whose first operand is on loan, keeps what it overwrites.
  void save_part(const Program::Step& step, std::span<const backend::Input> operands);

  /// Finds the memory of the latest loans after that action, whether or not it has failed.
  void locate(std::span<const Tensor> inputs, std::span<const Tensor> outputs) noexcept;

  /// Undoes the partial updates, and ends all loans.
  void give_back() noexcept;

 private:
  struct Loan {
    std::size_t input;
    const Header* header;
    /// It is found once the action is over. It also keeps later actions from writing there.
    Tensor memory{};
    const Program::Step* update = nullptr;
    Tensors indices{};
    Tensor overwritten{};
  };

  Lender& lender_;
  PooledVector<Loan> loans_;
  /// The loans before this one have their memory.
  std::size_t located_ = 0;
};

}  // namespace tendril::detail
