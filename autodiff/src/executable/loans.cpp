#include "executable/loans.hpp"

#include <algorithm>
#include <bit>

#include "ops/family.hpp"
#include "ops/layout/gather.hpp"

namespace tendril::detail {

using backend::GatherAttributes;
using backend::SliceAttributes;

void Loans::borrow(std::size_t input, const Tensor& value) {
  loans_.reserve(std::bit_ceil(loans_.size() + 1));
  if (lender_.lend(input, value)) {
    loans_.push_back({input, &header_of(value)});
  }
}

void Loans::save_part(const Program::Step& step, std::span<const Input> operands) {
  if (located_ == loans_.size()) {
    return;
  }
  Loan& loan = loans_.back();
  const Tensor& whole = *operands[0];
  if (step.primitive->kind == PrimitiveKind::slice_update) {
    loan.overwritten = slice_of(whole, step.attributes.get().as<SliceAttributes>());
    // A copy, in any dtype.
    loan.overwritten = where(true, loan.overwritten, loan.overwritten);
  } else {
    for (const Input& index : operands.subspan(2)) {
      loan.indices.push_back(*index);
    }
    loan.overwritten = gather(whole, loan.indices, step.attributes.get().as<GatherAttributes>());
  }
  loan.update = &step;
}

void Loans::locate(std::span<const Tensor> inputs, std::span<const Tensor> outputs) noexcept {
  for (; located_ < loans_.size(); ++located_) {
    Loan& loan = loans_[located_];
    const auto result = std::ranges::find(outputs, loan.header, TensorAccess::header);
    loan.memory = result != outputs.end() ? *result : inputs[loan.input];
  }
}

void Loans::give_back() noexcept {
  for (Loan& loan : loans_) {
    // The memory is the loan's alone by now, so this writes in place.
    if (const Program::Step* step = loan.update) {
      const backend::Attributes attributes = step->attributes.get();
      loan.memory = step->primitive->kind == PrimitiveKind::slice_update
                        ? update_slice(Update::set, std::move(loan.memory), loan.overwritten,
                                       attributes.as<SliceAttributes>())
                        : scatter(Update::set, std::move(loan.memory), loan.overwritten,
                                  loan.indices, attributes.as<GatherAttributes>());
    }
    lender_.take_back(loan.input, std::move(loan.memory));
  }
}

}  // namespace tendril::detail
