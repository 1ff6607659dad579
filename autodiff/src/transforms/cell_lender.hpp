#pragma once

#include <mutex>

#include "executable/lender.hpp"
#include "state/cell.hpp"

namespace tendril::detail {

/// Lets a program update the values of Variables in place. Other threads wait for a Variable while
/// its value is on loan.
class CellLender final : public Lender {
 public:
  explicit CellLender(std::size_t input_count) : offers_(input_count) {}

  /// Says that the run replaces the value of `cell`, which is this input.
  void offer(std::size_t input, Cell& cell) { offers_[input].cell = &cell; }

  bool lend(std::size_t input, const Tensor& value) override {
    Offer& offer = offers_[input];
    if (offer.cell != nullptr) {
      offer.lock = offer.cell->try_to_empty(value);
    }
    return offer.lock.owns_lock();
  }

  void take_back(std::size_t input, Tensor value) noexcept override { repay(input, value); }

  /// Moves `value` into the cell, if that input is on loan.
  void repay(std::size_t input, Tensor& value) noexcept {
    if (Offer& offer = offers_[input]; offer.lock.owns_lock()) {
      offer.cell->refill(std::move(offer.lock), std::move(value));
    }
  }

 private:
  struct Offer {
    Cell* cell = nullptr;
    std::unique_lock<std::mutex> lock;
  };

  PooledVector<Offer> offers_;
};

}  // namespace tendril::detail
