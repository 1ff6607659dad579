// A recorded scan. Its inputs are the carry, the tensors that it slices, then the captures of its
// body. It has no rules, so a transform sees the loop step by step.

#include <tendril/core.hpp>

#include "../recorder.hpp"
#include "construct.hpp"
#include "constructs.hpp"
#include "core/axes.hpp"
#include "core/fail.hpp"

namespace tendril::detail {
namespace {

Specs stacked_specs(const Program& body, std::size_t carry_count, std::int64_t length) {
  Specs specs = output_specs_of(body);
  for (backend::Spec& spec : std::span(specs).subspan(carry_count)) {
    if (!has_spec(vacancy(), spec)) {
      spec.shape = with_leading(length, spec.shape);
    }
  }
  return specs;
}

class Scan final : public Construct {
 public:
  Scan(Program body, std::size_t carry_count, std::size_t sliced_count, Sweep order)
      : Construct("scan", stacked_specs(body, carry_count, order.length), body.has_effects()),
        body_(std::move(body)),
        carry_count_(carry_count),
        sliced_count_(sliced_count),
        order_(order) {
    reverse_has_effects = body_.program().has_reverse_effects();
  }

  Tensors run(const Tensors& inputs, Effects effects) const override {
    const Tensors captures = part(inputs, carry_count_ + sliced_count_);
    return sweep(
        [&](const Tensors& given) { return body_.run(joined_lists(given, captures), effects); },
        part(inputs, 0, carry_count_), part(inputs, carry_count_, sliced_count_), order_);
  }

  Batched batch(const Batched& inputs, std::int64_t size) const override {
    return run_batched([&](const Tensors& one) { return run(one, Effects::keep); }, inputs, size);
  }

  std::vector<bool> dependents(const std::vector<bool>& marked) const override {
    return loop_dependents(body_.program(), carry_count_, marked);
  }

  std::string to_string() const override {
    return as_block(concatenate(order_.length, order_.reverse ? " reversed" : "", " steps"),
                    body_.program());
  }

 private:
  Routine body_;
  std::size_t carry_count_;
  std::size_t sliced_count_;
  Sweep order_;
};

Program::Recording record_step(LeafFunction step, const Tensors& carry, const Tensors& xs) {
  Specs specs = specs_of(carry);
  for (const Tensor& x : xs) {
    specs.push_back({backend::sizes(x).subspan(1), x.dtype(), x.device()});
  }
  return Program::record(kScan, step, specs);
}

}  // namespace

Tensors sweep(LeafFunction step, Tensors carry, const Tensors& xs, Sweep order) {
  const std::size_t count = carry.size();
  if (order.length == 0) {
    const Specs specs = part(stacked_specs(record_step(step, carry, xs).program, count, 0), count);
    return joined_lists(std::move(carry), with_zeros(Tensors(specs.size()), specs));
  }
  if (is_recording()) {
    auto [body, captures] = record_step(step, carry, xs);
    return dispatch_construct(std::make_shared<Scan>(std::move(body), count, xs.size(), order),
                              joined_lists(std::move(carry), xs, captures));
  }
  std::vector<Tensors> outputs;
  for (std::int64_t i = 0; i < order.length; ++i) {
    for (const Tensor& x : xs) {
      carry.push_back(x[order.index(i)]);
    }
    carry = step(carry);
    outputs.resize(carry.size() - count);
    for (std::size_t j = 0; j < outputs.size(); ++j) {
      outputs[j].push_back(std::move(carry[count + j]));
    }
    carry.resize(count);
  }
  for (Tensors& slices : outputs) {
    carry.push_back(stack_steps(std::move(slices), order));
  }
  return carry;
}

Tensor stack_steps(Tensors slices, Sweep order) {
  if (is_vacancy(slices[0])) {
    return slices[0];
  }
  if (order.reverse) {
    std::ranges::reverse(slices);
  }
  return stack({slices.begin(), slices.end()}, 0);
}

}  // namespace tendril::detail
