#include "control/stepping.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/tracer.hpp"
#include "core/transfer.hpp"
#include "interpreters/recorder.hpp"
#include "ops/family.hpp"

namespace tendril::detail {
namespace {

/// Whether it may be read without a dispatch.
bool is_plain(const Tensor& tensor) {
  return header_of(tensor).has(Header::kHost) && !is_every_call_seen();
}

Tensor slice_at(const Tensor& x, std::int64_t index) {
  if (!is_plain(x) || array_of(x).origin != Origin::data) {
    return x[index];
  }
  const ArrayHeader& array = array_of(x);
  return make_view(x, sizes_of(array).subspan(1), {array.strides() + 1, array.rank - 1U},
                   index * array.strides()[0]);
}

}  // namespace

void Stack::add(Tensor slice) {
  if (count_ == 0 && is_plain(slice) && array_of(slice).origin == Origin::data &&
      !is_vacancy(slice)) {
    whole_ = allocate("scan", with_leading(order_.length, backend::sizes(slice)), slice.dtype());
  }
  if (whole_.defined() && !is_plain(slice)) {
    for (std::int64_t step = 0; step < count_; ++step) {
      slices_.push_back(whole_[order_.index(step)]);
    }
    whole_ = Tensor();
  }
  if (!whole_.defined()) {
    slices_.push_back(std::move(slice));
  } else if (const std::int64_t bytes = slice.size() * itemsize(slice.dtype()); bytes > 0) {
    if (!header_of(slice).has(Header::kDense)) {
      slice = dense_host_array(slice);
    }
    std::memcpy(array_of(whole_).data() + order_.index(count_) * bytes, array_of(slice).data(),
                static_cast<std::size_t>(bytes));
  }
  ++count_;
}

Tensor Stack::finish() && {
  if (whole_.defined() || is_vacancy(slices_[0])) {
    return whole_.defined() ? whole_ : slices_[0];
  }
  if (order_.reverse) {
    std::ranges::reverse(slices_);
  }
  return stack(std::vector(slices_.begin(), slices_.end()), 0);
}

Tensors step_through(LeafFunction step, Tensors carry, const Tensors& xs, StepOrder order) {
  const std::size_t count = carry.size();
  PooledVector<Stack> stacks;
  for (std::int64_t i = 0; i < order.length; ++i) {
    for (const Tensor& x : xs) {
      carry.push_back(slice_at(x, order.index(i)));
    }
    carry = step(std::move(carry));
    while (stacks.size() < carry.size() - count) {
      stacks.emplace_back(order);
    }
    for (std::size_t j = 0; j < stacks.size(); ++j) {
      stacks[j].add(std::move(carry[count + j]));
    }
    carry.resize(count);
  }
  for (Stack& outputs : stacks) {
    carry.push_back(std::move(outputs).finish());
  }
  return carry;
}

}  // namespace tendril::detail
